/* The rows of one key in a sample. */
#ifndef RF_CLIPS_WINDOW_H
#define RF_CLIPS_WINDOW_H

#include <reelfeed/clips.h>

#include "column/derived.h"
#include "dataset/dataset.h"

typedef enum rf_time_axis {
    RF_AXIS_NONE,
    RF_AXIS_ROWS,
    RF_AXIS_STEPS, /* the rows are cut into steps, and each step's are flattened */
} rf_time_axis;

/* Where a window's rows lie. */
typedef struct rf_offsets {
    uint64_t count;
    int64_t *whole, least; /* NULL: 0, stride, 2 * stride... */
    double *fractions;     /* to add to those; NULL if there are none */
    uint64_t stride;
    rf_zero zero;
    rf_pad pad;
    bool slides;
} rf_offsets;

/* A column that a window may take its rows from. */
typedef struct rf_window_input {
    const rf_named_column *stored; /* the dataset's */
    const uint64_t *starts;        /* of the episodes, in that column or in its cached copy */
    bool is_of_episodes;           /* it has one row for each */
    uint64_t base;                 /* of its rows in the window's column */
    double chance_end;             /* the chance that it or an earlier one is drawn */
} rf_window_input;

typedef struct rf_window {
    char *name;
    rf_column *column;
    rf_window_input *inputs; /* none in a mix */
    size_t input_count;
    rf_offsets offsets;
    uint64_t steps;
    rf_time_axis axis;
    bool is_goal;
    bool is_computed; /* its column has rows of its own for each clip: see clips/computed.h */
    double dropout;
    uint64_t salt;   /* of the draw among its inputs */
    uint64_t filled; /* of its column's last axis, what is no padding; 0: all */
    uint64_t digest; /* of its choices that are not the defaults, or 0 */
} rf_window;

static inline uint64_t rf_window_width(const rf_window *w)
{
    return w->filled ? w->filled : rf_column_width(w->column);
}

/* A place in an episode. */
typedef struct rf_offset_place {
    uint64_t row;
    double fraction;
    bool is_pad;
} rf_offset_place;

/* The row from which the offsets count. */
static inline int64_t rf_offsets_zero(const rf_offsets *o, uint64_t anchor, uint64_t length)
{
    int64_t row = o->zero == RF_ZERO_AT_ANCHOR ? (int64_t)anchor
                  : o->zero == RF_ZERO_AT_END  ? (int64_t)length - 1
                                               : 0;
    return o->slides && row + o->least < 0 ? -o->least : row;
}

/* Where an offset that leaves the episode is taken instead. */
rf_offset_place rf_offsets_pad(const rf_offsets *offsets, int64_t zero, uint64_t length,
                               bool is_before);

static inline rf_offset_place rf_offsets_place(const rf_offsets *o, int64_t zero, uint64_t length,
                                               uint64_t i)
{
    int64_t row = zero + (o->whole ? o->whole[i] : (int64_t)(i * o->stride));
    double fraction = o->fractions ? o->fractions[i] : 0;
    if (row < 0 || row + (fraction > 0) >= (int64_t)length)
        return rf_offsets_pad(o, zero, length, row < 0);
    return (rf_offset_place){(uint64_t)row, fraction, false};
}

/* The most rows by which they reach past their zero. */
int64_t rf_offsets_most(const rf_offsets *offsets);
uint64_t rf_offsets_digest(const rf_offsets *offsets, uint64_t digest);

/* From the user's distances. With RF_BETWEEN_DEFAULT each must be a whole number of rows. */
rf_status rf_offsets_init(rf_offsets *offsets, const rf_key_offsets *given,
                          const rf_window_opts *more, double fps, rf_error *err);
void rf_offsets_free(rf_offsets *offsets);

#endif
