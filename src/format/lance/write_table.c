#include "format/lance/write_table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "format/wire/protobuf.h"
#include "os/system.h"

#define FRAGMENT_BYTES RF_GIB(1)
#define FRAGMENT_ROWS ((uint64_t)1 << 20)
/* Deletions, an obsolete one, and config: an append leaves what they stand for as it is. */
#define HARMLESS_WRITER_FLAGS (1 | 4 | 8)

enum {
    FIELDS = 1,
    FRAGMENTS = 2,
    VERSION = 3,
    INDICES = 6,
    TIMESTAMP = 7,
    TAG = 8,
    WRITER_FLAGS = 10,
    MAX_FRAGMENT = 11,
    TRANSACTION_FILE = 12,
    WRITER = 13,
    DATA_FORMAT = 15,
    TRANSACTION_AT = 21,
};

static rf_text type_of(const rf_lance_leaf *leaf, const char *bytes_type)
{
    static const char *const floats[] = {"halffloat", "float", "double", "string"};
    rf_text text = {0};
    for (uint32_t d = 0; d < leaf->ndim; d++)
        rf_text_add(&text, "fixed_size_list:");
    rf_text_add(&text, "%s",
                leaf->dtype == RF_BYTES     ? bytes_type
                : leaf->dtype >= RF_FLOAT16 ? floats[leaf->dtype - RF_FLOAT16]
                                            : rf_dtype_name(leaf->dtype));
    for (uint32_t d = leaf->ndim; d--;)
        rf_text_add(&text, ":%" PRIu64, leaf->shape[d]);
    return text;
}

static int32_t add_field(rf_lance_table_writer *w, const char *name, int32_t parent,
                         const char *type, bool is_blob)
{
    rf_pb field = {0}, entry = {0};
    rf_pb_put_text(&field, 2, name);
    rf_pb_put(&field, 3, (uint64_t)w->field_count);
    rf_pb_put(&field, 4, (uint64_t)parent);
    rf_pb_put_text(&field, 5, type);
    rf_pb_put(&field, 6, true); /* nullable, as pyarrow's are, so that others can append */
    if (is_blob) {
        rf_pb_put_text(&entry, 1, "lance-encoding:blob");
        rf_pb_put_text(&entry, 2, "true");
        rf_pb_put_child(&field, 10, entry);
    }
    rf_pb_put_child(&w->schema, FIELDS, field);
    return w->field_count++;
}

rf_status rf_lance_table_declare(rf_lance_table_writer *w, const char *name, const rf_column *like,
                                 const char *bytes_type, bool is_blob, rf_error *err)
{
    rf_lance_leaf leaf = {.name = (char *)name,
                          .dtype = like->dtype,
                          .ndim = like->ndim,
                          .lists = like->is_variable && !rf_dtype_is_text(like->dtype),
                          .is_blob = is_blob};
    memcpy(leaf.shape, like->shape, sizeof leaf.shape);
    leaf.item_bytes = rf_product(leaf.shape, leaf.ndim) * rf_dtype_size(leaf.dtype);
    rf_text type = type_of(&leaf, bytes_type);
    leaf.field_ids[0] = add_field(w, name, -1, leaf.lists ? "list" : type.chars, is_blob);
    if (leaf.lists)
        leaf.field_ids[1] = add_field(w, "item", leaf.field_ids[0], type.chars, false);
    return RF_VEC_APPEND(w->leaves, &leaf, 1) && !w->schema.failed ? RF_OK : rf_no_memory(err);
}

static rf_cursor manifest_of(const rf_lance_table *table)
{
    return rf_cursor_over(table->manifest.items, table->manifest.count);
}

bool rf_lance_is_written_here(const rf_lance_table *table)
{
    return rf_pb_equals(rf_pb_child(rf_pb_child(manifest_of(table), WRITER), 1), "reelfeed");
}

static rf_text obstacle_in(const rf_lance_table_writer *w)
{
    rf_cursor manifest = manifest_of(w->base),
              format = rf_pb_child(rf_pb_child(manifest, DATA_FORMAT), 2);
    uint64_t flags = rf_pb_number(manifest, WRITER_FLAGS) & ~(uint64_t)HARMLESS_WRITER_FLAGS;
    rf_text text = {0};
    int32_t fields = 0;
    bool is_simple = true;
    for (const rf_lance_leaf *leaf = w->leaves.items; leaf < w->leaves.items + w->leaves.count;
         leaf++) {
        fields += 1 + (int32_t)leaf->lists;
        is_simple &= !leaf->problem && leaf->lists <= (leaf->item_bytes != 0);
    }
    if (!rf_pb_equals(format, "2.0"))
        rf_text_add(&text, "is in Lance file format %.*s, and only 2.0 is written",
                    format.left ? (int)rf_min(format.left, 16) : 7,
                    format.left ? (const char *)format.at : "unknown");
    else if (rf_pb_has(manifest, INDICES))
        rf_text_add(&text, "has indices");
    else if (flags)
        rf_text_add(&text, "has %s (writer flags %" PRIu64 ")",
                    flags == 2 ? "stable row ids" : "a newer feature", flags);
    else if (!is_simple || fields != w->field_count)
        rf_text_add(&text, "has structs, nested lists or lists of strings");
    return text;
}

