#include "layout/opener.h"

#include "column/concat.h"

#include <strings.h>

rf_status rf_opener_set_layout(const rf_opener *o, const char *layout)
{
    o->dataset->info.layout = layout;
    if (rf_description_has_rule(o->described))
        return rf_fail(o->err, RF_ERR_ARGUMENT,
                       "its layout is '%s', which says itself where the episodes are", layout);
    const char *asked = rf_opener_asked_layout(o);
    if (asked && strcasecmp(asked, layout) != 0)
        return rf_fail(o->err, RF_ERR_ARGUMENT, "its layout is '%s', and it cannot be read as '%s'",
                       layout, asked);
    return RF_OK;
}

/* Whether a writer could have stored the one name as the other. */
static bool may_be_stored_as(const char *given, const char *stored)
{
    for (; *given && *stored; given++, stored++)
        if (*given != *stored && !(strchr("./", *given) && strchr("._", *stored)))
            return false;
    return *given == *stored;
}

static bool is_among(const char *const *given, const char *stored)
{
    while (given && *given && !may_be_stored_as(*given, stored))
        given++;
    return given && *given;
}

bool rf_opener_wants(const rf_opener *o, const char *column)
{
    json_t *names = o->described->columns;
    const char *name;
    bool is_named = false;
    for (size_t i = 0; (name = rf_description_name(names, i)); i++)
        is_named |= strcmp(name, column) == 0;
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        is_named |= strcmp(json_string_value(json_object_iter_value(at)), column) == 0;
    if (names || !o->opts->columns)
        return is_named || !names || rf_opener_is_raw(o, column);
    return is_among(o->opts->columns, column) || rf_opener_is_raw(o, column);
}

bool rf_opener_is_raw(const rf_opener *o, const char *column)
{
    return is_among(o->opts->raw_columns, column);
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

static rf_status parse_json(void *out, rf_cursor text, rf_error *err)
{
    return rf_json_parse(text.at, text.left, out, err);
}

rf_status rf_opener_read_json(const rf_opener *o, const char *name, json_t **out)
{
    return rf_opener_read_file(o, name, parse_json, out);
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

void rf_opener_settle_grey(const rf_opener *o, rf_video_info *like)
{
    if (o->described->grey_as_rgb)
        like->grey_bits = 0;
    else if (like->grey_bits)
        rf_dataset_note_former(o->dataset, false, "\"grey_as_rgb\": True");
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
    rf_opener_settle_grey(o, &v.first);
    rf_column *column;
    RF_TRY(rf_opener_join(o, make_video, &v, &column));
    return rf_opener_add(o, name, column);
}

rf_status rf_opener_join(const rf_opener *o, rf_part_fn *make, const void *user, rf_column **out)
{
    return rf_concat_column_make(make, user, o->dataset->info.episodes, out, o->err);
}
