/* Shared by the two halves of the chunked column.
 *
 * A *band* is all the chunks that hold the same rows, in C order; there is more than one if chunks
 * split the other axes too. A unit is a run of wanted rows in one band. For each chunk in turn it
 * has the ranges that give the *window*: that chunk's bytes from the run's first row to its last.
 */
#ifndef RF_COLUMN_CHUNKED_INTERNAL_H
#define RF_COLUMN_CHUNKED_INTERNAL_H

#include "codec/blosc.h"
#include "column/chunked.h"

typedef struct rf_chunked {
    rf_column column;
    rf_chunked_spec spec;
    rf_chunk_store *store;
    uint64_t id;
    uint64_t band_chunks;
    uint64_t stored_row_bytes; /* of a whole row */
    uint64_t chunk_row_bytes;  /* of the part of a row that a chunk has space for */
    uint64_t chunk_bytes;
    uint32_t part_offset, part_bytes, item_bytes; /* see rf_element_part */
    rf_missing_rule missing;
    bool split; /* a row must be put together from parts */
} rf_chunked;

/* How a chunk's window is had. It is the low byte of the tag of each of the chunk's ranges. */
typedef enum rf_access {
    RF_ACCESS_FILL,  /* one empty range */
    RF_ACCESS_PLAIN, /* one range: the window itself */
    RF_ACCESS_WHOLE, /* one range: the filtered chunk; the tag's top half has the skipped filters */
    RF_ACCESS_BLOCKS, /* a range for each Blosc block; the tag has the frame's header */
} rf_access;

static inline uint64_t rf_blosc_tag(const rf_blosc *frame)
{
    return (uint64_t)frame->block_bytes << 32 | (uint64_t)frame->codec_version << 24 |
           (uint64_t)frame->width << 16 | (uint64_t)frame->flags << 8 | RF_ACCESS_BLOCKS;
}

static inline rf_blosc rf_blosc_from_tag(uint64_t tag, uint64_t chunk_bytes)
{
    return (rf_blosc){.version = RF_BLOSC_VERSION,
                      .codec_version = (uint8_t)(tag >> 24),
                      .width = (uint8_t)(tag >> 16),
                      .flags = (uint8_t)(tag >> 8),
                      .bytes = (uint32_t)chunk_bytes,
                      .block_bytes = (uint32_t)(tag >> 32)};
}

/* A unit's tags. Both decode the whole band: to cache it, or to offer its other rows. */
#define RF_CACHE_BAND 1
#define RF_OFFER_BAND 2

typedef struct rf_run {
    uint64_t band;
    uint64_t first, end;    /* rows, counted in the band */
    uint64_t gathered_rows; /* put together at the start of the scratch, before they go out */
} rf_run;

static inline rf_run rf_run_of(const rf_chunked *array, const rf_unit *unit)
{
    uint64_t height = array->spec.chunk[0], band = rf_row(unit->rows, 0) / height;
    uint64_t top = band * height;
    if (unit->tag) {
        uint64_t rows = rf_min(height, array->column.rows - top);
        return (rf_run){band, 0, rows, rows};
    }
    return (rf_run){band, rf_row(unit->rows, 0) - top,
                    rf_row(unit->rows, unit->rows.count - 1) - top + 1,
                    array->split ? unit->rows.count : 0};
}

/* The rows, and then a flag for each. */
static inline uint64_t rf_gathered_bytes(const rf_chunked *array, rf_run run)
{
    return rf_round_up(rf_mul(run.gathered_rows, array->stored_row_bytes + 1), 64);
}

static inline rf_key rf_band_key(const rf_chunked *array, uint64_t band)
{
    return (rf_key){array->id, band, 0};
}

/* Moves `cell` to the next chunk of its band. */
static inline void rf_next_cell(const rf_chunked_spec *spec, uint64_t *cell)
{
    for (uint32_t d = spec->rank - 1; d > 0; d--) {
        if (++cell[d] * spec->chunk[d] < spec->shape[d])
            return;
        cell[d] = 0;
    }
}

rf_status rf_chunked_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err);
rf_status rf_chunked_decode(const rf_decode *work, rf_error *err);
/* For a chunk with no source: fails unless it holds the fill value. */
rf_status rf_chunked_judge_missing(const rf_chunked *array, const uint64_t *cell,
                                   const rf_chunk *chunk, rf_error *err);
rf_status rf_chunked_find_missing(const rf_column *column, uint64_t first, uint64_t end,
                                  uint64_t shift, struct rf_missing_search *search, rf_error *err);
/* Gives the sink rows of a band whose rows lie end to end, as stored. */
rf_status rf_chunked_emit_band(const rf_chunked *array, rf_rows rows, const uint8_t *band,
                               rf_sink *sink, rf_error *err);

/* Longer runs would fall out of the core's cache between reading and writing. */
#define RF_RUN_BYTES RF_KIB(384)
/* The most that a band may hold to be cached. */
#define RF_CACHED_BAND_BYTES RF_MIB(4)

#endif
