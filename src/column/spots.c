#include "column/spots.h"

#include <stdlib.h>

#include "base/number.h"
#include "column/inline_read.h"

/* The distinct rows that the spots need, and their numbers. */
typedef struct needed {
    uint64_t *rows;
    size_t count;
    double *values;
} needed;

static uint64_t rows_of(rf_spot spot)
{
    return spot.fraction > 0 ? 2 : spot.rows;
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Spots mostly ascend, and a row that comes again is then among the last. */
static void list_rows(const rf_spot_reading *r, needed *n)
{
    bool ascends = true;
    for (const rf_spot *spot = r->spots; spot < r->spots + r->count; spot++) {
        for (uint64_t row = spot->row; row < spot->row + rows_of(*spot); row++) {
            uint64_t back = n->count ? n->rows[n->count - 1] - row : UINT64_MAX;
            if (back < n->count && n->rows[n->count - 1 - back] == row)
                continue;
            ascends &= !n->count || row > n->rows[n->count - 1];
            n->rows[n->count++] = row;
        }
    }
    if (ascends)
        return;
    qsort(n->rows, n->count, sizeof *n->rows, by_value);
    size_t listed = n->count;
    n->count = 1;
    for (size_t i = 1; i < listed; i++)
        if (n->rows[i] != n->rows[n->count - 1])
            n->rows[n->count++] = n->rows[i];
}

static rf_status read_needed(rf_plan *plan, rf_spot_reading *r, needed *n, rf_scratch *scratch,
                             rf_error *err)
{
    const rf_column *column = r->column;
    uint64_t most = 0;
    uint8_t *stored;
    for (size_t i = 0; i < r->count; i++)
        most += rows_of(r->spots[i]);
    RF_TRY(rf_scratch_take(scratch, plan->index, most * sizeof *n->rows, &n->rows, err));
    list_rows(r, n);
    size_t elements = n->count * r->form->width;
    RF_TRY(rf_scratch_take(scratch, plan->index, n->count * column->row_bytes, &stored, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, elements * sizeof(double), &n->values, err));
    rf_status status =
        n->count ? rf_read_inline(plan, column, (rf_rows){.ids = n->rows, .count = n->count},
                                  stored, err)
                 : RF_OK;
    while (status < 0 && r->blamed + 1 < r->count &&
           *plan->blame - r->spots[r->blamed].row >= rows_of(r->spots[r->blamed]))
        r->blamed++;
    RF_TRY(status);
    for (size_t i = 0; i < elements; i++)
        n->values[i] = column->dtype == RF_FLOAT32 ? ((const float *)stored)[i]
                                                   : rf_number_at(column->dtype, stored, i);
    return RF_OK;
}

rf_status rf_read_spots(rf_plan *plan, rf_spot_reading *r, rf_scratch *scratch, rf_error *err)
{
    size_t width = r->form->width, place = 0;
    needed n = {0};
    r->blamed = 0;
    RF_TRY(
        rf_scratch_take(scratch, plan->index, r->count * width * sizeof(double), &r->values, err));
    RF_TRY(read_needed(plan, r, &n, scratch, err));
    for (size_t i = 0; i < r->count; i++) {
        rf_spot spot = r->spots[r->blamed = i];
        double *out = r->values + i * width;
        if (!spot.rows) {
            memset(out, 0, width * sizeof *out);
            continue;
        }
        bool is_next = place + 1 < n.count && n.rows[place + 1] == spot.row;
        place = is_next ? place + 1 : rf_first_above(n.rows, n.count, spot.row) - 1;
        const double *in = n.values + place * width;
        if (spot.fraction > 0) {
            RF_TRY(
                rf_geometry_blend(r->geometry, r->form, in, in + width, spot.fraction, out, err));
            continue;
        }
        memcpy(out, in, width * sizeof *out);
        for (uint64_t row = 1; row < spot.rows; row++)
            for (size_t e = 0; e < width; e++)
                out[e] += in[row * width + e];
    }
    return RF_OK;
}

uint64_t rf_spot_bytes(const rf_column *column, uint64_t rows)
{
    uint64_t doubles = rf_product(column->shape, column->ndim) * sizeof(double);
    return rf_add(rf_mul(rows, column->row_bytes + doubles + sizeof(uint64_t)),
                  doubles + sizeof(rf_spot));
}

rf_status rf_spots_check(const rf_column *column, rf_error *err)
{
    if (column->is_variable || rf_column_has_frames(column) || !column->row_bytes)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "only numbers that are no images can be blended, summed or taken for poses");
    return RF_OK;
}

rf_dtype rf_spots_dtype(const rf_column *column, bool are_sums)
{
    if (rf_dtype_is_float(column->dtype))
        return column->dtype;
    return are_sums ? RF_INT64 : rf_dtype_for_both(column->dtype, RF_FLOAT32);
}

void rf_sink_doubles(rf_sink *sink, const rf_column *column, const uint64_t *id,
                     const double *values, uint8_t *buffer)
{
    size_t count = rf_product(column->shape, column->ndim);
    for (size_t i = 0; column->dtype == RF_FLOAT32 && i < count; i++)
        ((float *)buffer)[i] = (float)values[i];
    for (size_t i = 0; column->dtype != RF_FLOAT32 && i < count; i++)
        rf_set_number(column->dtype, buffer, i, values[i]);
    rf_sink_row(sink, id, buffer);
}
