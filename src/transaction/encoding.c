#include "transaction/encoding.h"

#include "codec/image_encode.h"
#include "codec/video_encode.h"
#include "column/concat.h"
#include "column/image.h"
#include "format/video/packets.h"

/* A look at frames that are stored. What it cannot tell stays 0. */
typedef struct survey {
    const rf_dataset *dataset;
    const rf_column *column;
    uint64_t episode;
    bool wants_quality;
    const rf_video_file *file;
    rf_plan *plan;
    rf_encoding found;
} survey;

static const rf_video_file *video_of(const rf_column *column, const rf_dataset *dataset,
                                     uint64_t episode)
{
    return rf_video_column_file(
        rf_concat_part(column, dataset->starts[episode], dataset->lengths[episode]));
}

static rf_status survey_video(void *user, size_t step, rf_error *err)
{
    survey *s = user;
    const rf_video_file *file = s->file;
    rf_video_info info;
    double crf = -1;
    RF_TRY(rf_video_describe(file, s->plan, &info, err));
    if (s->wants_quality)
        RF_TRY(rf_video_find_crf(file, s->plan, &crf, err));
    s->found = (rf_encoding){rf_video_codec_name(info.params.codec),
                             crf >= 0 ? rf_video_quality_of(crf) : 0, (uint32_t)info.longest_gop,
                             info.fps};
    return RF_OK;
}

static rf_status survey_images(survey *s, const rf_column *files, rf_error *err)
{
    const rf_array *first;
    RF_TRY(rf_dataset_read_rows(s->dataset, "frames", files, s->dataset->starts[s->episode], 1,
                                &first, err));
    rf_bytes file = {first->data, first->bytes};
    bool is_png = rf_image_format_of(file) == RF_IMAGE_PNG;
    s->found.codec = is_png ? "png" : "jpeg";
    rf_status status = !is_png && s->wants_quality && file.size
                           ? rf_jpeg_quality_of(file, &s->found.quality, err)
                           : RF_OK;
    rf_array_release(first);
    return status;
}

/* From the first episode with rows, from `episode` on. */
static rf_status run_survey(survey *s, rf_error *err)
{
    while (s->episode < s->dataset->info.episodes && !s->dataset->lengths[s->episode])
        s->episode++;
    if (s->episode == s->dataset->info.episodes)
        return RF_OK;
    if (rf_image_column_encoded(s->column))
        return survey_images(s, rf_image_column_encoded(s->column), err);
    if (!s->column->decoder_bytes)
        return RF_OK;
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    s->plan = &own.plan;
    s->file = video_of(s->column, s->dataset, s->episode);
    rf_status status = s->file ? RF_OK
                               : rf_video_behind(s->column, s->dataset->starts[s->episode], s->plan,
                                                 &s->file, err);
    if (status == RF_OK)
        status = rf_index_run(&own.index, survey_video, s, 1, err);
    rf_own_plan_end(&own);
    return status == RF_DECLINED ? RF_OK : status;
}

static uint32_t stored_number(const json_t *encoding, const char *name, uint64_t most)
{
    uint64_t number = rf_json_count(json_object_get(encoding, name));
    return number <= most ? (uint32_t)number : 0;
}

/* What its writer noted is exact. The frames tell less: a short video hides its GOP. */
static rf_status find_existing(const rf_field *f, const rf_write_settings *settings,
                               const rf_dataset *existing, rf_encoding *out, rf_error *err)
{
    const json_t *stored = json_object_get(json_object_get(existing->stored, "encodings"), f->name);
    uint32_t quality = stored_number(stored, "quality", 100);
    uint32_t gop = stored_number(stored, "gop", 1 << 24);
    survey s = {.dataset = existing, .column = f->existing, .wants_quality = !quality};
    RF_TRY(run_survey(&s, err));
    *out = s.found;
    out->codec = out->codec ? rf_writable_codec(settings, out->codec) : NULL;
    out->quality = quality ? quality : out->quality;
    if (gop || (out->gop && out->gop == existing->lengths[s.episode]))
        out->gop = gop ? gop : (uint32_t)rf_max(out->gop, settings->opts.gop);
    out->fps = existing->info.fps > 0 ? existing->info.fps : out->fps;
    return RF_OK;
}

static uint32_t first_set(uint32_t asked, uint32_t found, uint32_t usual)
{
    return asked ? asked : found ? found : usual;
}

/* So that the episodes which cannot be copied are like those that can. */
static const char *codec_of_source(const rf_field *f, const rf_write_settings *settings,
                                   const rf_episode_ref *from)
{
    survey s = {.dataset = from->dataset,
                .column = rf_field_column(f, from->dataset),
                .episode = from->episode};
    bool is_found = rf_field_may_be_cut(f, settings) && !s.column->transform_scratch_bytes &&
                    run_survey(&s, NULL) == RF_OK && s.found.codec;
    return is_found && !rf_is_image_codec(s.found.codec)
               ? rf_writable_codec(settings, s.found.codec)
               : NULL;
}

