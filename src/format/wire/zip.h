/* A zip file's members, read at any offset. */
#ifndef RF_FORMAT_ZIP_H
#define RF_FORMAT_ZIP_H

#include "column/column.h"

enum {
    RF_ZIP_STORED = 0,
    RF_ZIP_DEFLATED = 8,
};

typedef struct rf_zip_entry {
    char *name;
    uint64_t header_at, stored_size, size;
    uint32_t crc, method;
    bool is_encrypted;
} rf_zip_entry;

typedef RF_VEC(rf_zip_entry) rf_zip_entries;

/* Restartable. */
rf_status rf_zip_list(rf_index_reader *index, const rf_source *source, rf_zip_entries *out,
                      rf_error *err);
void rf_zip_entries_free(rf_zip_entries *entries);

/* A range of a file, stored or deflated. */
typedef struct rf_zip_member {
    rf_source *source;
    uint64_t offset, stored_size, size;
    uint32_t crc;
    bool is_deflated;
    struct rf_zip_marks *_Atomic marks; /* from which inflating can begin; made when first needed */
} rf_zip_member;

/* A deflated member is cached in spans of this size. */
#define RF_ZIP_SPAN_BYTES RF_MIB(1)

/* Restartable. Once it succeeds, the member must be closed. */
rf_status rf_zip_member_open(rf_index_reader *index, rf_source *source, const rf_zip_entry *entry,
                             rf_zip_member *out, rf_error *err);
void rf_zip_member_close(rf_zip_member *member);
/* Copies the first `size` bytes, which it must have. Restartable. */
rf_status rf_zip_member_head(const rf_zip_member *member, rf_index_reader *index, uint8_t *out,
                             size_t size, rf_error *err);
/* Adds ranges that, end to end, are these bytes of it. Restartable. */
rf_status rf_zip_member_plan(const rf_zip_member *member, rf_plan *plan, uint64_t offset,
                             uint64_t size, rf_error *err);

#endif
