/* Whether a column's images of floats go from 0 to 1, or to 255. That is a fact about the column:
 * a frame by itself may just be dark. */
#include <math.h>

#include "base/number.h"
#include "dataset/dataset.h"

#define SAMPLED_ROWS 8
/* Values with fractions that stay under this are more likely metres, or normalised, than levels. */
#define LEAST_FRACTIONAL_LEVELS 16

typedef struct extent {
    double least, most;
    bool has_fractions;
} extent;

static void widen(extent *e, const rf_array *row)
{
    for (size_t i = 0; i < row->bytes / rf_dtype_size(row->dtype); i++) {
        double value = rf_array_number(row, i);
        if (!isfinite(value))
            continue;
        e->least = fmin(e->least, value);
        e->most = fmax(e->most, value);
        e->has_fractions |= value != floor(value);
    }
}

static bool fits(extent e, rf_pixel_range range)
{
    return rf_range_allows(range, e.least) && rf_range_allows(range, e.most);
}

/* The rows are the column's, and not its episodes', so that every choice of those agrees. A bad row
 * is for whoever asks for it to hear of. */
static rf_status sample(const rf_dataset *dataset, const rf_named_column *named,
                        rf_pixel_range *out, rf_error *err)
{
    const rf_column *column = named->column;
    *out = RF_RANGE_NONE;
    if (!rf_dtype_is_float(column->dtype) ||
        !(column->is_image || rf_column_resembles_images(column)) ||
        rf_column_image_shape(column).channels != 3)
        return RF_OK;
    extent e = {0};
    uint64_t count = rf_min(SAMPLED_ROWS, column->rows);
    for (uint64_t i = 0; i < count; i++) {
        const rf_array *row;
        uint64_t at = i * (column->rows - 1) / rf_max(count - 1, 1);
        rf_status status = rf_dataset_read_listed(dataset, named, &at, 1, &row, err);
        if (rf_is_lasting_fault(status))
            continue;
        RF_TRY(status);
        widen(&e, row);
        rf_array_release(row);
    }
    if (fits(e, RF_RANGE_UNIT))
        *out = RF_RANGE_UNIT;
    else if (fits(e, RF_RANGE_LEVELS) && e.most > (e.has_fractions ? LEAST_FRACTIONAL_LEVELS : 1))
        *out = RF_RANGE_LEVELS;
    return RF_OK;
}

static rf_status inherit(const rf_dataset *view, const rf_named_column *named, rf_pixel_range *out,
                         rf_error *err)
{
    for (size_t i = 0; i < named->origin_count; i++) {
        const rf_column_origin *origin = &view->origins.items[named->first_origin + i];
        const rf_dataset *part = view->parts.items[origin->part];
        rf_pixel_range own;
        RF_TRY(rf_dataset_range(part, origin->named, &own, err));
        if (i && view->is_concat && (own == RF_RANGE_LEVELS) != (*out == RF_RANGE_LEVELS))
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "'%s' seems to go from 0 to 255 in %s, but not in %s: mix them in place "
                           "of a concat, or declare each one's range in its layout",
                           named->info.name,
                           (own == RF_RANGE_LEVELS ? part : view->parts.items[0])->info.path,
                           (own == RF_RANGE_LEVELS ? view->parts.items[0] : part)->info.path);
        *out = !i || own == *out ? own : RF_RANGE_NONE;
    }
    return RF_OK;
}

rf_status rf_dataset_range(const rf_dataset *dataset, const rf_named_column *named,
                           rf_pixel_range *out, rf_error *err)
{
    if ((*out = named->range) != RF_RANGE_UNSETTLED)
        return RF_OK;
    RF_TRY(inherit(dataset, named, out, err));
    /* Colours may be cut from a column that has no range itself, such as one of four channels. */
    bool is_cut = named->origin_count && dataset->origins.items[named->first_origin].width;
    if (!named->origin_count || (is_cut && *out == RF_RANGE_NONE))
        RF_TRY(sample(dataset, named, out, err));
    ((rf_named_column *)named)->range = *out;
    return RF_OK;
}
