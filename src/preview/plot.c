#include <math.h>

#include "base/number.h"
#include "preview/sheet.h"

#define HEIGHT 96
#define LEAST_WIDTH 480
#define BACKGROUND 32

static const uint8_t colours[][3] = {{86, 180, 233},  {230, 159, 0},  {0, 200, 140},
                                     {240, 228, 66},  {213, 94, 0},   {204, 121, 167},
                                     {120, 120, 255}, {230, 230, 230}};

typedef struct point {
    double x, y;
} point;

static void draw_line(const rf_panel *panel, point from, point to, const uint8_t *colour)
{
    size_t steps = (size_t)fmax(fabs(to.x - from.x), fabs(to.y - from.y)) + 1;
    for (size_t i = 0; i <= steps; i++) {
        double share = (double)i / (double)steps;
        size_t x = (size_t)lround(from.x + (to.x - from.x) * share),
               y = (size_t)lround(from.y + (to.y - from.y) * share);
        memcpy(panel->pixels + (y * panel->width + x) * 3, colour, 3);
    }
}

rf_status rf_sheet_add_plot(rf_sheet *sheet, const rf_array *array, size_t width, size_t run,
                            rf_error *err)
{
    size_t count = rf_product(array->shape, array->ndim), rows = count / width;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        double value = rf_number_at(array->dtype, array->data, i);
        low = isfinite(value) ? fmin(low, value) : low;
        high = isfinite(value) ? fmax(high, value) : high;
    }
    rf_panel *panel;
    RF_TRY(rf_sheet_add(sheet, rf_max(rf_sheet_width(sheet), LEAST_WIDTH), HEIGHT, &panel, err));
    rf_text_add(&panel->caption, "%s: %.4g to %.4g", array->name, low, high);
    memset(panel->pixels, BACKGROUND, panel->width * HEIGHT * 3);
    double half_span = high / 2 - low / 2; /* the whole might overflow */
    for (size_t line = 0; line < width; line++) {
        point last = {0, NAN};
        for (size_t row = 0; row < rows; row++) {
            double value = rf_number_at(array->dtype, array->data, row * width + line);
            double share = half_span > 0 ? (high / 2 - value / 2) / half_span : 0.5;
            point own = {(double)(row * (panel->width - 1)) / (double)rf_max(rows - 1, 1),
                         isfinite(value) ? share * (HEIGHT - 1) : NAN};
            if (!isnan(own.y))
                draw_line(panel, isnan(last.y) || row % run == 0 ? own : last, own,
                          colours[line % RF_COUNT_OF(colours)]);
            last = own;
        }
    }
    return RF_OK;
}
