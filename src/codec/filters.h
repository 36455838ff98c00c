/* The filters that a chunk of an array passed through when it was written. */
#ifndef RF_CODEC_FILTERS_H
#define RF_CODEC_FILTERS_H

#include "base/digest.h"
#include "base/limits.h"
#include "codec/compress.h"

#define RF_MAX_FILTERS 8

typedef enum rf_filter_kind {
    RF_FILTER_GZIP,
    RF_FILTER_SHUFFLE,
    RF_FILTER_FLETCHER32,
    RF_FILTER_LZF,
    RF_FILTER_LZ4, /* with the block framing of HDF5's plug-in */
    RF_FILTER_ZSTD,
    RF_FILTER_BLOSC,
    RF_FILTER_BITSHUFFLE,
    RF_FILTER_BITSHUFFLE_LZ4,
    RF_FILTER_BITSHUFFLE_ZSTD,
    RF_FILTER_GZIP_FILE, /* with gzip's own header, where HDF5 has zlib's */
    RF_FILTER_DEFLATE,
    RF_FILTER_SIZED_LZ4, /* one block, after its plain size */
    RF_FILTER_CRC32C,
    RF_FILTER_JPEGXL,
    RF_FILTER_IMAGE, /* any of codec/image.h */
    RF_FILTER_BLOSC2,
    RF_FILTER_TRANSPOSE,
    RF_FILTER_KINDS,
} rf_filter_kind;

typedef struct rf_filter {
    rf_filter_kind kind;
    uint32_t width; /* shuffles and JPEG XL: bytes of an element */
    uint32_t block; /* bitshuffle: elements of a block; 0 for its default */
} rf_filter;

/* A chunk of this shape is stored with its axis order[0] first, and so on. */
typedef struct rf_transposition {
    uint32_t shape[RF_MAX_RANK];
    uint8_t rank, order[RF_MAX_RANK];
} rf_transposition;

/* For elements of `width` bytes. */
void rf_undo_transposition(const rf_transposition *t, size_t width, const uint8_t *in,
                           uint8_t *out);

typedef struct rf_filters {
    uint32_t count;
    rf_filter items[RF_MAX_FILTERS]; /* in the order of writing */
    rf_transposition transposition;  /* if one of them does that */
} rf_filters;

const char *rf_filter_name(rf_filter_kind kind);

/* Whether any does more than check or reorder the bytes. */
bool rf_filters_compress(const rf_filters *filters);

/* Adds the filters, and the versions of any libraries whose results may differ between versions. */
void rf_filters_identify(const rf_filters *filters, rf_digest *digest);

/* The most that a chunk of this size can grow to, at any stage. */
uint64_t rf_filters_stored_bound(uint64_t chunk_bytes);
/* The most that so many stored bytes can stand for. */
uint64_t rf_filters_plain_bound(const rf_filters *filters, uint64_t stored_bytes);
uint64_t rf_filters_scratch_bytes(const rf_filters *filters, uint64_t chunk_bytes);

/* Undoes the filters whose bit is clear in `skipped`. The result, of exactly chunk_bytes, lies in
 * the input or in the scratch. */
rf_status rf_filters_undo(const rf_filters *filters, uint32_t skipped, rf_codecs *codecs,
                          rf_bytes in, size_t chunk_bytes, uint8_t *scratch, const uint8_t **out,
                          rf_error *err);

/* The same for a chunk of unknown size, of which the result may have up to `capacity` bytes. */
rf_status rf_filters_undo_unsized(const rf_filters *filters, uint32_t skipped, rf_codecs *codecs,
                                  rf_bytes *bytes, size_t capacity, uint8_t *scratch,
                                  rf_error *err);

#endif
