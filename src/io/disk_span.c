#include <string.h>

#include "base/checked.h"
#include "base/hash.h"
#include "base/xxh3.h"
#include "cache/page_file.h"
#include "io/disk_span.h"

/* A dataset that is one file is a new owner with each version, so the old pages give way. */
static void take_ownership(rf_disk_cache *cache, const rf_source *source)
{
    uint64_t version = strcmp(source->path, cache->dataset) == 0 ? source->version : 0;
    uint32_t owner = (uint32_t)rf_hash_text(cache->origin + version, cache->dataset) | 1;
    if (atomic_compare_exchange_strong(&cache->owner, &(uint32_t){0}, owner))
        rf_disk_table_hold(&cache->table, owner);
}

bool rf_disk_span_init(rf_disk_span *span, rf_disk_cache *cache, const rf_read *read)
{
    const rf_source *source = read->source;
    uint64_t file_size = source->size, end = read->offset + read->size;
    if (!source->version || !source->is_marked || file_size == RF_SIZE_UNKNOWN || end > file_size)
        return false;
    if (!cache->owner)
        take_ownership(cache, source);
    span->cache = cache;
    span->read = *read;
    for (uint64_t i = 0; i < 2; i++)
        span->keys[i] = rf_xxh3(source->path, strlen(source->path),
                                rf_hash_add(cache->origin + i, source->version));
    span->offset = read->offset / RF_DISK_PAGE * RF_DISK_PAGE;
    uint64_t wide_end = rf_min(rf_round_up(end, RF_DISK_PAGE), file_size);
    uint64_t inner = rf_min(rf_round_up(read->offset, RF_DISK_PAGE), wide_end);
    uint64_t inner_end = end == wide_end ? end : rf_max(end / RF_DISK_PAGE * RF_DISK_PAGE, inner);
    span->size = wide_end - span->offset;
    span->parts[0] = (struct iovec){span->edges[0], inner - span->offset};
    span->parts[1] =
        (struct iovec){read->dest + rf_min(inner - read->offset, read->size), inner_end - inner};
    span->parts[2] = (struct iovec){span->edges[1], wide_end - inner_end};
    return true;
}

static void copy_edges(const rf_disk_span *span)
{
    const rf_read *read = &span->read;
    uint64_t skip = read->offset - span->offset;
    uint64_t head = rf_min(rf_sub(span->parts[0].iov_len, skip), read->size);
    uint64_t tail = read->size - head - span->parts[1].iov_len;
    memcpy(read->dest, span->edges[0] + skip, head);
    memcpy(read->dest + read->size - tail, span->edges[1], tail);
}

/* One page of a span, and the slot that it is read from or written to. */
typedef struct span_page {
    uint8_t *data;
    uint64_t size, key, seed;
    uint32_t slot;
    size_t run;     /* the entry of the batch that moves it */
    bool *is_whole; /* of its span */
} span_page;

static uint64_t key_at(const rf_disk_span *span, uint64_t at)
{
    return rf_mix64(span->keys[0] + span->offset + at) | 1;
}

static span_page page_at(const rf_disk_span *span, uint64_t at)
{
    uint64_t skip = at, offset = span->offset + at;
    const struct iovec *part = span->parts;
    for (; skip >= part->iov_len; part++)
        skip -= part->iov_len;
    span_page l = {.data = (uint8_t *)part->iov_base + skip,
                   .size = rf_min(span->size - at, RF_DISK_PAGE),
                   .key = key_at(span, at),
                   .seed = span->keys[1] + offset};
    l.slot = rf_disk_table_find(&span->cache->table, l.key);
    return l;
}

typedef struct batch {
    rf_disk_cache *cache;
    size_t count, run_count;
    span_page pages[RF_DISK_BATCH];
    rf_page runs[RF_DISK_BATCH];
} batch;

static void begin(batch *b, rf_disk_cache *cache)
{
    b->cache = cache;
    b->count = b->run_count = 0;
}

/* Pages that lie together, both in the file and in memory, move as one. */
static void join_runs(batch *b)
{
    rf_page *last = NULL;
    for (size_t i = 0; i < b->count; i++) {
        span_page *l = &b->pages[i];
        if (last && last->offset + last->size == l->slot * RF_DISK_PAGE &&
            (uint8_t *)last->data + last->size == l->data)
            last->size += l->size;
        else
            *(last = &b->runs[b->run_count++]) =
                (rf_page){.offset = l->slot * RF_DISK_PAGE, .size = l->size, .data = l->data};
        l->run = b->run_count - 1;
    }
}

