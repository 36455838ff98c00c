#include "layout/opener.h"

#include "column/concat.h"

#include <strings.h>

/* Rows to look through for one that is not null. */
#define SNIFFED_ROWS 16

rf_status rf_opener_set_layout(const rf_opener *o, const char *layout)
{
    o->dataset->info.layout = layout;
    if (rf_description_has_rule(o->described))
        return rf_fail(o->err, RF_ERR_ARGUMENT,
                       "its layout is '%s', which says itself where the episodes are", layout);
    if (o->opts->layout && strcasecmp(o->opts->layout, layout) != 0)
        return rf_fail(o->err, RF_ERR_ARGUMENT, "its layout is '%s', and it cannot be read as '%s'",
                       layout, o->opts->layout);
    return RF_OK;
}

bool rf_opener_is_raw(const rf_opener *o, const char *column)
{
    return rf_has_name(o->opts->raw_columns, rf_count_names(o->opts->raw_columns), column);
}

void rf_opener_note_listing(const rf_opener *o)
{
    const char *mirror = rf_source_partial_mirror(o->dataset->source);
    if (mirror)
        rf_dataset_note(
            o->dataset,
            "its files are those in %s, which has no listing to show that they are all; "
            "download it again to get one",
            mirror);
}

typedef struct step {
    rf_plan *plan;
    const void *in;
    void *out;
} step;

static rf_status probe(void *user, size_t i, rf_error *err)
{
    const step *s = user;
    return rf_index_probe(s->plan->index, s->in, err);
}

rf_status rf_opener_probe(const rf_opener *o, const rf_source *source)
{
    return rf_index_run(o->plan->index, probe, &(step){.plan = o->plan, .in = source}, 1, o->err);
}

rf_status rf_opener_add(const rf_opener *o, const char *name, rf_column *column)
{
    rf_status status = rf_dataset_add_column(o->dataset, name, column, o->err);
    rf_column_release(column);
    return status;
}

rf_status rf_opener_skip_unsupported(const rf_opener *o, const char *name, rf_status status)
{
    if (status != RF_ERR_UNSUPPORTED)
        return status;
    return rf_dataset_skip(o->dataset, name, RF_SKIP_UNSUPPORTED, o->err->message, o->err);
}

/* A blob may be a whole video, which its first bytes are enough to rule out. */
static rf_status peek(void *user, size_t i, rf_error *err)
{
    const step *s = user;
    const rf_column *bytes = s->in;
    rf_range range;
    rf_cursor head;
    rf_status status = bytes->ops->place(bytes, 0, s->plan, &range, err);
    if (status != RF_OK)
        return status == RF_ERR_UNSUPPORTED ? RF_OK : status;
    RF_TRY(rf_index_get(s->plan->index, range.source, range.offset, rf_min(range.size, 8), &head,
                        err));
    *(bool *)s->out = rf_image_format_of((rf_bytes){head.at, head.left}) != RF_IMAGE_NONE;
    return RF_OK;
}

/* Leaves the format RF_IMAGE_NONE if the column holds no images. */
static rf_status sniff(const rf_opener *o, const char *name, const rf_column *bytes,
                       rf_image_info *info)
{
    bool may_be_image = rf_column_may_hold_images(bytes) && !rf_opener_is_raw(o, name);
    if (may_be_image && bytes->rows && bytes->ops->place)
        RF_TRY(
            rf_index_run(o->plan->index, peek, &(step){o->plan, bytes, &may_be_image}, 1, o->err));
    for (uint64_t row = o->sample_row;
         may_be_image && row < rf_min(bytes->rows, o->sample_row + SNIFFED_ROWS); row++) {
        const rf_array *value;
        RF_TRY(rf_dataset_read_rows(o->dataset, name, bytes, row, 1, &value, o->err));
        rf_bytes file = {value->data, value->bytes};
        rf_status status = RF_OK;
        may_be_image = value->nulls;
        if (rf_image_format_of(file) != RF_IMAGE_NONE)
            status = rf_image_describe(o->plan->codecs, file, info, o->err);
        rf_array_release(value);
        if (status == RF_ERR_CORRUPT || status == RF_ERR_UNSUPPORTED) {
            rf_error_append(o->err, "; name it in raw_columns to get its bytes");
            return RF_ERR_UNSUPPORTED;
        }
        RF_TRY(status);
    }
    return RF_OK;
}

