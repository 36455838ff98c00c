/* The pixels of a piece's frames: for an encoder, and for statistics. */
#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "transaction/transaction.h"

/* Of an episode whose frames are copied, so many are decoded for its statistics. */
#define SAMPLED_FRAMES 32
/* Along the longer side of a large frame, about so many pixels are counted, as LeRobot does. */
#define COUNTED_SIDE 150

/* An episode that is being recorded may be too dark to show that it goes up to 255. */
static rf_status find_range(const rf_piece_work *w, const rf_field *f, rf_pixel_range *out,
                            rf_error *err)
{
    const rf_dataset *source = w->from.dataset;
    RF_TRY(
        rf_dataset_range(source, rf_named_columns_find(&source->columns, f->given_name), out, err));
    if (*out == RF_RANGE_NONE || (source->is_in_memory && f->range == RF_RANGE_LEVELS))
        *out = f->range;
    return RF_OK;
}

static rf_status make_levels(rf_piece_work *w, const rf_field *f, rf_error *err)
{
    rf_values values = w->piece.values;
    size_t count = values.bytes / rf_dtype_size(f->given.dtype);
    rf_pixel_range range;
    double outside;
    RF_TRY(find_range(w, f, &range, err));
    if (!rf_range_holds(range, f->given.dtype, values.data, count, &outside))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "%s: the images of '%s' seemed to go from 0 to %d, but episode %" PRIu64
                       " has %g",
                       w->from.dataset->info.path, f->given_name, range == RF_RANGE_UNIT ? 1 : 255,
                       w->from.episode, outside);
    w->pixels.count = 0;
    if (!RF_VEC_APPEND(w->pixels, NULL, count))
        return rf_no_memory(err);
    double scale = range == RF_RANGE_UNIT ? 255 : 1;
    for (size_t i = 0; i < count; i++) {
        double level = rf_number_at(f->given.dtype, values.data, i) * scale + 0.5;
        w->pixels.items[i] = level >= 255 ? 255 : level > 0 ? (uint8_t)level : 0;
    }
    return RF_OK;
}

rf_status rf_piece_read_frames(rf_piece_work *w, const rf_field *f, uint64_t first, uint64_t rows,
                               const uint8_t **out, rf_error *err)
{
    RF_TRY(rf_piece_read_rows(w, f, rf_field_column(f, w->from.dataset), first, rows, err));
    if (f->given.dtype != RF_UINT8)
        RF_TRY(make_levels(w, f, err));
    *out = f->given.dtype == RF_UINT8 ? w->piece.values.data : w->pixels.items;
    return RF_OK;
}

void rf_piece_count_levels(rf_piece_work *w, const rf_field *f, const uint8_t *frame)
{
    uint64_t height = f->given.shape[0], width = f->given.shape[1], channels = f->given.shape[2];
    uint64_t step = rf_max(rf_max(height, width) / COUNTED_SIDE, 1);
    for (uint64_t y = 0; w->piece.levels && y < height; y += step)
        for (uint64_t x = 0; x < width; x += step)
            for (uint64_t c = 0; c < 3; c++)
                w->piece.levels->by_channel[c][frame[(y * width + x) * channels + c % channels]]++;
}

rf_status rf_piece_sample_levels(rf_piece_work *w, const rf_field *f, rf_error *err)
{
    const rf_dataset *source = w->from.dataset;
    const rf_named_column *named = rf_named_columns_find(&source->columns, f->given_name);
    uint64_t length = source->lengths[w->from.episode], count = rf_min(length, SAMPLED_FRAMES);
    uint64_t rows[SAMPLED_FRAMES], taken = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t row = (2 * i + 1) * length / (2 * count);
        if (row - w->piece.first < w->rows)
            rows[taken++] = source->starts[w->from.episode] + row;
    }
    for (uint64_t done = 0; done < taken; done += w->window_rows) {
        const rf_array *frames;
        uint64_t now = rf_min(w->window_rows, taken - done);
        RF_TRY(rf_dataset_read_listed(source, named, rows + done, now, &frames, err));
        for (uint64_t i = 0; i < now; i++)
            rf_piece_count_levels(w, f, (const uint8_t *)frames->data + i * f->given.row_bytes);
        rf_array_release(frames);
    }
    return RF_OK;
}
