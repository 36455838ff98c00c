/* Reads a piece of an episode, and puts it in the form in which it is stored. */
#include <inttypes.h>

#include "codec/video_encode.h"
#include "column/concat.h"
#include "column/image.h"
#include "format/video/video.h"
#include "transaction/encoding.h"
#include "transaction/transaction.h"

#define COPIED_BYTES RF_MIB(1)

rf_status rf_piece_read_rows(rf_piece_work *w, const rf_field *f, const rf_column *column,
                             uint64_t first, uint64_t rows, rf_error *err)
{
    rf_dataset *dataset = w->from.dataset;
    rf_output output = rf_output_of(f->given_name, column, rows, true, false);
    rf_batch_release(w->batch);
    w->batch = NULL;
    if (f->per_episode)
        RF_TRY(rf_dataset_episode_data(dataset, w->from.episode,
                                       (const char *[]){f->given_name, NULL}, &w->batch, err));
    else
        RF_TRY(rf_dataset_read(dataset, &output, 1, dataset->starts[w->from.episode] + first,
                               &w->batch, err));
    w->piece.values = rf_values_of(rf_batch_at(w->batch, 0), rows);
    return RF_OK;
}

/* The values are now those in `bytes`. */
static void use_bytes(rf_piece_work *w)
{
    w->piece.values = (rf_values){.rows = w->rows,
                                  .data = w->bytes.items,
                                  .bytes = w->bytes.count,
                                  .offsets = w->offsets.items};
    rf_batch_release(w->batch);
    w->batch = NULL;
    rf_free(w->pixels.items);
    w->pixels = (rf_byte_vec){0};
}

static rf_status make_floats(rf_piece_work *w, rf_error *err)
{
    const rf_array *array = rf_batch_at(w->batch, 0);
    if (array->dtype == RF_FLOAT32)
        return RF_OK;
    size_t count = array->bytes / rf_dtype_size(array->dtype);
    if (!RF_VEC_APPEND(w->bytes, NULL, count * sizeof(float)))
        return rf_no_memory(err);
    for (size_t i = 0; i < count; i++)
        ((float *)w->bytes.items)[i] = (float)rf_array_number(array, i);
    use_bytes(w);
    return RF_OK;
}

static rf_status make_images(rf_piece_work *w, const rf_field *f, rf_error *err)
{
    const uint64_t *shape = f->given.shape;
    rf_image_format format = strcmp(f->encoding.codec, "png") == 0 ? RF_IMAGE_PNG : RF_IMAGE_JPEG;
    rf_image_info info = {.format = format,
                          .height = (uint32_t)shape[0],
                          .width = (uint32_t)shape[1],
                          .channels = (uint32_t)shape[2],
                          .dtype = RF_UINT8};
    const uint8_t *frame;
    RF_TRY(rf_piece_read_frames(w, f, w->piece.first, w->rows, &frame, err));
    if (!RF_VEC_APPEND(w->offsets, NULL, w->rows + 1))
        return rf_no_memory(err);
    w->offsets.items[0] = 0;
    for (uint64_t i = 0; i < w->rows; i++, frame += rf_product(shape, 3)) {
        rf_piece_count_levels(w, f, frame);
        RF_TRY(rf_image_encode(info, (int)f->encoding.quality, frame, &w->bytes, err));
        w->offsets.items[i + 1] = w->bytes.count;
    }
    use_bytes(w);
    return RF_OK;
}

static void count_rows(const rf_piece_work *w, uint64_t rows)
{
    if (w->progress)
        rf_count(w->progress, rows);
}

static rf_status add_frames(rf_piece_work *w, const rf_field *f, rf_video_encoder *encoder,
                            rf_error *err)
{
    const uint8_t *frame = NULL;
    for (uint64_t row = 0; row < w->rows; row++, frame += rf_product(f->given.shape, 3)) {
        if (*w->stopping)
            return rf_fail(err, RF_ERR_CANCELLED, "stopped");
        if (row % w->window_rows == 0)
            RF_TRY(rf_piece_read_frames(w, f, row, rf_min(w->window_rows, w->rows - row), &frame,
                                        err));
        rf_piece_count_levels(w, f, frame);
        RF_TRY(rf_video_encoder_add(encoder, frame, err));
        count_rows(w, 1);
    }
    use_bytes(w);
    return rf_video_encoder_finish(encoder, err);
}

static rf_status encode_video(rf_piece_work *w, const rf_field *f, rf_error *err)
{
    const uint64_t *shape = f->given.shape;
    rf_video_recipe recipe = {.codec = f->encoding.codec,
                              .height = (uint32_t)shape[0],
                              .width = (uint32_t)shape[1],
                              .channels = (uint32_t)shape[2],
                              .quality = f->encoding.quality,
                              .gop = f->encoding.gop,
                              .threads = w->encoder_threads};
    RF_TRY(rf_field_video_rate(f, w->from.dataset, w->from.episode, &recipe.fps, err));
    rf_video_encoder *encoder;
    rf_status status = rf_video_encoder_open(w->piece.video, &recipe, &encoder, err);
    if (status == RF_OK)
        status = add_frames(w, f, encoder, err);
    rf_video_encoder_free(encoder);
    return status;
}

