/* What the options keep of a dataset's episodes and columns. */
#include <inttypes.h>

#include "config/choices.h"
#include "base/number.h"
#include "base/search.h"
#include "dataset/opener.h"

static rf_status mark_split(const rf_opener *o, uint8_t *marks)
{
    json_t *splits = json_object_get(o->dataset->metadata, "splits");
    const json_t *episodes = json_object_get(splits, o->opts->split);
    for (size_t i = 0; i < json_array_size(episodes); i++)
        marks[json_integer_value(json_array_get(episodes, i))] |= 1;
    if (episodes)
        return RF_OK;
    rf_choices choices = {o->opts->split};
    for (void *at = json_object_iter(splits); at; at = json_object_iter_next(splits, at))
        rf_choices_add(&choices, json_object_iter_key(at));
    return rf_choices_refuse(&choices, RF_ERR_KEY, "split", o->err);
}

static rf_status mark_episodes(const rf_opener *o, uint8_t *marks)
{
    const uint64_t *numbers = o->dataset->numbers;
    uint64_t count = o->dataset->info.episodes;
    for (size_t i = 0; i < o->opts->episode_count; i++) {
        uint64_t wanted = o->opts->episodes[i];
        uint64_t e = numbers ? rf_first_above(numbers, count, wanted) - 1 : wanted;
        if (e >= count || (numbers && numbers[e] != wanted))
            return rf_fail(o->err, RF_ERR_RANGE, "no episode %" PRIu64 "; there are %" PRIu64,
                           wanted, count);
        marks[e] |= 2;
    }
    return RF_OK;
}

rf_status rf_opener_choose_episodes(const rf_opener *o, uint8_t **out)
{
    uint64_t count = o->dataset->info.episodes;
    uint8_t *marks = *out = rf_calloc(count, 1);
    if (!marks)
        return rf_no_memory(o->err);
    RF_TRY(o->opts->split ? mark_split(o, marks) : RF_OK);
    RF_TRY(o->opts->episodes ? mark_episodes(o, marks) : RF_OK);
    for (uint64_t e = 0; e < count; e++)
        marks[e] = marks[e] == !!o->opts->split + 2 * !!o->opts->episodes;
    return RF_OK;
}

rf_status rf_opener_keep_episodes(const rf_opener *o, const uint64_t *episodes, uint64_t count)
{
    rf_dataset *dataset = o->dataset;
    uint64_t *numbers = rf_calloc(count, sizeof *numbers);
    if (!numbers)
        return rf_no_memory(o->err);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t e = episodes ? episodes[i] : i;
        numbers[i] = rf_dataset_number_of(dataset, e);
        dataset->starts[i] = dataset->starts[e];
        dataset->lengths[i] = dataset->lengths[e];
        if (dataset->episode_rows)
            dataset->episode_rows[i] = dataset->episode_rows[e];
    }
    rf_free(dataset->numbers);
    dataset->numbers = numbers;
    dataset->info.episodes = count;
    json_t *splits = json_incref(json_object_get(dataset->metadata, "splits"));
    json_object_del(dataset->metadata, "splits");
    rf_status status = rf_dataset_add_splits_of(dataset, 0, splits, episodes, count, o->err);
    json_decref(splits);
    return status;
}

static rf_status keep_marked(const rf_opener *o, const uint8_t *is_kept)
{
    uint64_t count = 0, *episodes = rf_calloc(o->dataset->info.episodes, sizeof *episodes);
    if (!episodes)
        return rf_no_memory(o->err);
    for (uint64_t e = 0; e < o->dataset->info.episodes; e++)
        if (is_kept[e])
            episodes[count++] = e;
    rf_status status = rf_opener_keep_episodes(o, episodes, count);
    rf_free(episodes);
    return status;
}

static rf_status keep_column(const rf_opener *o, rf_named_columns *kept, const char *name,
                             const char *stored)
{
    const rf_named_column *named;
    RF_TRY(rf_dataset_find(o->dataset, stored, &named, o->err));
    return rf_named_columns_add_like(kept, name, named->column, named, o->err);
}

static rf_status rename_columns(const rf_opener *o)
{
    json_t *names = o->own->columns;
    rf_named_columns kept = {0}, *all = &o->dataset->columns;
    rf_status status = RF_OK;
    const char *name;
    for (size_t i = 0; status == RF_OK && (name = rf_layout_name(names, i)); i++)
        status = keep_column(o, &kept, name, name);
    for (void *at = json_object_iter(names); status == RF_OK && at;
         at = json_object_iter_next(names, at))
        status = keep_column(o, &kept, json_object_iter_key(at),
                             json_string_value(json_object_iter_value(at)));
    rf_named_columns_free(all);
    *all = kept;
    o->dataset->warning.message[0] = '\0'; /* nothing that was asked for is missing */
    return status;
}

/* A column that the layout renames may be given by either name. */
static rf_status declare_range(const rf_opener *o, const char *name, rf_pixel_range range)
{
    json_t *names = o->own->columns;
    for (void *at = json_object_iter(names); at && !json_object_get(names, name);
         at = json_object_iter_next(names, at))
        if (strcmp(json_string_value(json_object_iter_value(at)), name) == 0)
            name = json_object_iter_key(at);
    rf_named_column *named = rf_named_columns_find(&o->dataset->columns, name);
    if (!named) /* a format need not make the columns that are not asked for */
        return o->opts->columns
                   ? RF_OK
                   : rf_dataset_find(o->dataset, name, &(const rf_named_column *){NULL}, o->err);
    const rf_column *column = named->column;
    if (column->dtype == RF_UINT8 && range == RF_RANGE_LEVELS)
        return RF_OK;
    if (!rf_dtype_is_float(column->dtype) || !(rf_column_is_image(column) || column->ndim == 2))
        return rf_fail(o->err, RF_ERR_ARGUMENT,
                       "the layout gives '%s' a range, which only images of floats can have", name);
    named->range = range;
    return RF_OK;
}

rf_status rf_opener_apply_choices(const rf_opener *o)
{
    const rf_named_column *named;
    for (const char *const *name = o->opts->raw_columns; name && *name; name++)
        RF_TRY(rf_dataset_find(o->dataset, *name, &named, o->err));
    RF_TRY(o->own->columns ? rename_columns(o) : RF_OK);
    for (void *at = json_object_iter(o->own->range); at;
         at = json_object_iter_next(o->own->range, at))
        RF_TRY(declare_range(o, json_object_iter_key(at),
                             rf_layout_range(json_object_iter_value(at))));
    if (o->own->fps > 0)
        o->dataset->info.fps = o->own->fps;
    if (!o->opts->split && !o->opts->episodes)
        return RF_OK;
    uint8_t *is_kept;
    rf_status status = rf_opener_choose_episodes(o, &is_kept);
    if (status == RF_OK)
        status = keep_marked(o, is_kept);
    rf_free(is_kept);
    return status;
}
