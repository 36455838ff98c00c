/* Where a column puts what it decodes. The engine's sink writes each row to the places in a batch
 * that want it; an inline read's copies it to a buffer; an image column's decodes it further.
 *
 * A sink is used by one thread at a time, and copies whatever it is given before it returns. */
#ifndef RF_COLUMN_SINK_H
#define RF_COLUMN_SINK_H

#include "base/error.h"
#include "codec/video_frame.h"
#include "transform/pipeline.h"

struct rf_unit;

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

/* A row of numbers, as its decoder left it. */
typedef struct rf_decoded {
    const uint8_t *data;
    const rf_video_frame *frame; /* in place of the data, for a sink that takes those */
    bool is_planar;              /* (3, H, W), which only the engine's sink makes for itself */
    bool is_partial;             /* only the region that the sink gave has been decoded */
    bool is_swapped;             /* it is in the other byte order */
    bool is_shrunk;              /* by the factor that the sink's pipeline allows */
} rf_decoded;

typedef struct rf_sink rf_sink;

/* A wanted row is known by the address of its id among the rows that were located. */
typedef struct rf_sink_ops {
    void (*row)(rf_sink *sink, const uint64_t *id, rf_decoded row);
    /* One element of a row of values. Optional for a sink that only gets numbers. */
    rf_status (*value)(rf_sink *sink, const uint64_t *id, size_t element, rf_value value,
                       rf_error *err);
    /* Optional: what will be looked at of this image. The rest may be left undecoded. */
    rf_region (*region)(rf_sink *sink, const uint64_t *id);

    /* Optional, as a pair: for rows that nobody asked for, which a unit decodes on its way. They
     * are numbered as in the unit's own column. A column asks first, and if the answer is yes it
     * finishes the row, whole, and offers it. It may ask while it locates too, to plan a longer
     * pass. */
    bool (*would_take)(rf_sink *sink, const struct rf_unit *unit, uint64_t row);
    void (*offer)(rf_sink *sink, const struct rf_unit *unit, uint64_t row, rf_decoded decoded);
    bool takes_video_frames;
} rf_sink_ops;

struct rf_sink {
    const rf_sink_ops *ops;
    const rf_pipeline *pipeline; /* that the rows at hand are to go through, or NULL */
};

/* A row in native byte order and at its full size. */
static inline void rf_sink_row(rf_sink *sink, const uint64_t *id, const uint8_t *row)
{
    sink->ops->row(sink, id, (rf_decoded){.data = row});
}

static inline rf_status rf_sink_value(rf_sink *sink, const uint64_t *id, size_t element,
                                      rf_value value, rf_error *err)
{
    return sink->ops->value(sink, id, element, value, err);
}

static inline rf_region rf_sink_region(rf_sink *sink, const uint64_t *id)
{
    return sink->ops->region ? sink->ops->region(sink, id) : RF_WHOLE_IMAGE;
}

static inline bool rf_sink_would_take(rf_sink *sink, const struct rf_unit *unit, uint64_t row)
{
    return sink->ops->would_take && sink->ops->would_take(sink, unit, row);
}

/* The scratch that a sink needs for a pipeline: the pipeline's own, the result of its fixed steps,
 * and an aligned copy of the input. */
static inline uint64_t rf_pipeline_sink_bytes(const rf_pipeline *p)
{
    return p->scratch_bytes + p->most_bytes +
           (rf_dtype_size(p->in.dtype) > 1 ? rf_form_bytes(p->in) : 0);
}

#endif