static rf_status copy_bytes(rf_piece_work *w, rf_index_reader *index, rf_range range, rf_error *err)
{
    rf_out out;
    if (!RF_VEC_APPEND(w->bytes, NULL, rf_min(range.size, COPIED_BYTES)))
        return rf_no_memory(err);
    RF_TRY(rf_out_open(&out, w->piece.video, err));
    rf_status status = RF_OK;
    for (uint64_t at = 0; status == RF_OK && !out.errnum && at < range.size; at += COPIED_BYTES) {
        rf_read read = {.source = range.source,
                        .offset = range.offset + at,
                        .size = rf_min(range.size - at, COPIED_BYTES),
                        .dest = w->bytes.items};
        status = *w->stopping ? rf_fail(err, RF_ERR_CANCELLED, "stopped")
                              : rf_index_read(index, read, err);
        rf_out_write(&out, read.dest, read.size);
    }
    rf_status closed = rf_out_close(&out, status == RF_OK ? err : NULL);
    return status == RF_OK ? closed : status;
}

static rf_status copy_video(rf_piece_work *w, const rf_field *f, rf_error *err)
{
    rf_own_plan own;
    rf_range range;
    RF_TRY(rf_own_plan_begin(&own, err));
    const rf_dataset *source = w->from.dataset;
    const rf_column *part =
        rf_concat_part(rf_field_column(f, source), source->starts[w->from.episode],
                       source->lengths[w->from.episode]);
    rf_status status = rf_video_column_bytes(part, &own.plan, &range, err);
    if (status == RF_OK)
        status = copy_bytes(w, &own.index, range, err);
    rf_own_plan_end(&own);
    count_rows(w, w->rows);
    return status;
}

static rf_status list_encoded_packets(rf_piece_work *w, rf_error *err)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status = rf_packet_run_of_file(w->piece.video, &own.plan, &w->piece.packets, err);
    rf_own_plan_end(&own);
    return status;
}

static rf_status make_video(const rf_transaction *t, rf_piece_work *w, const rf_field *f,
                            rf_error *err)
{
    if (w->is_copied && rf_field_may_be_cut(f, t->settings)) {
        rf_status status = rf_field_find_packets(f, t->settings, &w->from, &w->piece.packets, err);
        w->is_copied = status == RF_OK;
        count_rows(w, w->is_copied ? w->rows : 0);
        if (status != RF_DECLINED)
            return status;
    }
    w->piece.video =
        rf_format("%s/%" PRIu64 "-%zu.mp4", t->stage->work.chars, w->piece.episode, w->piece.field);
    if (!w->piece.video)
        return rf_no_memory(err);
    RF_TRY(w->is_copied ? copy_video(w, f, err) : encode_video(w, f, err));
    return t->ops->takes_packets ? list_encoded_packets(w, err) : RF_OK;
}

static rf_status make_values(const rf_transaction *t, rf_piece_work *w, const rf_field *f,
                             rf_error *err)
{
    const rf_column *column = rf_field_column(f, w->from.dataset);
    if (f->treatment == RF_AS_IMAGES && !w->is_copied)
        return make_images(w, f, err);
    RF_TRY(rf_piece_read_rows(w, f, w->is_copied ? rf_image_column_encoded(column) : column,
                              w->piece.first, w->rows, err));
    if (w->piece.values.nulls && (!t->ops->holds_nulls || f->stored.is_frames))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "%s: '%s' has a null in episode %" PRIu64 ", which %s cannot hold there",
                       w->from.dataset->info.path, f->given_name, w->from.episode,
                       t->settings->opts.format);
    return f->treatment == RF_AS_FLOATS ? make_floats(w, err) : RF_OK;
}

rf_status rf_piece_make(const rf_transaction *t, rf_piece_work *w, rf_error *err)
{
    const rf_field *f = &t->fields->items[w->piece.field];
    if (f->stored.is_frames && t->ops->rebuilds_metadata &&
        !(w->piece.levels = rf_calloc(1, sizeof *w->piece.levels)))
        return rf_no_memory(err);
    RF_TRY(f->treatment == RF_AS_VIDEO ? make_video(t, w, f, err) : make_values(t, w, f, err));
    if (f->treatment != RF_AS_VIDEO)
        count_rows(w, w->rows);
    if (!w->piece.levels || !w->is_copied)
        return RF_OK;
    if (!t->ops->knows_levels(t, &w->piece))
        return rf_piece_sample_levels(w, f, err);
    rf_free(w->piece.levels);
    w->piece.levels = NULL;
    return RF_OK;
}

void rf_piece_free(rf_piece_work *w)
{
    rf_batch_release(w->batch);
    rf_free(w->bytes.items);
    rf_free(w->offsets.items);
    rf_free(w->pixels.items);
    rf_free(w->piece.video);
    rf_free(w->piece.levels);
    rf_packet_run_free(w->piece.packets);
    *w = (rf_piece_work){0};
}
