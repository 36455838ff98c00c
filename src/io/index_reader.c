#include "io/index_reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/placeholder.h"
#include "base/wait.h"

/* Of a structure that a writer keeps changing under the read. */
#define MOST_REREADS 8
/* A remote file of so few pages is fetched whole, since a round trip costs more than its bytes. */
#define PAGES_OF_SMALL_FILE 4

void rf_index_init(rf_index_reader *index, rf_io *io, rf_cache *cache, uint64_t allowance)
{
    *index = (rf_index_reader){.io = io, .cache = cache, .allowance = allowance};
}

void rf_index_destroy(rf_index_reader *index)
{
    rf_index_unpin(index, 0);
    rf_free(index->pins.items);
    rf_free(index->slots);
    rf_index_init(index, index->io, index->cache, index->allowance);
}

rf_status rf_index_charge(rf_index_reader *index, uint64_t bytes)
{
    uint64_t total = rf_add(index->held, bytes);
    if (total > index->allowance) {
        index->wanted = rf_max(index->wanted, total);
        return RF_AGAIN;
    }
    index->held = total;
    return RF_OK;
}

void rf_index_refund(rf_index_reader *index, uint64_t bytes)
{
    index->held -= bytes;
}

static uint32_t *slot_of(const rf_index_reader *index, rf_key key)
{
    size_t mask = index->slot_count - 1, at = rf_key_hash(key) & mask;
    while (index->slots[at] &&
           !rf_key_equal(index->pins.items[index->slots[at] - 1].entry->key, key))
        at = (at + 1) & mask;
    return &index->slots[at];
}

static rf_pin *own_pin(const rf_index_reader *index, rf_key key)
{
    uint32_t position = index->pins.count ? *slot_of(index, key) : 0;
    return position ? &index->pins.items[position - 1] : NULL;
}

static bool add_slots(rf_index_reader *index)
{
    size_t count = rf_max(index->slot_count * 2, 64);
    uint32_t *slots = rf_calloc(count, sizeof *slots);
    if (!slots)
        return false;
    rf_free(index->slots);
    index->slots = slots;
    index->slot_count = count;
    for (size_t i = 0; i < index->pins.count; i++)
        *slot_of(index, index->pins.items[i].entry->key) = (uint32_t)i + 1;
    return true;
}

/* Takes over the caller's pin on an entry whose cost is charged, also when it fails. */
static rf_status hold(rf_index_reader *index, rf_entry *entry, rf_pin **out, rf_error *err)
{
    bool has_slots = index->pins.count * 2 < index->slot_count || add_slots(index);
    *out = has_slots ? RF_VEC_PUSH(index->pins) : NULL;
    if (!*out) {
        rf_index_refund(index, rf_entry_cost(entry->size));
        rf_cache_unpin(index->cache, entry);
        return rf_no_memory(err);
    }
    **out = (rf_pin){.entry = entry};
    *slot_of(index, entry->key) = (uint32_t)index->pins.count;
    return RF_OK;
}

void rf_index_unpin(rf_index_reader *index, size_t keep)
{
    /* Newest first, so that clearing a slot cannot cut another key's probe short. */
    while (index->pins.count > keep) {
        rf_entry *entry = index->pins.items[index->pins.count - 1].entry;
        *slot_of(index, entry->key) = 0;
        rf_source_release(index->pins.items[index->pins.count - 1].held);
        index->pins.count--;
        rf_index_refund(index, rf_entry_cost(entry->size));
        rf_cache_unpin(index->cache, entry);
    }
}

static rf_status find_pin(rf_index_reader *index, rf_key key, rf_pin **out, rf_error *err)
{
    *out = own_pin(index, key);
    if (*out)
        return RF_OK;
    rf_entry *entry = rf_cache_find(index->cache, key);
    if (!entry)
        return RF_ABSENT;
    if (rf_index_charge(index, rf_entry_cost(entry->size)) != RF_OK) {
        rf_cache_unpin(index->cache, entry);
        return RF_AGAIN;
    }
    return hold(index, entry, out, err);
}

static rf_status new_pin(rf_index_reader *index, rf_key key, size_t size, rf_pin **out,
                         rf_error *err)
{
    RF_TRY(rf_index_charge(index, rf_entry_cost(size)));
    rf_entry *entry = rf_entry_create(key, size);
    if (!entry) {
        rf_index_refund(index, rf_entry_cost(size));
        return rf_no_memory(err);
    }
    return hold(index, entry, out, err);
}

static rf_read read_for(const rf_pin *pin)
{
    return (rf_read){.source = pin->missing_from,
                     .offset = pin->entry->key.a,
                     .size = pin->entry->size,
                     .dest = pin->entry->data};
}

