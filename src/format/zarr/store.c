#include "format/zarr/store.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/xxh3.h"
#include "io/mirror.h"

#define MOST_METADATA_BYTES RF_MIB(64)

static int by_name(const void *a, const void *b)
{
    return strcmp(((const rf_zip_entry *)a)->name, ((const rf_zip_entry *)b)->name);
}

static int by_name_and_place(const void *a, const void *b)
{
    uint64_t x = ((const rf_zip_entry *)a)->header_at, y = ((const rf_zip_entry *)b)->header_at;
    return by_name(a, b) ? by_name(a, b) : (x > y) - (x < y);
}

typedef struct listing {
    rf_index_reader *index;
    rf_zarr_store *store;
} listing;

static rf_status list_zip(void *user, size_t step, rf_error *err)
{
    const listing *l = user;
    rf_zip_entries *entries = &l->store->entries;
    RF_TRY(rf_zip_list(l->index, l->store->source, entries, err));
    if (entries->count)
        qsort(entries->items, entries->count, sizeof *entries->items, by_name_and_place);
    /* A zip cannot replace a member, so Zarr adds it again. */
    size_t distinct = 0;
    for (size_t i = 0; i < entries->count; i++) {
        if (distinct && by_name(&entries->items[distinct - 1], &entries->items[i]) == 0)
            rf_free(entries->items[--distinct].name);
        entries->items[distinct++] = entries->items[i];
        l->store->has_deflated |= entries->items[i].method == RF_ZIP_DEFLATED;
    }
    entries->count = distinct;
    return RF_OK;
}

static rf_reopen_fn list_places;

static rf_status add_places(rf_source *source, const rf_zip_entries *entries, rf_error *err)
{
    for (size_t i = 0; i < entries->count; i++) {
        const rf_zip_entry *entry = &entries->items[i];
        uint64_t digest = rf_hash_text(rf_hash_add(entry->header_at, entry->crc), entry->name);
        RF_TRY(rf_source_add_place(source, list_places, digest, 0, err));
    }
    return RF_OK;
}

/* With the members that later ones stand in for, which are still there. */
static rf_status list_all(void *user, size_t step, rf_error *err)
{
    const listing *l = user;
    return rf_zip_list(l->index, l->store->source, &l->store->entries, err);
}

static rf_status list_places(rf_index_reader *index, rf_source *fresh, rf_error *err)
{
    rf_zarr_store store = {.source = fresh};
    rf_status status = rf_index_run(index, list_all, &(listing){index, &store}, 1, err);
    if (status == RF_OK)
        status = add_places(fresh, &store.entries, err);
    rf_zip_entries_free(&store.entries);
    return status;
}

rf_status rf_zarr_watch_zip(const rf_zarr_store *store, rf_error *err)
{
    return add_places(store->source, &store->entries, err);
}

rf_status rf_zarr_store_open(rf_index_reader *index, rf_source *source, bool is_zip,
                             rf_zarr_store **out, rf_error *err)
{
    rf_zarr_store *store = rf_malloc(sizeof *store);
    if (!store)
        return rf_no_memory(err);
    *store = (rf_zarr_store){.refs = 1, .source = rf_source_retain(source), .is_zip = is_zip};
    rf_status status =
        is_zip ? rf_index_run(index, list_zip, &(listing){index, store}, 1, err) : RF_OK;
    if (status == RF_OK)
        *out = store;
    else
        rf_zarr_store_release(store);
    return status;
}

void rf_zarr_store_release(rf_zarr_store *store)
{
    if (!rf_unref(&store->refs))
        return;
    rf_zip_entries_free(&store->entries);
    rf_source_release(store->source);
    rf_free(store);
}

static rf_status find_member(const rf_zarr_store *store, rf_index_reader *index, const char *name,
                             rf_zarr_file *out, rf_error *err)
{
    const rf_zip_entry *entry =
        store->entries.count ? bsearch(&(rf_zip_entry){.name = (char *)name}, store->entries.items,
                                       store->entries.count, sizeof *entry, by_name)
                             : NULL;
    if (!entry)
        return RF_OK;
    rf_zip_member member;
    RF_TRY(rf_zip_member_open(index, store->source, entry, &member, err));
    *out = (rf_zarr_file){.source = store->source,
                          .offset = member.offset,
                          .size = member.stored_size,
                          .plain_size = member.size,
                          .is_deflated = member.is_deflated};
    rf_zip_member_close(&member);
    return RF_OK;
}

rf_status rf_zarr_find(const rf_zarr_store *store, rf_index_reader *index, const char *name,
                       rf_source *_Atomic *slot, rf_zarr_file *out, rf_error *err)
{
    *out = (rf_zarr_file){0};
    if (store->is_zip)
        return find_member(store, index, name, out, err);
    const rf_source *source;
    if (slot && !*slot) {
        rf_source *made = rf_source_create(store->source, "%s/%s", store->source->path, name);
        if (!made)
            return rf_no_memory(err);
        if (!atomic_compare_exchange_strong(slot, &(rf_source *){NULL}, made))
            rf_source_release(made);
    }
    rf_key key = {store->source->id, rf_xxh3(name, strlen(name), 0),
                  rf_xxh3(name, strlen(name), 1)};
    if (slot)
        source = *slot;
    else
        RF_TRY(rf_index_source(index, key, store->source, name, &source, err));
    rf_status status = rf_index_probe(index, source, err);
    if (status == RF_OK)
        *out = (rf_zarr_file){
            .source = source, .offset = 0, .size = source->size, .plain_size = source->size};
    out->may_be_elsewhere = status == RF_ERR_NOT_FOUND && !rf_source_is_surely_absent(source);
    return status == RF_ERR_NOT_FOUND ? RF_OK : status;
}

rf_status rf_zarr_read_json(const rf_zarr_store *store, rf_plan *plan, const char *name,
                            json_t **out, rf_error *err)
{
    rf_zarr_file file;
    rf_cursor stored;
    *out = NULL;
    RF_TRY(rf_zarr_find(store, plan->index, name, NULL, &file, err));
    if (!file.source)
        return RF_OK;
    if (file.plain_size > MOST_METADATA_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s is over 64 MiB", name);
    RF_TRY(rf_index_get(plan->index, file.source, file.offset, file.size, &stored, err));
    rf_bytes text = {stored.at, stored.left};
    rf_status status = RF_OK;
    if (file.is_deflated) {
        uint8_t *plain = rf_codecs_spill(plan->codecs, file.plain_size);
        status =
            plain ? rf_decompress_exact(plan->codecs, RF_DEFLATE, text, plain, file.plain_size, err)
                  : rf_no_memory(err);
        text = (rf_bytes){plain, file.plain_size};
    }
    if (status == RF_OK)
        status = rf_json_parse(text.data, text.size, out, err);
    if (status != RF_OK)
        rf_error_prefix(err, "%s", name);
    return status;
}
