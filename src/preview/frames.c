#include <math.h>

#include <reelfeed/augment.h>

#include "preview/sheet.h"

#define ACROSS 8
#define GAP 2

/* To (frames, H, W, C) of float32. */
static rf_status shrink(const rf_array *array, uint32_t rank, uint32_t size, const rf_array **out,
                        rf_error *err)
{
    const uint64_t *image = array->shape + array->ndim - rank;
    uint64_t shape[] = {rf_product(array->shape, array->ndim - rank), image[0], image[1],
                        rank == 3 ? image[2] : 1};
    const uint64_t *sides = shape + (shape[3] == 1 || shape[3] == 3 ? 1 : 2);
    double scale = fmin((double)size / fmax((double)sides[0], (double)sides[1]), 1);
    rf_text steps = {0};
    rf_text_add(&steps, "[cast: {dtype: float32}, resize: {size: [%.0f, %.0f]}, channels_last]",
                fmax((double)sides[0] * scale, 1), fmax((double)sides[1] * scale, 1));
    rf_augmenter *augmenter;
    RF_TRY(rf_augmenter_create(steps.chars, NULL, &augmenter, err));
    rf_input input = {.data = array->data, .dtype = array->dtype, .ndim = 4, .shape = shape};
    rf_status status = rf_augmenter_apply(augmenter, &input, NULL, out, err);
    rf_augmenter_free(augmenter);
    return status;
}

static void draw(const rf_panel *panel, const rf_array *small, bool is_levels)
{
    const float *values = small->data;
    size_t count = small->bytes / sizeof *values, channels = small->shape[3];
    size_t height = small->shape[1], across = small->shape[2];
    float low = is_levels ? 0 : INFINITY, high = is_levels ? 255 : -INFINITY;
    for (size_t i = 0; !is_levels && i < count; i++) {
        low = isfinite(values[i]) ? fminf(low, values[i]) : low;
        high = isfinite(values[i]) ? fmaxf(high, values[i]) : high;
    }
    for (size_t pixel = 0; pixel < count / channels; pixel++) {
        size_t frame = pixel / across / height;
        size_t y = frame / ACROSS * (height + GAP) + pixel / across % height;
        size_t x = frame % ACROSS * (across + GAP) + pixel % across;
        for (size_t c = 0; c < 3; c++) {
            float level = (values[pixel * channels + c % channels] - low) / (high - low) * 255;
            panel->pixels[(y * panel->width + x) * 3 + c] =
                (uint8_t)rintf(fminf(fmaxf(level, 0), 255));
        }
    }
}

rf_status rf_sheet_add_frames(rf_sheet *sheet, const rf_array *array, uint32_t rank, uint32_t size,
                              rf_error *err)
{
    const rf_array *small;
    RF_TRY(shrink(array, rank, size, &small, err));
    size_t frames = small->shape[0];
    rf_panel *panel;
    rf_status status =
        rf_sheet_add(sheet, rf_min(frames, ACROSS) * (small->shape[2] + GAP) - GAP,
                     (frames + ACROSS - 1) / ACROSS * (small->shape[1] + GAP) - GAP, &panel, err);
    if (status == RF_OK) {
        draw(panel, small, array->dtype == RF_UINT8);
        rf_text_add(&panel->caption, "%s", array->name);
    }
    rf_array_release(small);
    return status;
}