static void mark_filled(rf_index_reader *index, rf_pin *pin)
{
    bool is_probe = pin->missing_from && !pin->entry->size;
    if (pin->missing_from && !is_probe)
        rf_source_note_bytes(pin->missing_from, RF_OF_INDEX, pin->entry->key.a, pin->entry->data,
                             pin->entry->size);
    pin->missing_from = NULL;
    if (!is_probe)
        rf_cache_share(index->cache, pin->entry);
}

static rf_status fill_if_at_hand(rf_index_reader *index, rf_pin *pin, const rf_source *source,
                                 rf_error *err)
{
    pin->missing_from = source;
    rf_read read = read_for(pin);
    RF_TRY(rf_io_try(index->io, &read, err));
    mark_filled(index, pin);
    return RF_OK;
}

static bool has_been_seen(const rf_source *source)
{
    return source->version && source->size != RF_SIZE_UNKNOWN;
}

rf_status rf_index_look(rf_index_reader *index, const rf_source *source, rf_error *err)
{
    if (has_been_seen(source))
        return RF_OK;
    rf_key key = {source->id, 0, 0};
    rf_pin *pin = own_pin(index, key);
    if (pin)
        return pin->missing_from ? RF_AGAIN : rf_fail_errno(err, ENOENT, source->path);
    RF_TRY(new_pin(index, key, 0, &pin, err));
    return fill_if_at_hand(index, pin, source, err);
}

rf_status rf_index_probe(rf_index_reader *index, const rf_source *source, rf_error *err)
{
    return source->size == RF_SIZE_UNKNOWN ? rf_index_look(index, source, err) : RF_OK;
}

rf_status rf_index_source(rf_index_reader *index, rf_key key, const rf_source *folder,
                          const char *name, const rf_source **out, rf_error *err)
{
    rf_pin *pin = own_pin(index, key);
    if (!pin) {
        /* The entry is never shared, and is only there to be charged for. */
        RF_TRY(new_pin(index, key, sizeof(rf_source) + strlen(folder->path) + strlen(name), &pin,
                       err));
        pin->held = rf_source_create(folder, "%s/%s", folder->path, name);
    }
    *out = pin->held;
    return *out ? RF_OK : rf_no_memory(err);
}

rf_status rf_index_block(rf_index_reader *index)
{
    index->wants_to_block = !index->may_block;
    return index->may_block ? RF_OK : RF_AGAIN;
}

rf_status rf_index_read(rf_index_reader *index, rf_read read, rf_error *err)
{
    if (index->cancelled && *index->cancelled)
        return rf_fail(err, RF_ERR_CANCELLED, "stopped");
    /* In a job, the program would be called in the middle of the engine's work. */
    if (!index->cancelled)
        RF_TRY(rf_check_in(NULL, err));
    rf_status status = rf_io_try(index->io, &read, err);
    return status == RF_AGAIN ? rf_io_read(index->io, &read, 1, index->cancelled, err) : status;
}

static bool is_small_file(const rf_index_reader *index, const rf_source *source)
{
    return rf_source_is_remote(source) &&
           source->size <= PAGES_OF_SMALL_FILE * rf_io_tuning_for(index->io, source).page_bytes;
}

/* Of the entry that holds the whole pages around a span: their offset and size. */
static rf_key key_of_pages(const rf_index_reader *index, const rf_source *source, uint64_t offset,
                           uint64_t size)
{
    if (is_small_file(index, source))
        return (rf_key){source->pages_id, 0, source->size};
    uint64_t mask = rf_io_tuning_for(index->io, source).page_bytes - 1, start = offset & ~mask;
    return (rf_key){source->pages_id, start,
                    rf_min((offset + size + mask) & ~mask, source->size) - start};
}

static rf_status get_pages(rf_index_reader *index, const rf_source *source, uint64_t offset,
                           uint64_t size, rf_entry **out, rf_error *err)
{
    rf_key key = key_of_pages(index, source, offset, size);
    rf_pin *pin;
    rf_status status = find_pin(index, key, &pin, err);
    if (status == RF_ABSENT) {
        RF_TRY(new_pin(index, key, key.b, &pin, err));
        status = fill_if_at_hand(index, pin, source, err);
    }
    RF_TRY(status);
    *out = pin->entry;
    return pin->missing_from ? RF_AGAIN : RF_OK;
}

