#include "format/wire/zip.h"

#define END_BYTES 22
#define LOCATOR_BYTES 20
#define LOCAL_HEADER_BYTES 30

static rf_status damaged(rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the zip file's directory is damaged");
}

static rf_status find_directory(rf_index_reader *index, const rf_source *source, rf_cursor *out,
                                rf_error *err)
{
    RF_TRY(rf_index_probe(index, source, err));
    uint64_t size = rf_min(source->size, LOCATOR_BYTES + END_BYTES + UINT16_MAX);
    rf_cursor tail;
    RF_TRY(rf_index_get(index, source, source->size - size, size, &tail, err));
    size_t after = size; /* the record, which a comment may follow */
    while (after >= END_BYTES && memcmp(tail.at + after - END_BYTES, "PK\5\6", 4) != 0)
        after--;
    if (after < END_BYTES)
        return rf_fail(err, RF_ERR_TRUNCATED, "the zip file has no directory: it is truncated");
    rf_cursor c = rf_cursor_over(tail.at + after - 10, 8);
    uint64_t bytes = rf_take_u32(&c), offset = rf_take_u32(&c);
    c = rf_cursor_over(tail.at + rf_sub(after, END_BYTES + LOCATOR_BYTES), LOCATOR_BYTES);
    if (rf_take_magic(&c, "PK\6\7") && rf_take(&c, 4)) {
        RF_TRY(rf_index_get(index, source, rf_take_u64(&c), 56, &c, err));
        if (!rf_take_magic(&c, "PK\6\6") || !rf_take(&c, 36))
            return damaged(err);
        bytes = rf_take_u64(&c);
        offset = rf_take_u64(&c);
    }
    return rf_index_get(index, source, offset, bytes, out, err);
}

static void read_wide_fields(rf_cursor extra, rf_zip_entry *entry)
{
    uint64_t *fields[] = {&entry->size, &entry->stored_size, &entry->header_at};
    while (extra.left) {
        bool is_zip64 = rf_take_u16(&extra) == 1;
        rf_cursor c = rf_take_cursor(&extra, rf_take_u16(&extra));
        for (size_t i = 0; is_zip64 && i < RF_COUNT_OF(fields); i++)
            if (*fields[i] == UINT32_MAX && c.left >= 8)
                *fields[i] = rf_take_u64(&c);
    }
}

static rf_status add_entry(rf_cursor *c, rf_zip_entries *entries, rf_error *err)
{
    rf_zip_entry entry = {0};
    bool is_entry = rf_take_magic(c, "PK\1\2") && rf_take(c, 4);
    entry.is_encrypted = rf_take_u16(c) & 1;
    entry.method = rf_take_u16(c);
    rf_take(c, 4);
    entry.crc = rf_take_u32(c);
    entry.stored_size = rf_take_u32(c);
    entry.size = rf_take_u32(c);
    size_t name_size = rf_take_u16(c), extra_size = rf_take_u16(c), comment_size = rf_take_u16(c);
    rf_take(c, 8);
    entry.header_at = rf_take_u32(c);
    const uint8_t *name = rf_take(c, name_size);
    read_wide_fields(rf_take_cursor(c, extra_size), &entry);
    rf_take(c, comment_size);
    if (!is_entry || c->failed)
        return damaged(err);
    entry.name = rf_strndup((const char *)name, name_size);
    if (entry.name && RF_VEC_APPEND(*entries, &entry, 1))
        return RF_OK;
    rf_free(entry.name);
    return rf_no_memory(err);
}

rf_status rf_zip_list(rf_index_reader *index, const rf_source *source, rf_zip_entries *out,
                      rf_error *err)
{
    rf_cursor c;
    *out = (rf_zip_entries){0};
    rf_status status = find_directory(index, source, &c, err);
    while (status == RF_OK && c.left)
        status = add_entry(&c, out, err);
    if (status != RF_OK)
        rf_zip_entries_free(out);
    return status;
}

void rf_zip_entries_free(rf_zip_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        rf_free(entries->items[i].name);
    rf_free(entries->items);
    *entries = (rf_zip_entries){0};
}

rf_status rf_zip_member_open(rf_index_reader *index, rf_source *source, const rf_zip_entry *entry,
                             rf_zip_member *out, rf_error *err)
{
    if (entry->is_encrypted || (entry->method != RF_ZIP_STORED && entry->method != RF_ZIP_DEFLATED))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "only stored and deflated members are supported, with no encryption");
    rf_cursor c;
    RF_TRY(rf_index_get(index, source, entry->header_at, LOCAL_HEADER_BYTES, &c, err));
    bool is_deflated = entry->method == RF_ZIP_DEFLATED;
    bool is_header = rf_take_magic(&c, "PK\3\4") && rf_take(&c, 22);
    uint64_t offset = entry->header_at + LOCAL_HEADER_BYTES + rf_take_u16(&c);
    offset += rf_take_u16(&c);
    /* Deflate cannot do better than 1,032 to 1. */
    if (!is_header || !rf_within(offset, entry->stored_size, source->size) ||
        entry->size > rf_mul(entry->stored_size, is_deflated ? 1032 : 1))
        return damaged(err);
    *out = (rf_zip_member){.source = rf_source_retain(source),
                           .offset = offset,
                           .stored_size = entry->stored_size,
                           .size = entry->size,
                           .crc = entry->crc,
                           .is_deflated = is_deflated};
    return RF_OK;
}