rf_status rf_opener_add_bytes(const rf_opener *o, const char *name, rf_column *bytes,
                              bool keep_grey)
{
    rf_image_info info = {.format = RF_IMAGE_NONE};
    rf_status status = sniff(o, name, bytes, &info);
    if (status == RF_OK && info.format == RF_IMAGE_NONE)
        return rf_opener_add(o, name, bytes);
    info.channels = keep_grey || info.bits > 8 ? info.channels : 3;
    info.is_bgr = rf_description_is_bgr(o->described, name, false);
    rf_column *images = NULL;
    if (status == RF_OK)
        status = rf_image_column_create(bytes, info, keep_grey, &images, o->err);
    rf_column_release(bytes);
    return status == RF_OK ? rf_opener_add(o, name, images)
                           : rf_opener_skip_unsupported(o, name, status);
}

rf_status rf_opener_find_images(const rf_opener *o, const char *name, const rf_column *column,
                                bool is_bgr, rf_image_info *info)
{
    rf_status status = sniff(o, name, column, info);
    info->is_bgr = rf_description_is_bgr(o->described, name, is_bgr);
    if (status != RF_OK) /* what is wrong with the row is for whoever reads it to hear */
        info->format = RF_IMAGE_NONE;
    return status == RF_ERR_CORRUPT || status == RF_ERR_TRUNCATED || status == RF_ERR_UNSUPPORTED
               ? RF_OK
               : status;
}

rf_status rf_opener_decode(rf_column *column, rf_image_info info, rf_column **out, rf_error *err)
{
    if (info.format != RF_IMAGE_NONE)
        return rf_image_column_create(column, info, false, out, err);
    *out = rf_column_retain(column);
    return RF_OK;
}

rf_status rf_opener_add_array(const rf_opener *o, const char *name, rf_column *column, bool is_bgr)
{
    rf_image_info info = {.format = RF_IMAGE_NONE};
    RF_TRY(rf_opener_find_images(o, name, column, is_bgr, &info));
    RF_TRY(rf_opener_decode(column, info, &column, o->err));
    return rf_opener_add(o, name, column);
}

typedef struct reading {
    rf_index_reader *index;
    const rf_source *source;
    rf_parse_fn *parse;
    void *user;
} reading;

static rf_status read_whole(void *user, size_t i, rf_error *err)
{
    const reading *r = user;
    rf_cursor bytes;
    RF_TRY(rf_index_probe(r->index, r->source, err));
    RF_TRY(rf_index_get(r->index, r->source, 0, r->source->size, &bytes, err));
    return r->parse(r->user, bytes, err);
}

rf_status rf_opener_read_file(const rf_opener *o, const char *name, rf_parse_fn *parse, void *user)
{
    const rf_source *root = o->dataset->source;
    rf_source *source = rf_source_create(root, "%s/%s", root->path, name);
    if (!source)
        return rf_no_memory(o->err);
    rf_status status = rf_index_run(o->plan->index, read_whole,
                                    &(reading){o->plan->index, source, parse, user}, 1, o->err);
    if (status != RF_OK)
        rf_error_name_file(o->err, source->path);
    rf_source_release(source);
    return status == RF_ERR_NOT_FOUND ? RF_ABSENT : status;
}

typedef struct videos {
    const rf_video_file *files;
    const uint64_t *lengths;
    rf_video_info first;
} videos;

static rf_status describe_video(void *user, size_t i, rf_error *err)
{
    const step *s = user;
    return rf_video_describe(s->in, s->plan, s->out, err);
}

rf_status rf_opener_describe_video(const rf_opener *o, const rf_video_file *file,
                                   rf_video_info *out)
{
    return rf_index_run(o->plan->index, describe_video, &(step){o->plan, file, out}, 1, o->err);
}

static rf_status make_video(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const videos *v = user;
    return rf_video_column_create(&v->files[e], v->lengths[e], &v->first, NULL, out, err);
}

rf_status rf_opener_add_videos(const rf_opener *o, const char *name, const rf_video_file *files)
{
    videos v = {.files = files, .lengths = o->dataset->lengths};
    uint64_t first = 0;
    while (first + 1 < o->dataset->info.episodes && !v.lengths[first])
        first++;
    RF_TRY(rf_opener_describe_video(o, &files[first], &v.first));
    rf_column *column;
    RF_TRY(rf_opener_join(o, make_video, &v, &column));
    return rf_opener_add(o, name, column);
}

rf_status rf_opener_join(const rf_opener *o, rf_part_fn *make, const void *user, rf_column **out)
{
    return rf_concat_column_make(make, user, o->dataset->info.episodes, out, o->err);
}