static rf_status get_once(rf_index_reader *index, const rf_source *source, uint64_t offset,
                          uint64_t size, rf_checksum checksum, rf_cursor *out, rf_error *err)
{
    RF_TRY(rf_index_probe(index, source, err));
    if (!rf_source_holds(source, offset, size))
        return rf_fail(err, RF_ERR_TRUNCATED,
                       "%" PRIu64 " bytes are wanted at offset %" PRIu64
                       ", but the file has %" PRIu64 ": it is truncated or damaged",
                       size, offset, (uint64_t)source->size);
    if (!size) {
        *out = rf_cursor_over("", 0);
        return RF_OK;
    }
    rf_entry *entry;
    RF_TRY(get_pages(index, source, offset, size, &entry, err));
    uint64_t skip = offset - entry->key.a;
    *out = rf_cursor_over(entry->data + skip, size);
    if (!checksum.passes)
        return RF_OK;
    uint64_t span = (size + 1) << 24 | skip;
    _Atomic uint64_t *verified = &entry->verified[rf_mix64(span) % RF_COUNT_OF(entry->verified)];
    if (atomic_load_explicit(verified, memory_order_relaxed) == span)
        return RF_OK;
    if (!checksum.passes(out->at, size, checksum.at))
        return rf_fail(err, RF_ERR_CORRUPT,
                       "the metadata at offset %" PRIu64 " is damaged: its checksum is wrong",
                       offset);
    atomic_store_explicit(verified, span, memory_order_relaxed);
    return RF_OK;
}

rf_status rf_index_get(rf_index_reader *index, const rf_source *source, uint64_t offset,
                       uint64_t size, rf_cursor *out, rf_error *err)
{
    return get_once(index, source, offset, size, (rf_checksum){0}, out, err);
}

rf_status rf_index_peek(rf_index_reader *index, const rf_source *source, uint64_t offset,
                        uint64_t size, rf_cursor *out, rf_error *err)
{
    if (!is_small_file(index, source) || !rf_source_holds(source, offset, size))
        return RF_ABSENT;
    rf_pin *pin;
    RF_TRY(find_pin(index, key_of_pages(index, source, offset, size), &pin, err));
    *out = rf_cursor_over(pin->entry->data + offset, size);
    return pin->missing_from ? RF_ABSENT : RF_OK;
}

rf_status rf_index_get_verified(rf_index_reader *index, const rf_source *source, uint64_t offset,
                                uint64_t size, rf_checksum checksum, rf_cursor *out, rf_error *err)
{
    for (int rereads = 0;; rereads++) {
        rf_status status = get_once(index, source, offset, size, checksum, out, err);
        if (status != RF_ERR_CORRUPT || rereads == MOST_REREADS || !rf_source_look_again(source))
            return status;
    }
}

rf_status rf_index_find(rf_index_reader *index, rf_key key, rf_cursor *out, rf_error *err)
{
    rf_pin *pin;
    RF_TRY(find_pin(index, key, &pin, err));
    *out = rf_cursor_over(pin->entry->data, pin->entry->size);
    return RF_OK;
}

rf_status rf_index_create(rf_index_reader *index, rf_key key, size_t size, uint8_t **data,
                          rf_error *err)
{
    rf_pin *pin;
    RF_TRY(new_pin(index, key, size, &pin, err));
    *data = pin->entry->data;
    return RF_OK;
}

void rf_index_publish(rf_index_reader *index)
{
    mark_filled(index, &index->pins.items[index->pins.count - 1]);
}

void rf_index_publish_alone(rf_index_reader *index, size_t keep)
{
    rf_index_publish(index);
    rf_pin last = index->pins.items[index->pins.count - 1];
    *slot_of(index, last.entry->key) = 0;
    index->pins.count--;
    rf_index_unpin(index, keep);
    index->pins.items[index->pins.count++] = last;
    *slot_of(index, last.entry->key) = (uint32_t)index->pins.count;
}

rf_status rf_index_store(rf_index_reader *index, rf_key key, const void *data, size_t size,
                         rf_cursor *out, rf_error *err)
{
    uint8_t *copy;
    RF_TRY(rf_index_create(index, key, size, &copy, err));
    if (size)
        memcpy(copy, data, size);
    rf_index_publish(index);
    *out = rf_cursor_over(copy, size);
    return RF_OK;
}

static bool is_own_miss(const rf_pin *pin)
{
    return pin && pin->missing_from && !pin->is_left;
}

bool rf_index_leave_misses(rf_index_reader *index, const rf_index_reader *other)
{
    bool has_left = false;
    for (size_t i = 0; i < index->pins.count; i++) {
        rf_pin *pin = &index->pins.items[i];
        if (is_own_miss(pin) && is_own_miss(own_pin(other, pin->entry->key)))
            has_left = pin->is_left = true;
    }
    return has_left;
}

