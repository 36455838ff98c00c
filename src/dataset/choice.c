/* What the options keep of a dataset's episodes and columns. */
#include <inttypes.h>

#include "base/choices.h"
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

static rf_status renumber_splits(const rf_opener *o, const uint8_t *is_kept, const uint64_t *places)
{
    json_t *splits = json_object_get(o->dataset->metadata, "splits");
    for (void *at = json_object_iter(splits); at; at = json_object_iter_next(splits, at)) {
        const json_t *before = json_object_iter_value(at);
        json_t *after = json_array();
        bool ok = after;
        for (size_t i = 0; i < json_array_size(before); i++) {
            json_int_t e = json_integer_value(json_array_get(before, i));
            ok &= !is_kept[e] ||
                  json_array_append_new(after, json_integer((json_int_t)places[e])) == 0;
        }
        if (json_object_iter_set_new(splits, at, after) != 0 || !ok)
            return rf_no_memory(o->err);
    }
    return RF_OK;
}

static rf_status keep_episodes(const rf_opener *o, const uint8_t *is_kept)
{
    rf_dataset *dataset = o->dataset;
    uint64_t kept = 0, *places = rf_calloc(dataset->info.episodes, sizeof *places);
    if (!places)
        return rf_no_memory(o->err);
    for (uint64_t e = 0; e < dataset->info.episodes; kept += is_kept[e++]) {
        places[e] = kept;
        dataset->starts[kept] = dataset->starts[e];
        dataset->lengths[kept] = dataset->lengths[e];
        if (dataset->episode_rows)
            dataset->episode_rows[kept] = dataset->episode_rows[e];
    }
    dataset->info.episodes = kept;
    rf_status status = renumber_splits(o, is_kept, places);
    rf_free(places);
    return status;
}

static rf_status keep_column(const rf_opener *o, rf_named_columns *kept, const char *name,
                             const char *stored)
{
    const rf_named_column *named;
    RF_TRY(rf_dataset_find(o->dataset, stored, &named, o->err));
    return rf_named_columns_add(kept, name, named->column, o->err);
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

rf_status rf_opener_apply_choices(const rf_opener *o)
{
    const rf_named_column *named;
    for (const char *const *name = o->opts->raw_columns; name && *name; name++)
        RF_TRY(rf_dataset_find(o->dataset, *name, &named, o->err));
    RF_TRY(o->own->columns ? rename_columns(o) : RF_OK);
    if (o->own->fps > 0)
        o->dataset->info.fps = o->own->fps;
    if (!o->opts->split && !o->opts->episodes)
        return RF_OK;
    uint8_t *is_kept;
    rf_status status = rf_opener_choose_episodes(o, &is_kept);
    if (status == RF_OK)
        status = keep_episodes(o, is_kept);
    rf_free(is_kept);
    return status;
}
