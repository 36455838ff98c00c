/* A window's offsets: from what the user gives to places in an episode. */
#include <math.h>

#include "base/hash.h"
#include "clips/window.h"

/* In seconds, as LeRobot's; and in rows, for the rounding of a sum. */
#define SECONDS_TOLERANCE 1e-4
#define ROWS_TOLERANCE 1e-6

rf_offset_place rf_offsets_pad(const rf_offsets *o, int64_t zero, uint64_t length, bool is_before)
{
    rf_offset_place best = {.row = is_before ? 0 : length - 1, .is_pad = true};
    double nearest = INFINITY;
    for (uint64_t i = 0; o->pad == RF_PAD_REPEAT && i < o->count; i++) {
        double fraction = o->fractions ? o->fractions[i] : 0;
        double place = (double)(zero + o->whole[i]) + fraction, last = (double)(length - 1);
        if (place < 0 || place > last || (is_before ? place : last - place) >= nearest)
            continue;
        nearest = is_before ? place : last - place;
        best = (rf_offset_place){(uint64_t)(zero + o->whole[i]), fraction, true};
    }
    return best;
}

int64_t rf_offsets_most(const rf_offsets *o)
{
    int64_t most = o->least;
    for (uint64_t i = 0; i < o->count; i++) {
        int64_t own = o->whole[i] + (o->fractions && o->fractions[i] > 0);
        most = own > most ? own : most;
    }
    return most;
}

uint64_t rf_offsets_digest(const rf_offsets *o, uint64_t digest)
{
    if (o->pad || o->slides)
        digest = rf_hash_add(digest, 2 * o->pad + o->slides);
    if (o->zero)
        digest = rf_hash_add(rf_hash_text(digest, "zero"), o->zero);
    for (uint64_t i = 0; o->fractions && i < o->count; i++)
        digest = rf_hash_add(digest, (uint64_t)(o->fractions[i] * 0x1p20));
    return digest;
}

static rf_status refuse_fraction(const rf_key_offsets *given, size_t i, double rows, double fps,
                                 rf_error *err)
{
    if (given->seconds)
        rf_error_set(err, RF_ERR_ARGUMENT, "%g s is no whole number of rows at %g fps",
                     given->seconds[i], fps);
    else
        rf_error_set(err, RF_ERR_ARGUMENT, "%g is no whole number of rows", rows);
    rf_error_append(err, ", and its window has no interpolation");
    return RF_ERR_ARGUMENT;
}

static rf_status read_offset(rf_offsets *o, const rf_key_offsets *given, const rf_window_opts *more,
                             double fps, size_t i, rf_error *err)
{
    /* Further than any episode is long, and near enough that adding a row cannot overflow. */
    const double far = (double)RF_MAX_ROWS + 1;
    double rows = given->seconds ? given->seconds[i] * fps
                  : more->rows   ? more->rows[i]
                                 : (double)given->offsets[i];
    double tolerance = given->seconds && !more->between ? SECONDS_TOLERANCE * fps : ROWS_TOLERANCE;
    rows = fabs(rows - nearbyint(rows)) <= tolerance ? nearbyint(rows) : rows;
    if (!isfinite(rows) ||
        (rows != floor(rows) && (!more->between || more->between == RF_BETWEEN_SUM)))
        return refuse_fraction(given, i, rows, fps, err);
    rows = fmax(fmin(more->between == RF_BETWEEN_NEAREST ? ceil(rows - 0.5) : rows, far), -far);
    o->whole[i] = (int64_t)floor(rows);
    o->least = !i || o->whole[i] < o->least ? o->whole[i] : o->least;
    if (rows == floor(rows) || more->between == RF_BETWEEN_LATEST)
        return RF_OK;
    if (!o->fractions && !(o->fractions = rf_calloc(o->count, sizeof *o->fractions)))
        return rf_no_memory(err);
    o->fractions[i] = rows - floor(rows);
    return RF_OK;
}

rf_status rf_offsets_init(rf_offsets *o, const rf_key_offsets *given, const rf_window_opts *more,
                          double fps, rf_error *err)
{
    *o = (rf_offsets){
        .count = given->count, .zero = more->zero, .pad = given->pad, .slides = given->slides};
    if (!given->count)
        return rf_fail(err, RF_ERR_ARGUMENT, "the offsets are empty");
    if (given->slides && given->pad == RF_PAD_DROP)
        return rf_fail(err, RF_ERR_ARGUMENT, "a window cannot both slide and drop");
    if (given->seconds && !(fps > 0))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the dataset does not say its fps, or has several: give it in the layout, "
                       "resample the dataset, or give offsets in rows");
    if (!(o->whole = rf_calloc(given->count, sizeof *o->whole)))
        return rf_no_memory(err);
    for (size_t i = 0; i < given->count; i++)
        RF_TRY(read_offset(o, given, more, fps, i, err));
    return RF_OK;
}

void rf_offsets_free(rf_offsets *offsets)
{
    rf_free(offsets->whole);
    rf_free(offsets->fractions);
}
