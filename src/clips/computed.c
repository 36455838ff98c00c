#include "clips/computed.h"

#include <math.h>

#include "base/number.h"
#include "column/derived.h"
#include "column/spots.h"

typedef struct computed_column {
    rf_column column;
    rf_computation
        how; /* its columns are retained, and its other pointers to the user's are not used */
    rf_geometry geometry;
    int64_t origin_whole;
    double origin_fraction;
} computed_column;

/* Wanted rows that follow each other in one clip's window. */
typedef struct run {
    size_t first, count; /* among the wanted */
    size_t spot, origin; /* its first among the values' spots, and its origin among the others */
    bool goes_on;        /* from step to step: the spot before its first is its origin */
} run;

typedef struct work {
    run *runs;
    size_t run_count;
    rf_spot *spots, *origin_spots;
    rf_spot_reading values, origins;
} work;

static rf_spot spot_at(rf_operand operand, uint64_t episode, rf_offset_place at)
{
    uint64_t start = operand.starts[episode];
    if (operand.is_of_episodes)
        return (rf_spot){.row = start, .rows = start != UINT64_MAX};
    return (rf_spot){.row = start + at.row, .rows = 1, .fraction = at.fraction};
}

static rf_spot value_spot(const computed_column *c, rf_place place, uint64_t i)
{
    const rf_offsets *o = c->how.offsets;
    uint64_t length = place.clips->dataset->lengths[place.episode];
    int64_t zero = rf_offsets_zero(o, place.row, length);
    rf_offset_place at = rf_offsets_place(o, zero, length, i);
    rf_spot spot = spot_at(c->how.values, place.episode, at);
    if (c->how.summed_rows && !c->how.values.is_of_episodes)
        spot.rows = rf_min(c->how.summed_rows, length - at.row);
    return spot;
}

static rf_spot origin_spot(const computed_column *c, rf_place place)
{
    uint64_t length = place.clips->dataset->lengths[place.episode];
    int64_t whole = c->origin_whole;
    double fraction = c->origin_fraction;
    rf_offsets o = {
        .count = 1, .whole = &whole, .fractions = &fraction, .zero = c->how.origin_zero};
    return spot_at(c->how.origin, place.episode,
                   rf_offsets_place(&o, rf_offsets_zero(&o, place.row, length), length, 0));
}

static void list_spots(const computed_column *c, rf_rows rows, work *w)
{
    uint64_t count = c->how.offsets->count;
    for (size_t first = 0, end = 1; first < rows.count; first = end++) {
        uint64_t row = rf_row(rows, first), i = row % count;
        while (end < rows.count && i + end - first < count &&
               rf_row(rows, end) == row + end - first)
            end++;
        rf_place place = rf_anchors_place(c->how.clips, row / count);
        bool goes_on = c->geometry.is_stepwise && i;
        if (goes_on)
            w->spots[w->values.count++] = value_spot(c, place, i - 1);
        w->runs[w->run_count++] =
            (run){first, end - first, w->values.count, w->origins.count, goes_on};
        if (c->geometry.is_relative && !goes_on)
            w->origin_spots[w->origins.count++] = origin_spot(c, place);
        for (size_t n = 0; n < end - first; n++)
            w->spots[w->values.count++] = value_spot(c, place, i + n);
    }
}

/* The place among the wanted rows of the one that needs the spot at fault. */
static size_t find_blamed(const work *w, const rf_spot_reading *reading)
{
    const run *r = w->runs, *last = r + w->run_count - 1;
    if (reading == &w->origins) {
        while (r < last && (r->goes_on || r->origin < reading->blamed))
            r++;
        return r->first;
    }
    while (r < last && r->spot + r->count <= reading->blamed)
        r++;
    return r->first + rf_min(rf_sub(reading->blamed, r->spot), r->count - 1);
}