void rf_index_collect_left(rf_index_reader *index)
{
    for (size_t i = 0; i < index->pins.count; i++) {
        rf_pin *pin = &index->pins.items[i];
        const rf_source *source = pin->missing_from;
        if (!source || !pin->is_left)
            continue;
        rf_entry *found = pin->entry->size ? rf_cache_find(index->cache, pin->entry->key) : NULL;
        if (found) {
            rf_cache_unpin(index->cache, pin->entry);
            *pin = (rf_pin){.entry = found};
        } else if (!pin->entry->size && has_been_seen(source)) {
            mark_filled(index, pin);
        }
    }
}

void rf_index_take_back(rf_index_reader *index)
{
    for (size_t i = 0; i < index->pins.count; i++)
        index->pins.items[i].is_left = false;
}

bool rf_index_has_misses(const rf_index_reader *index)
{
    for (size_t i = 0; i < index->pins.count; i++)
        if (is_own_miss(&index->pins.items[i]))
            return true;
    return false;
}

/* The caller frees the list. */
static rf_status list_misses(const rf_index_reader *index, rf_read **reads, size_t *count,
                             rf_error *err)
{
    *count = 0;
    *reads = rf_calloc(index->pins.count, sizeof **reads);
    if (!*reads)
        return rf_no_memory(err);
    for (size_t i = 0; i < index->pins.count; i++)
        if (is_own_miss(&index->pins.items[i]))
            (*reads)[(*count)++] = read_for(&index->pins.items[i]);
    /* Running again would loop for ever. */
    return *count ? RF_OK : rf_fail(err, RF_ERR_STATE, "internal error: a parser missed nothing");
}

void rf_index_submit(rf_index_reader *index, rf_fetched_fn *fetched, void *user)
{
    rf_read *reads;
    size_t count;
    rf_error err;
    if (list_misses(index, &reads, &count, &err) == RF_OK)
        rf_io_submit(index->io, reads, count, index->cancelled, fetched, user);
    else
        fetched(user, &err);
    rf_free(reads);
}

void rf_index_fetched(rf_index_reader *index)
{
    for (size_t i = 0; i < index->pins.count; i++)
        if (is_own_miss(&index->pins.items[i]))
            mark_filled(index, &index->pins.items[i]);
}

static rf_status wait_for_misses(rf_index_reader *index, rf_error *err)
{
    if (index->wanted)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the metadata needs over %" PRIu64 " MiB at once, which is the limit",
                       index->allowance >> 20);
    rf_read *reads;
    size_t count;
    rf_status status = list_misses(index, &reads, &count, err);
    if (status == RF_OK)
        status = rf_io_read(index->io, reads, count, index->cancelled, err);
    if (status == RF_OK)
        rf_index_fetched(index);
    rf_free(reads);
    return status;
}

/* Steps that wait together. More would pin more, and save few round trips. */
enum {
    WAVE = 512
};

static rf_status run_wave(rf_index_reader *index, rf_step_fn *run, void *user, size_t first,
                          size_t count, rf_error *err)
{
    bool done[WAVE] = {false};
    for (;;) {
        bool missed = false;
        for (size_t i = 0; i < count; i++) {
            size_t pins_before = index->pins.count;
            if (!index->cancelled)
                RF_TRY(rf_check_in(NULL, err));
            rf_status status = done[i] ? RF_OK : run(user, first + i, err);
            RF_TRY(rf_note_miss(status, &missed));
            done[i] = status == RF_OK;
            if (done[i])
                rf_index_unpin(index, pins_before);
        }
        if (!missed)
            return RF_OK;
        RF_TRY(wait_for_misses(index, err));
    }
}

rf_status rf_index_run(rf_index_reader *index, rf_step_fn *run, void *user, size_t steps,
                       rf_error *err)
{
    size_t pins_before = index->pins.count;
    rf_status status = RF_OK;
    for (size_t first = 0; first < steps && status == RF_OK; first += WAVE) {
        status = run_wave(index, run, user, first, rf_min(WAVE, steps - first), err);
        rf_index_unpin(index, pins_before);
        if (index->most_idle && index->cache->unpinned_bytes > index->most_idle)
            rf_cache_trim(index->cache, index->most_idle);
    }
    return status;
}

rf_status rf_index_refuse_placeholder(rf_index_reader *index, const rf_source *source,
                                      rf_error *err)
{
    rf_cursor head;
    RF_TRY(rf_index_get(index, source, 0, rf_min(source->size, RF_PLACEHOLDER_BYTES), &head, err));
    return rf_refuse_placeholder(head, err);
}
