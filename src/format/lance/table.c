#include "format/lance/table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "os/path.h"

typedef struct rf_lance_sidecar {
    struct rf_lance_sidecar *next;
    const rf_source *data_file;
    uint32_t number;
    rf_source *source;
} sidecar;

typedef struct opening {
    rf_lance_table *table;
    rf_plan *plan;
    rf_source *manifest;
} opening;

static rf_status fetch_manifest(void *user, size_t step, rf_error *err)
{
    const opening *o = user;
    rf_index_reader *index = o->plan->index;
    rf_cursor c;
    RF_TRY(rf_index_probe(index, o->manifest, err));
    uint64_t end = rf_sub(o->manifest->size, 16);
    RF_TRY(rf_index_get(index, o->manifest, end, 16, &c, err));
    uint64_t start = rf_take_u64(&c);
    if (!rf_take(&c, 4) || !rf_take_magic(&c, "LANC") || start > end)
        return rf_fail(err, RF_ERR_CORRUPT, "the manifest is truncated or damaged");
    RF_TRY(rf_index_get(index, o->manifest, start, end - start, &c, err));
    c = rf_take_cursor(&c, rf_take_u32(&c));
    if (!rf_pb_is_whole(c))
        return rf_lance_damaged(err, "the manifest");
    return RF_VEC_APPEND(o->table->manifest, c.at, c.left) ? RF_OK : rf_no_memory(err);
}

/* Old manifests do not say how many rows a deletion file lists. */
static rf_status count_deleted(void *user, size_t f, rf_error *err)
{
    const opening *o = user;
    rf_lance_fragment *fragment = &o->table->fragments.items[f];
    const uint32_t *rows;
    if (fragment->deletions && !fragment->deleted_rows)
        return rf_lance_deleted_rows(o->plan, fragment, &rows, &fragment->deleted_rows, err);
    return RF_OK;
}

static rf_status read_table(opening *o, rf_error *err)
{
    rf_lance_table *table = o->table;
    RF_TRY(rf_index_run(o->plan->index, fetch_manifest, o, 1, err));
    rf_cursor manifest = rf_cursor_over(table->manifest.items, table->manifest.count);
    RF_TRY(rf_lance_read_manifest(table, manifest, err));
    RF_TRY(rf_lance_read_schema(table, manifest, err));
    RF_TRY(rf_index_run(o->plan->index, count_deleted, o, table->fragments.count, err));
    for (size_t f = 0; f < table->fragments.count; f++) {
        const rf_lance_fragment *fragment = &table->fragments.items[f];
        table->rows += fragment->stored_rows - fragment->deleted_rows;
        if (!RF_VEC_APPEND(table->ends, &table->rows, 1))
            return rf_no_memory(err);
    }
    return table->rows <= RF_MAX_ROWS
               ? RF_OK
               : rf_fail(err, RF_ERR_UNSUPPORTED, "more than 2^48 rows are not supported");
}

rf_status rf_lance_open(rf_plan *plan, rf_source *folder, uint64_t version, rf_lance_table **out,
                        rf_error *err)
{
    opening o = {.table = rf_calloc(1, sizeof *o.table), .plan = plan};
    if (!o.table)
        return rf_no_memory(err);
    o.table->refs = 1;
    o.table->version = version;
    o.table->folder = rf_source_retain(folder);
    rf_source *versions = rf_source_create(folder, "%s/_versions", folder->path);
    rf_status status =
        versions ? rf_lance_find_manifest(plan, versions, &o.table->version, &o.manifest, err)
                 : rf_no_memory(err);
    if (status == RF_OK)
        status = read_table(&o, err);
    rf_source_release(versions);
    rf_source_release(o.manifest);
    if (status == RF_OK) {
        *out = o.table;
        return RF_OK;
    }
    rf_error_name_file(err, folder->path);
    rf_lance_release(o.table);
    return status;
}

rf_lance_table *rf_lance_retain(rf_lance_table *table)
{
    rf_ref(&table->refs);
    return table;
}

void rf_lance_release(rf_lance_table *table)
{
    if (!table || !rf_unref(&table->refs))
        return;
    for (size_t i = 0; i < table->leaves.count; i++) {
        rf_free(table->leaves.items[i].name);
        rf_free(table->leaves.items[i].problem);
    }
    for (size_t i = 0; i < table->fragments.count; i++)
        rf_source_release(table->fragments.items[i].deletions);
    for (size_t i = 0; i < table->files.count; i++)
        rf_source_release(table->files.items[i].source);
    for (size_t i = 0; i < RF_LANCE_SIDECAR_BUCKETS; i++) {
        for (sidecar *s = table->sidecars[i], *next; s; s = next) {
            next = s->next;
            rf_source_release(s->source);
            rf_free(s);
        }
    }
    rf_source_release(table->folder);
    rf_free(table->manifest.items);
    rf_free(table->leaves.items);
    rf_free(table->fragments.items);
    rf_free(table->ends.items);
    rf_free(table->files.items);
    rf_free(table->columns.items);
    rf_free(table);
}

const rf_lance_leaf *rf_lance_find(const rf_lance_table *table, const char *name)
{
    for (size_t i = 0; i < table->leaves.count; i++)
        if (strcmp(table->leaves.items[i].name, name) == 0)
            return &table->leaves.items[i];
    return NULL;
}

/* No lock, which a fork could leave held. Two threads may add the same one, at no harm. */
rf_status rf_lance_sidecar(rf_lance_table *table, const rf_source *data_file, uint32_t number,
                           const rf_source **out, rf_error *err)
{
    sidecar *_Atomic *bucket =
        &table
             ->sidecars[rf_key_hash((rf_key){data_file->id, number, 0}) % RF_LANCE_SIDECAR_BUCKETS];
    sidecar *s = *bucket;
    while (s && (s->data_file != data_file || s->number != number))
        s = s->next;
    if (!s) {
        char digits[33] = "";
        for (unsigned bit = 0; bit < 32; bit++)
            digits[bit] = number >> bit & 1 ? '1' : '0';
        size_t stem =
            strlen(data_file->path) - (rf_path_has_suffix(data_file->path, ".lance") ? 6 : 0);
        rf_source *source =
            rf_source_create(data_file, "%.*s/%s.blob", (int)stem, data_file->path, digits);
        s = source ? rf_malloc(sizeof *s) : NULL;
        if (!s) {
            rf_source_release(source);
            return rf_no_memory(err);
        }
        *s = (sidecar){*bucket, data_file, number, source};
        while (!atomic_compare_exchange_weak(bucket, &s->next, s)) {
        }
    }
    *out = s->source;
    return RF_OK;
}