static rf_status read_spots(work *w, rf_rows rows, rf_plan *plan, rf_scratch *scratch,
                            rf_error *err)
{
    rf_spot_reading *readings[] = {&w->values, &w->origins};
    bool missed = false;
    for (size_t i = 0; i < RF_COUNT_OF(readings) && readings[i]->count; i++) {
        rf_status status = rf_read_spots(plan, readings[i], scratch, err);
        plan->blame = &rows.ids[status < 0 ? find_blamed(w, readings[i]) : 0];
        RF_TRY(rf_note_miss(status, &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

static rf_status deliver(const computed_column *c, const work *w, rf_rows rows, rf_plan *plan,
                         rf_scratch *scratch, rf_error *err)
{
    const rf_geometry *g = &c->geometry;
    uint64_t width = g->delivered.width, longest = rf_min(rows.count, c->how.offsets->count);
    double *results;
    uint8_t *buffer;
    RF_TRY(rf_scratch_take(scratch, plan->index, longest * width * sizeof *results, &results, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, c->column.row_bytes, &buffer, err));
    for (const run *r = w->runs; r < w->runs + w->run_count; r++) {
        rf_row_run own = {.rows = w->values.values + r->spot * g->stored.width,
                          .count = r->count,
                          .origin_form = r->goes_on ? &g->stored : &g->origin};
        if (g->is_relative)
            own.origin = r->goes_on ? own.rows - g->stored.width
                                    : w->origins.values + r->origin * g->origin.width;
        size_t blamed;
        rf_status status = rf_geometry_apply(g, own, results, &blamed, err);
        if (status != RF_OK) {
            plan->blame = &rows.ids[r->first + blamed];
            return status;
        }
        for (size_t i = 0; i < r->count; i++)
            rf_sink_doubles(plan->sink, &c->column, &rows.ids[r->first + i], results + i * width,
                            buffer);
    }
    return RF_OK;
}

static rf_status make_rows(const rf_column *column, rf_rows rows, rf_plan *plan,
                           rf_scratch *scratch, rf_error *err)
{
    const computed_column *c = (const computed_column *)column;
    const rf_geometry *g = &c->geometry;
    work w = {0};
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * sizeof(run), &w.runs, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, 3 * rows.count * sizeof(rf_spot), &w.spots, err));
    w.origin_spots = w.spots + 2 * rows.count;
    w.values = (rf_spot_reading){
        .column = c->how.values.column, .geometry = g, .form = &g->stored, .spots = w.spots};
    w.origins = (rf_spot_reading){
        .column = c->how.origin.column, .geometry = g, .form = &g->origin, .spots = w.origin_spots};
    list_spots(c, rows, &w);
    RF_TRY(read_spots(&w, rows, plan, scratch, err));
    return deliver(c, &w, rows, plan, scratch, err);
}

static uint64_t bytes_for_a_row(const computed_column *c)
{
    const rf_computation *how = &c->how;
    uint64_t rows = rf_max(how->summed_rows, how->offsets->fractions ? 2 : 1);
    uint64_t origin = how->origin.column ? rf_spot_bytes(how->origin.column, 2) : 0;
    return rf_add(rf_spot_bytes(how->values.column, rows),
                  origin / how->offsets->count + sizeof(run) + 2 * sizeof(rf_spot));
}

static rf_status locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    return rf_derive_rows(column, rows, bytes_for_a_row((const computed_column *)column), make_rows,
                          plan, err);
}

static void describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "worked out for each sample");
}

static void destroy(rf_column *column)
{
    computed_column *c = (computed_column *)column;
    rf_column_release(c->how.values.column);
    rf_column_release(c->how.origin.column);
    rf_geometry_free(&c->geometry);
    rf_free(c);
}

static uint64_t elements_of(const rf_column *column)
{
    return column ? rf_product(column->shape, column->ndim) : 0;
}

static rf_status fit(computed_column *c, rf_error *err)
{
    const rf_computation *how = &c->how;
    const rf_column *values = how->values.column, *origin = how->origin.column;
    rf_geometry_sizes sizes = {elements_of(values), elements_of(origin), how->relative_dims,
                               how->relative_dim_count, how->between};
    RF_TRY(rf_spots_check(values, err));
    if (origin)
        RF_TRY(rf_spots_check(origin, err));
    RF_TRY(rf_geometry_init(&c->geometry, how->geometry, sizes, err));
    if (origin && !c->geometry.stored.arms &&
        (!rf_dtype_is_float(values->dtype) || values->ndim > 1 || origin->ndim > 1))
        return rf_fail(err, RF_ERR_ARGUMENT, "a relative window needs vectors of floats");
    uint64_t shape[RF_MAX_RANK] = {rf_mul(how->clips->count, how->offsets->count),
                                   c->geometry.delivered.width};
    if (shape[0] > RF_MAX_ROWS)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "its windows would have over 2^48 rows in all");
    bool keeps_shape = shape[1] == sizes.width;
    for (uint32_t d = 0; keeps_shape && d < values->ndim; d++)
        shape[d + 1] = values->shape[d];
    rf_column_init(&c->column, c->column.ops, rf_spots_dtype(values, how->summed_rows), shape,
                   keeps_shape ? values->ndim + 1 : 2);
    c->column.is_image = false;
    c->column.delivers_inline = true;
    c->column.unit_bytes = rf_mul(
        rf_add(rf_add(values->unit_bytes, origin ? origin->unit_bytes : 0), bytes_for_a_row(c)), 2);
    return RF_OK;
}

rf_status rf_computed_column_create(const rf_computation *how, rf_column **out, uint64_t *digest,
                                    rf_error *err)
{
    static const rf_column_ops ops = {.locate = locate, .describe = describe, .destroy = destroy};
    computed_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(err);
    c->column.ops = &ops;
    c->how = *how;
    c->origin_whole = (int64_t)floor(how->origin_offset);
    c->origin_fraction = how->origin_offset - floor(how->origin_offset);
    rf_column_retain(how->values.column);
    if (how->origin.column)
        rf_column_retain(how->origin.column);
    rf_status status = fit(c, err);
    if (status != RF_OK) {
        destroy(&c->column);
        return status;
    }
    const uint64_t choices[] = {rf_geometry_digest(&c->geometry), how->summed_rows,
                                how->origin_zero, (uint64_t)c->origin_whole,
                                (uint64_t)(c->origin_fraction * 0x1p20)};
    *digest = 0;
    for (size_t i = 0; i < RF_COUNT_OF(choices); i++)
        *digest = choices[i] ? rf_hash_add(*digest + i, choices[i]) : *digest;
    *out = &c->column;
    return RF_OK;
}