rf_status rf_lance_table_go_on(rf_lance_table_writer *w, rf_plan *plan, uint64_t version,
                               rf_error *err)
{
    rf_source *folder = rf_source_create(NULL, "%s", w->path.chars);
    rf_status status =
        folder ? rf_lance_open(plan, folder, version, &w->base, err) : rf_no_memory(err);
    rf_source_release(folder);
    RF_TRY(status);
    rf_cursor rest = manifest_of(w->base);
    for (rf_pb_field field; rf_pb_take(&rest, FIELDS, &field); w->field_count++)
        rf_pb_raw(&w->schema, field.whole.at, field.whole.left);
    if (!RF_VEC_APPEND(w->leaves, w->base->leaves.items, w->base->leaves.count) || w->schema.failed)
        return rf_no_memory(err);
    w->base_fragments = w->base->fragments.count;
    w->next_fragment = rf_pb_number(manifest_of(w->base), MAX_FRAGMENT) + 1;
    for (size_t f = 0; f < w->base_fragments; f++)
        w->next_fragment = rf_max(w->next_fragment, w->base->fragments.items[f].id + 1);
    rf_text obstacle = obstacle_in(w);
    if (*obstacle.chars)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "%s: cannot append to a table that %s; convert it first", w->path.chars,
                       obstacle.chars);
    return RF_OK;
}

size_t rf_lance_table_leaf(const rf_lance_table_writer *w, const char *name)
{
    for (size_t i = 0; i < w->leaves.count; i++)
        if (strcmp(w->leaves.items[i].name, name) == 0)
            return i;
    return SIZE_MAX;
}

rf_status rf_lance_table_file(rf_lance_table_writer *w, rf_lance_file_writer **out, rf_error *err)
{
    *out = &w->file;
    if (w->file.pages)
        return RF_OK;
    uint64_t name[2];
    if (rf_os_random(name, sizeof name) != 0)
        return rf_fail_errno(err, errno, "random numbers");
    snprintf(w->file_name, sizeof w->file_name, "%016" PRIx64 "%016" PRIx64 ".lance", name[0],
             name[1]);
    RF_TRY(rf_make_folder(rf_path_of("%s/data", w->staged.chars).chars, err));
    return rf_lance_file_open(&w->file,
                              rf_path_of("%s/data/%s", w->staged.chars, w->file_name).chars,
                              w->leaves.items, w->leaves.count, err);
}

static rf_status end_fragment(rf_lance_table_writer *w, rf_error *err)
{
    uint64_t size, column = 0;
    RF_TRY(rf_lance_file_finish(&w->file, &w->schema, w->rows, &size, err));
    rf_lance_file_free(&w->file);
    rf_pb fragment = {0}, file = {0}, ids = {0}, columns = {0};
    for (size_t i = 0; i < w->leaves.count; i++) {
        for (uint32_t depth = 0; depth <= w->leaves.items[i].lists; depth++) {
            rf_pb_varint(&ids, (uint64_t)w->leaves.items[i].field_ids[depth]);
            rf_pb_varint(&columns, column++);
        }
    }
    rf_pb_put_text(&file, 1, w->file_name);
    rf_pb_put_child(&file, 2, ids);
    rf_pb_put_child(&file, 3, columns);
    rf_pb_put(&file, 4, 2); /* format 2.0 */
    rf_pb_put(&file, 6, size);
    rf_pb_put(&fragment, 1, w->next_fragment++);
    rf_pb_put_child(&fragment, 2, file);
    rf_pb_put(&fragment, 4, w->rows);
    rf_pb_put_child(&w->fragments, FRAGMENTS, fragment);
    w->rows = 0;
    return w->fragments.failed ? rf_no_memory(err) : RF_OK;
}

rf_status rf_lance_table_end_rows(rf_lance_table_writer *w, uint64_t rows, rf_error *err)
{
    w->rows += rows;
    return w->rows >= FRAGMENT_ROWS || w->file.out.size >= FRAGMENT_BYTES ? end_fragment(w, err)
                                                                          : RF_OK;
}

static uint64_t new_version(const rf_lance_table_writer *w)
{
    return w->base ? w->base->version + 1 : 1;
}

