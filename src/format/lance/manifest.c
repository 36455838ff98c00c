/* The fragments that a manifest lists, and their files. */
#include <inttypes.h>

#include "format/lance/table.h"
#include "os/path.h"

/* Deletions, stable row ids, an obsolete one, config, index details, mixed file versions, and two
 * about how indices follow a compaction. */
#define HARMLESS_READER_FLAGS (1 | 2 | 4 | 8 | 128 | 256 | 512 | 1024)

static rf_status check_version(uint64_t major, uint64_t minor, rf_error *err)
{
    if ((major == 0 && minor == 3) || (major == 2 && minor <= 2))
        return RF_OK;
    rf_text name = {"0.1"};
    if (major) {
        name = (rf_text){0};
        rf_text_add(&name, "%" PRIu64 ".%" PRIu64, major, minor);
    }
    return rf_fail(
        err, RF_ERR_UNSUPPORTED,
        "Lance file format %s is not supported, only 2.0, 2.1 and 2.2; rewrite the table "
        "with lance.write_dataset(lance.dataset(OLD), NEW, data_storage_version=\"2.2\")",
        name.chars);
}

static rf_status add_file(rf_lance_table *table, rf_cursor message, rf_error *err)
{
    RF_TRY(check_version(rf_pb_number(message, 4), rf_pb_number(message, 5), err));
    rf_cursor name = rf_pb_child(message, 1);
    if (!rf_pb_is_whole(message) || name.left > RF_MAX_PATH ||
        !rf_path_stays_inside((const char *)name.at, name.left))
        return rf_fail(err, RF_ERR_CORRUPT, "the manifest names a data file outside the table");
    rf_lance_file *file = RF_VEC_PUSH(table->files);
    if (!file)
        return rf_no_memory(err);
    *file = (rf_lance_file){.source =
                                rf_source_create(table->folder, "%s/data/%.*s", table->folder->path,
                                                 (int)name.left, (const char *)name.at),
                            .first_column = table->columns.count};
    if (!file->source)
        return rf_no_memory(err);
    uint64_t size = rf_pb_number(message, 6);
    if (size && size <= INT64_MAX) /* saves a look, and shows up a truncated file */
        file->source->size = size;
    table->stored_bytes = rf_add(table->stored_bytes, size);

    rf_cursor ids = rf_pb_child(message, 2), columns = rf_pb_child(message, 3);
    bool is_positional = !columns.left;
    while (ids.left) {
        rf_lance_place place = {.field_id = (int32_t)rf_take_varint(&ids)};
        place.column = (int32_t)(is_positional ? file->column_count : rf_take_varint(&columns));
        if (ids.failed || (!is_positional && columns.failed))
            return rf_lance_damaged(err, "the manifest's list of columns");
        if (!RF_VEC_APPEND(table->columns, &place, 1))
            return rf_no_memory(err);
        file->column_count++;
    }
    return RF_OK;
}

static rf_status add_fragment(rf_lance_table *table, rf_cursor message, rf_error *err)
{
    rf_lance_fragment *fragment = RF_VEC_PUSH(table->fragments);
    if (!fragment)
        return rf_no_memory(err);
    rf_cursor deletion = rf_pb_child(message, 3);
    *fragment = (rf_lance_fragment){.id = rf_pb_number(message, 1),
                                    .stored_rows = rf_pb_number(message, 4),
                                    .deleted_rows = rf_pb_number(deletion, 4),
                                    .first_file = table->files.count};
    for (rf_pb_field field; rf_pb_take(&message, 2, &field); fragment->file_count++)
        RF_TRY(add_file(table, field.bytes, err));
    if (message.failed || fragment->stored_rows > UINT32_MAX ||
        fragment->deleted_rows > fragment->stored_rows)
        return rf_lance_damaged(err, "a fragment in the manifest");
    if (deletion.failed)
        return RF_OK;
    fragment->deletions =
        rf_source_create(table->folder, "%s/_deletions/%" PRIu64 "-%" PRIu64 "-%" PRIu64 ".%s",
                         table->folder->path, fragment->id, rf_pb_number(deletion, 2),
                         rf_pb_number(deletion, 3), rf_pb_number(deletion, 1) ? "bin" : "arrow");
    return fragment->deletions ? RF_OK : rf_no_memory(err);
}

rf_status rf_lance_read_manifest(rf_lance_table *table, rf_cursor manifest, rf_error *err)
{
    uint64_t flags = rf_pb_number(manifest, 9) & ~(uint64_t)HARMLESS_READER_FLAGS;
    if (flags)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the table uses %s (reader flags %" PRIu64 "), which is not supported; "
                       "rewrite it with lance.write_dataset",
                       flags & 16   ? "files in other locations"
                       : flags & 64 ? "overlays"
                                    : "a newer feature of Lance",
                       flags);
    for (rf_pb_field field; rf_pb_take(&manifest, 2, &field);)
        RF_TRY(add_fragment(table, field.bytes, err));
    return RF_OK;
}
