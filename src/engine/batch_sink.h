/* The engine's sink. It takes each decoded row once, and writes it to every place that wants it, in
 * the output's form. */
#ifndef RF_ENGINE_BATCH_SINK_H
#define RF_ENGINE_BATCH_SINK_H

#include "base/arena.h"
#include "column/column.h"
#include "engine/caching.h"
#include "transform/kernels.h"

/* A place that wants a row of transformed images. */
typedef struct rf_use {
    uint8_t *memory;
    uint64_t seed, number; /* the sample's, and the row's in that */
} rf_use;

typedef union rf_dest {
    uint8_t *memory;
    const rf_use *use; /* if the sink has uses */
} rf_dest;

typedef struct rf_batch_sink {
    rf_sink sink;
    const uint64_t *ids;
    /* Row ids[i] goes to dests[first_dest[i]] up to dests[first_dest[i + 1]]. */
    const size_t *first_dest;
    const rf_dest *dests;
    bool has_uses;
    size_t row_bytes;
    size_t width;          /* bytes of an element */
    rf_planar3_fn *planar; /* if set, rows of three channels are split into planes */
    rf_image_shape split;  /* unless it has no channels, any other images that are */
    bool streams;          /* its writes go past the processor's caches */
    uint64_t rgb_bytes;    /* the column's */

    /* Each planner and task has a copy of the above, and these to itself. */
    rf_caching caching;
    rf_codecs *codecs;
    uint8_t *rgb_scratch;       /* of rf_video_rgb_bytes */
    rf_arena *values;           /* holds copies of values */
    uint8_t *transform_scratch; /* of rf_pipeline_sink_bytes */
    /* The first row that could not be written, and where it says why. */
    const uint64_t *refused;
    rf_error *refusal;
    uint64_t delivered; /* with assertions: the rf_rows_checksum of what it has been given */
} rf_batch_sink;

/* The second takes offers. */
extern const rf_sink_ops rf_batch_sink_ops, rf_caching_sink_ops;

/* The size of a row as its column decodes it, for the pipeline at hand. */
uint64_t rf_batch_sink_input_bytes(const rf_batch_sink *sink);
/* Delivers a row from a cache, through the pipeline at hand. */
void rf_batch_sink_cached_row(rf_batch_sink *sink, const uint64_t *id, const rf_row_header *header);

/* After rows have been given to it: fails if it has refused one, whose id `blame` then gets. */
rf_status rf_batch_sink_check(rf_batch_sink *sink, uint64_t *blame, rf_error *err);

/* How many places want this row. */
static inline size_t rf_batch_sink_uses(const rf_batch_sink *sink, const uint64_t *id)
{
    return sink->first_dest[id - sink->ids + 1] - sink->first_dest[id - sink->ids];
}

/* A sum over the rows that does not depend on their order, and shows one missing or repeated. */
uint64_t rf_rows_checksum(const uint64_t *ids, size_t count);

#endif