static rf_path manifest_path(const rf_lance_table_writer *w, const char *table)
{
    uint64_t version = new_version(w);
    if (w->base &&
        rf_exists(
            rf_path_of("%s/_versions/%" PRIu64 ".manifest", w->path.chars, version - 1).chars))
        return rf_path_of("%s/_versions/%" PRIu64 ".manifest", table, version);
    return rf_path_of("%s/_versions/%020" PRIu64 ".manifest", table, UINT64_MAX - version);
}

static void carry_over(const rf_lance_table_writer *w, rf_pb *manifest)
{
    const uint32_t renewed = 1 << FIELDS | 1 << VERSION | 1 << TIMESTAMP | 1 << TAG |
                             1 << MAX_FRAGMENT | 1 << TRANSACTION_FILE | 1 << WRITER |
                             1 << DATA_FORMAT | 1 << TRANSACTION_AT;
    rf_cursor rest = manifest_of(w->base);
    size_t fragments = 0;
    for (rf_pb_field field; rf_pb_next(&rest, &field);) {
        bool stays = field.number > TRANSACTION_AT || !(renewed >> field.number & 1);
        if (field.number == FRAGMENTS)
            stays = fragments++ < w->base_fragments;
        else if (field.number == RF_LANCE_SCHEMA_METADATA)
            stays = !rf_pb_equals(rf_pb_child(field.bytes, 1), w->metadata_key);
        if (stays)
            rf_pb_raw(manifest, field.whole.at, field.whole.left);
    }
}

static rf_pb two_texts(const char *first, const char *second)
{
    rf_pb message = {0};
    rf_pb_put_text(&message, 1, first);
    rf_pb_put_text(&message, 2, second);
    return message;
}

rf_status rf_lance_table_finish(rf_lance_table_writer *w, const char *metadata, rf_error *err)
{
    if (w->rows)
        RF_TRY(end_fragment(w, err));
    rf_path path = manifest_path(w, w->staged.chars);
    rf_out out;
    RF_TRY(rf_make_folder(rf_path_parent(path.chars).chars, err));
    RF_TRY(rf_out_open(&out, path.chars, err));
    rf_pb manifest = {0}, now = {0};
    rf_pb_raw(&manifest, w->schema.bytes.items, w->schema.bytes.count);
    if (w->base)
        carry_over(w, &manifest);
    rf_pb_raw(&manifest, w->fragments.bytes.items, w->fragments.bytes.count);
    if (metadata)
        rf_pb_put_child(&manifest, RF_LANCE_SCHEMA_METADATA, two_texts(w->metadata_key, metadata));
    rf_pb_put(&manifest, VERSION, new_version(w));
    rf_pb_put(&now, 1, (uint64_t)time(NULL));
    rf_pb_put_child(&manifest, TIMESTAMP, now);
    rf_pb_put(&manifest, MAX_FRAGMENT, w->next_fragment - 1);
    rf_pb_put_child(&manifest, WRITER, two_texts("reelfeed", RF_VERSION));
    rf_pb_put_child(&manifest, DATA_FORMAT, two_texts("lance", "2.0"));
    rf_out_number(&out, manifest.bytes.count, 4);
    rf_out_write(&out, manifest.bytes.items, manifest.bytes.count);
    rf_out_number(&out, 0, 8); /* where it begins */
    rf_out_write(&out, "\0\0\2\0LANC", 8);
    rf_free(manifest.bytes.items);
    RF_TRY(rf_out_close(&out, err));
    return manifest.failed ? rf_no_memory(err) : RF_OK;
}

rf_status rf_lance_table_check_newest(const rf_lance_table_writer *w, rf_error *err)
{
    if (rf_exists(manifest_path(w, w->path.chars).chars))
        return rf_fail(err, RF_ERR_IO, "%s: another program has changed it meanwhile",
                       w->path.chars);
    return RF_OK;
}

rf_status rf_lance_table_commit(const rf_lance_table_writer *w, rf_error *err)
{
    rf_path data = rf_path_of("%s/data", w->path.chars);
    RF_TRY(rf_sync_tree(w->staged.chars, err));
    RF_TRY(rf_make_folder(data.chars, err));
    RF_TRY(rf_move_contents(rf_path_of("%s/data", w->staged.chars).chars, data.chars, err));
    return rf_move(manifest_path(w, w->staged.chars).chars, manifest_path(w, w->path.chars).chars,
                   false, err);
}

void rf_lance_table_free(rf_lance_table_writer *w)
{
    rf_lance_file_free(&w->file);
    rf_lance_release(w->base);
    rf_free(w->leaves.items);
    rf_free(w->schema.bytes.items);
    rf_free(w->fragments.bytes.items);
}