/* Where a format holds both, a field may be of the other kind than the options are for. */
static void keep_to_kind(rf_field *f, const rf_write_settings *settings, rf_encoding found)
{
    bool is_video = f->treatment == RF_AS_VIDEO;
    if (!f->stored.is_frames || is_video != rf_is_image_codec(f->encoding.codec))
        return;
    f->encoding.codec = found.codec ? found.codec : is_video ? "h264" : "png";
    f->encoding.quality = found.quality ? found.quality : settings->opts.quality;
}

rf_status rf_fields_choose_encodings(rf_fields *fields, const rf_write_settings *settings,
                                     const rf_dataset *existing, const rf_episode_ref *first,
                                     rf_error *err)
{
    const rf_encoding *asked = &settings->asked;
    for (size_t k = 0; k < fields->count; k++) {
        rf_field *f = &fields->items[k];
        rf_encoding found = {0};
        if (f->stored.is_frames && f->existing)
            RF_TRY(find_existing(f, settings, existing, &found, err));
        else if (first)
            found.codec = codec_of_source(f, settings, first);
        /* Of images, only JPEG has a quality. */
        bool is_asked =
            asked->codec || (asked->quality && settings->target->frames != RF_FRAMES_AS_VIDEOS);
        f->encoding =
            (rf_encoding){is_asked || !found.codec ? settings->opts.codec : found.codec,
                          first_set(asked->quality, found.quality, settings->opts.quality),
                          first_set(asked->gop, found.gop, settings->opts.gop),
                          asked->fps > 0 ? asked->fps : found.fps};
        keep_to_kind(f, settings, found);
    }
    return RF_OK;
}

static bool holds_mp4_files(const rf_column *column, const rf_dataset *source)
{
    for (uint64_t e = 0; e < source->info.episodes; e++) {
        const rf_video_file *file = video_of(column, source, e);
        if (!file || (file->source && !rf_path_has_suffix(file->source->path, ".mp4")))
            return false;
    }
    return true;
}

/* A failure to look is met again, and told, when the frames are decoded. */
static bool is_encoded_alike(const rf_field *field, const rf_dataset *source)
{
    survey s = {.dataset = source, .column = rf_field_column(field, source)};
    return run_survey(&s, NULL) == RF_OK && s.found.codec &&
           strcmp(s.found.codec, field->encoding.codec) == 0 &&
           (s.found.fps == 0 || field->encoding.fps == 0 || s.found.fps == field->encoding.fps);
}

static bool asks_for_encoding(const rf_write_settings *settings)
{
    return settings->asked.codec || settings->asked.quality || settings->asked.gop;
}

bool rf_field_may_be_cut(const rf_field *field, const rf_write_settings *settings)
{
    return field->treatment == RF_AS_VIDEO && settings->target->ops->takes_packets &&
           !asks_for_encoding(settings);
}

rf_status rf_field_find_packets(const rf_field *field, const rf_write_settings *settings,
                                const rf_episode_ref *from, rf_packet_run **out, rf_error *err)
{
    const rf_dataset *source = from->dataset;
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status =
        rf_packet_run_find(rf_field_column(field, source), source->starts[from->episode],
                           source->lengths[from->episode], &own.plan, out, err);
    rf_own_plan_end(&own);
    if (status != RF_OK || !field->existing || settings->copies_frames ||
        strcmp(rf_video_codec_name((*out)->params.codec), field->encoding.codec) == 0)
        return status;
    rf_packet_run_free(*out);
    *out = NULL;
    return RF_DECLINED;
}

/* An episode that cannot be read may not be among those that are written. */
static bool can_all_be_cut(const rf_field *field, const rf_write_settings *settings,
                           const rf_dataset *source)
{
    for (uint64_t e = 0; e < source->info.episodes; e++) {
        rf_packet_run *run = NULL;
        rf_episode_ref from = {(rf_dataset *)source, e};
        if (source->lengths[e] &&
            rf_field_find_packets(field, settings, &from, &run, NULL) == RF_DECLINED)
            return false;
        rf_packet_run_free(run);
    }
    return true;
}

bool rf_field_is_copied(const rf_field *field, const rf_write_settings *settings,
                        const rf_dataset *source)
{
    const rf_column *column = rf_field_column(field, source);
    if (asks_for_encoding(settings))
        return false;
    if (rf_field_may_be_cut(field, settings))
        return can_all_be_cut(field, settings, source);
    bool fits = field->treatment == RF_AS_VIDEO
                    ? holds_mp4_files(column, source)
                    : field->treatment == RF_AS_IMAGES && rf_image_column_encoded(column);
    return fits && (!field->existing || settings->copies_frames || is_encoded_alike(field, source));
}

rf_status rf_field_video_rate(const rf_field *field, const rf_dataset *source, uint64_t episode,
                              double *out, rf_error *err)
{
    survey s = {.dataset = source, .column = rf_field_column(field, source), .episode = episode};
    s.found.fps = field->encoding.fps > 0 ? field->encoding.fps : source->info.fps;
    if (s.found.fps == 0 && video_of(s.column, source, episode))
        RF_TRY(run_survey(&s, err));
    bool is_usable = s.found.fps >= 1.0 / RF_MOST_VIDEO_FPS && s.found.fps <= RF_MOST_VIDEO_FPS;
    *out = is_usable ? s.found.fps : RF_USUAL_VIDEO_FPS;
    return RF_OK;
}
