/* A zip file's directory does not say where a member's data begins, only its own header does. */
#include "format/wire/zip.h"

#include "format/archive/archive.h"
#include "os/path.h"

typedef struct scanner {
    rf_index_reader *reader;
    const rf_source *source;
    rf_zip_entries entries;
    uint64_t *offsets;
} scanner;

static rf_status list(void *user, size_t step, rf_error *err)
{
    scanner *s = user;
    return rf_zip_list(s->reader, s->source, &s->entries, err);
}

static rf_status find_data(void *user, size_t i, rf_error *err)
{
    const scanner *s = user;
    const rf_zip_entry *entry = &s->entries.items[i];
    rf_zip_member member;
    if (entry->method != RF_ZIP_STORED &&
        rf_max(entry->size, entry->stored_size) > RF_MOST_DEFLATED_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its member %s is compressed and over 128 MiB, and would be inflated whole "
                       "for each read: unpack it, or pack it with 'zip -0' or tar",
                       entry->name);
    RF_TRY(rf_zip_member_open(s->reader, (rf_source *)s->source, entry, &member, err));
    s->offsets[i] = member.offset;
    rf_zip_member_close(&member);
    return RF_OK;
}

rf_status rf_zip_scan(rf_index_reader *reader, const rf_source *source, rf_byte_vec *out,
                      rf_error *err)
{
    scanner s = {.reader = reader, .source = source};
    RF_TRY(rf_index_run(reader, list, &s, 1, err));
    s.offsets = rf_calloc(s.entries.count, sizeof *s.offsets);
    rf_status status =
        s.offsets ? rf_index_run(reader, find_data, &s, s.entries.count, err) : rf_no_memory(err);
    for (size_t i = 0; status == RF_OK && i < s.entries.count; i++) {
        const rf_zip_entry *entry = &s.entries.items[i];
        bool is_deflated = entry->method == RF_ZIP_DEFLATED && entry->size;
        rf_archive_member member = {s.offsets[i], entry->size, is_deflated ? entry->stored_size : 0,
                                    is_deflated ? entry->crc : 0, entry->name};
        if (!rf_path_has_suffix(entry->name, "/") && !rf_archive_index_add(out, member))
            status = rf_no_memory(err);
    }
    rf_free(s.offsets);
    rf_zip_entries_free(&s.entries);
    return status;
}
