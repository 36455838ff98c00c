/* Takes each decoded row once, and writes it to every place that wants it, in the output's form. */
#ifndef RF_COLUMN_SINK_H
#define RF_COLUMN_SINK_H

#include "base/arena.h"
#include "base/error.h"
#include "column/row_cache.h"
#include "transform/kernels.h"

/* One string, run of bytes or list of numbers, until a batch's values are put end to end. */
typedef struct rf_value {
    const uint8_t *data; /* NULL for a null, and only then */
    uint64_t size;
} rf_value;

#define RF_NULL_VALUE ((rf_value){NULL, 0})

/* A value that is not null, even if it is empty. */
static inline rf_value rf_value_of(const uint8_t *data, uint64_t size)
{
    return (rf_value){size ? data : (const uint8_t *)"", size};
}

/* A place that wants a row of transformed images. */
typedef struct rf_use {
    uint8_t *memory;
    uint64_t seed, number; /* the sample's, and the row's in that */
} rf_use;

typedef struct rf_sink {
    const uint64_t *ids;
    /* Row ids[i] goes to dests[first_dest[i]] up to dests[first_dest[i + 1]]. */
    const size_t *first_dest;
    uint8_t *const *dests;
    uint8_t *end_to_end; /* or else only to here, plus i rows */
    size_t row_bytes;
    size_t width;          /* bytes of an element */
    rf_planar3_fn *planar; /* if set, rows of three channels are split into planes */
    rf_arena *values;      /* holds copies of values */
    /* If set, gets the values instead: for a column that decodes another's. */
    rf_status (*take_value)(void *user, const uint64_t *id, rf_value value, rf_error *err);
    void (*take_row)(void *user, const uint64_t *id, const uint8_t *row); /* the same, of bytes */
    void *user;

    bool has_uses; /* the dests point to an rf_use each */
    bool streams;
    bool is_shrunk;              /* the row at hand, by the pipeline's factor */
    const rf_pipeline *pipeline; /* of the row at hand, or NULL */
    uint8_t *room;               /* of rf_sink_room_bytes */
    rf_row_cache *cache;         /* if set, gets the rows too, as those of `column` */
    const void *column;

    /* The first row that was not written, for a value outside its pipeline's range. */
    const uint64_t *refused;
    double refused_value;
    rf_pixel_range refused_range;
} rf_sink;

uint64_t rf_sink_room_bytes(const rf_pipeline *pipeline);

/* After rows have been given to it: fails if it has refused one, whose id `blame` then gets. */
rf_status rf_sink_check(const rf_sink *sink, uint64_t *blame, rf_error *err);

/* What will be looked at of this image. */
rf_region rf_sink_region(const rf_sink *sink, const uint64_t *id);

/* How many places want this row. */
static inline size_t rf_sink_uses(const rf_sink *sink, const uint64_t *id)
{
    return sink->first_dest[id - sink->ids + 1] - sink->first_dest[id - sink->ids];
}

/* A row of numbers in native byte order. */
void rf_sink_row(rf_sink *sink, const uint64_t *id, const uint8_t *row);
/* A row of numbers in the other byte order. */
void rf_sink_swapped_row(rf_sink *sink, const uint64_t *id, const uint8_t *row);
void rf_sink_kept_row(rf_sink *sink, const uint64_t *id, const rf_kept_row *kept);
/* One element of a row of values, which is copied. */
rf_status rf_sink_value(rf_sink *sink, const uint64_t *id, size_t element, rf_value value,
                        rf_error *err);

#endif
