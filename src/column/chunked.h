/* A column over an N-dimensional array that is stored as a grid of equal chunks, perhaps filtered.
 * A contiguous array is a grid of one. The container only has to say where a chunk is. */
#ifndef RF_COLUMN_CHUNKED_H
#define RF_COLUMN_CHUNKED_H

#include "codec/filters.h"
#include "column/column.h"

typedef enum rf_padding {
    RF_PAD_TERMINATED, /* a string ends at its first NUL */
    RF_PAD_NUL,        /* trailing NULs are not part of it */
    RF_PAD_SPACE,
    RF_PAD_NONE,
} rf_padding;

typedef struct rf_element {
    rf_dtype dtype; /* a number, text of a fixed size, or 0 for bytes passed on as they are */
    uint32_t size;
    bool big_endian, is_utf32;
    rf_padding padding;
} rf_element;

/* Of elements that are records or arrays themselves, the part that a column gives: an array of
 * items of the element's dtype, whose axes follow the stored ones. */
typedef struct rf_element_part {
    uint32_t offset, item_bytes, rank;
    uint64_t shape[RF_MAX_RANK - 1];
} rf_element_part;

typedef struct rf_chunk {
    const rf_source *source; /* NULL: never written, so it holds the fill value */
    uint64_t offset, size;
    uint32_t skipped_filters; /* a bit for each */
    bool may_be_elsewhere;    /* it has no source, but the store is not known to be whole */
} rf_chunk;

/* Lets one look-up leave a run of pinned index entries for the next. It starts zeroed. */
typedef struct rf_chunk_memo {
    const uint8_t *entries;
    uint64_t first, count, entry_bytes;
} rf_chunk_memo;

typedef enum rf_chunk_survey {
    RF_CHUNKS_UNKNOWN,
    RF_CHUNKS_ALL_THERE,
    RF_CHUNKS_SOME_MISSING,
} rf_chunk_survey;

typedef struct rf_chunk_store {
    /* `cell` counts chunks along each axis. Restartable. */
    rf_status (*find)(const struct rf_chunk_store *store, rf_index_reader *index,
                      const uint64_t *cell, rf_chunk_memo *memo, rf_chunk *out, rf_error *err);
    void (*destroy)(struct rf_chunk_store *store);
    /* Optional: what a cheap listing shows. It waits. */
    rf_status (*survey)(const struct rf_chunk_store *store, rf_io *io, rf_chunk_survey *out,
                        rf_error *err);
    bool needs_pins; /* its sources last only as long as they are pinned */
    bool is_remote;
    bool omits_fill; /* its writers leave out the chunks that hold only the fill value */
} rf_chunk_store;

typedef struct rf_chunked_spec {
    rf_element element;
    uint32_t rank; /* at least 1 */
    uint64_t shape[RF_MAX_RANK], chunk[RF_MAX_RANK];
    rf_filters filters;
    const uint8_t *fill;         /* one element as stored, which is copied; NULL for zeros */
    const rf_element_part *part; /* NULL for all of it. It is not kept */
    const char *label;           /* static; describes the storage in place of the chunk's shape */
} rf_chunked_spec;

/* Takes over the store, also when it fails. */
rf_status rf_chunked_column_create(const rf_chunked_spec *spec, rf_chunk_store *store,
                                   rf_column **out, rf_error *err);

typedef enum rf_missing_rule {
    RF_MISSING_BY_KIND, /* an error in colour frames, and else the fill value */
    RF_MISSING_IS_FILL,
    RF_MISSING_IS_ERROR,
} rf_missing_rule;

/* Before it is read. It does nothing to any other kind of column. */
void rf_chunked_set_missing(rf_column *column, const char *name, rf_missing_rule rule);

/* An array stored in one run of bytes, whose chunk and filters in `spec` are ignored. With no
 * source, it was never written. */
rf_status rf_contiguous_column_create(const rf_chunked_spec *spec, rf_source *source,
                                      uint64_t offset, rf_column **out, rf_error *err);

#endif