static bool has_moved(const batch *b, const span_page *l)
{
    const rf_page *run = &b->runs[l->run];
    return l->slot * RF_DISK_PAGE + l->size <= run->offset + run->done;
}

static void read_batch(batch *b, bool may_wait)
{
    const rf_disk_table *table = &b->cache->table;
    join_runs(b);
    if (may_wait && b->count)
        (void)rf_page_file_read(b->cache->pages, b->runs, b->run_count, NULL);
    for (rf_page *run = b->runs; !may_wait && run < b->runs + b->run_count; run++) {
        if (!rf_page_file_read_at_hand(b->cache->pages, run))
            break;
        run->done = run->size;
    }
    for (const span_page *l = b->pages; l < b->pages + b->count; l++) {
        if (has_moved(b, l) &&
            rf_xxh3(l->data, l->size, l->seed) == table->slots[l->slot].checksum) {
            rf_disk_table_touch(table, l->slot, b->cache->owner);
            continue;
        }
        *l->is_whole = false;
        if (may_wait)
            rf_disk_table_forget(table, l->slot, l->key);
    }
    begin(b, b->cache);
}

static void read_spans(rf_disk_span *const *spans, size_t count, bool may_wait, bool *is_whole)
{
    batch b;
    begin(&b, spans[0]->cache);
    for (size_t i = 0; i < count; i++) {
        is_whole[i] = true;
        for (uint64_t at = 0; at < spans[i]->size; at += RF_DISK_PAGE)
            rf_disk_table_expect(&b.cache->table, key_at(spans[i], at));
        for (uint64_t at = 0; at < spans[i]->size && is_whole[i]; at += RF_DISK_PAGE) {
            span_page *l = &b.pages[b.count];
            *l = page_at(spans[i], at);
            l->is_whole = &is_whole[i];
            is_whole[i] = l->slot != RF_NO_SLOT;
            if (is_whole[i] && ++b.count == RF_DISK_BATCH)
                read_batch(&b, may_wait);
        }
    }
    read_batch(&b, may_wait);
    for (size_t i = 0; i < count; i++)
        if (is_whole[i])
            copy_edges(spans[i]);
}

bool rf_disk_span_try(rf_disk_span *span)
{
    bool is_whole;
    read_spans(&span, 1, false, &is_whole);
    return is_whole;
}

void rf_disk_spans_read(rf_disk_span *const *spans, size_t count, bool *is_whole)
{
    read_spans(spans, count, true, is_whole);
}

bool rf_disk_span_is_listed(const rf_disk_span *span)
{
    for (uint64_t at = 0; at < span->size; at += RF_DISK_PAGE)
        if (page_at(span, at).slot == RF_NO_SLOT)
            return false;
    return true;
}

static void write_batch(batch *b)
{
    const rf_disk_table *table = &b->cache->table;
    uint32_t slots[RF_DISK_BATCH];
    if (!b->count)
        return;
    b->count = rf_disk_table_claim(table, b->cache->owner, slots, b->count);
    for (size_t i = 0; i < b->count; i++)
        b->pages[i].slot = slots[i];
    join_runs(b);
    if (b->count)
        (void)rf_page_file_write(b->cache->pages, b->runs, b->run_count, NULL);
    for (const span_page *l = b->pages; l < b->pages + b->count; l++) {
        if (has_moved(b, l) && rf_disk_table_find(table, l->key) == RF_NO_SLOT)
            rf_disk_table_publish(table, l->slot, l->key, rf_xxh3(l->data, l->size, l->seed));
        else
            table->slots[l->slot].key = 0;
    }
    begin(b, b->cache);
}

void rf_disk_span_store(rf_disk_span *span)
{
    batch b;
    begin(&b, span->cache);
    copy_edges(span);
    for (uint64_t at = 0; at < span->size; at += RF_DISK_PAGE) {
        b.pages[b.count] = page_at(span, at);
        if (b.pages[b.count].slot == RF_NO_SLOT && ++b.count == RF_DISK_BATCH)
            write_batch(&b);
    }
    write_batch(&b);
}
