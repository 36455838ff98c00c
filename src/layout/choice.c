/* What the options keep of a dataset's episodes and columns. */
#include <inttypes.h>

#include "base/search.h"
#include "config/choices.h"
#include "layout/opener.h"

static rf_status mark_split(const rf_opener *o, uint8_t *marks)
{
    json_t *splits = json_object_get(o->dataset->metadata, "splits");
    const json_t *episodes = json_object_get(splits, o->opts->split);
    for (size_t i = 0; i < json_array_size(episodes); i++)
        marks[json_integer_value(json_array_get(episodes, i))] |= 1;
    if (episodes)
        return RF_OK;
    rf_choices choices = {.given = o->opts->split};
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
    if (o->opts->split)
        RF_TRY(mark_split(o, marks));
    if (o->opts->episodes)
        RF_TRY(mark_episodes(o, marks));
    for (uint64_t e = 0; e < count; e++)
        marks[e] = marks[e] == !!o->opts->split + 2 * !!o->opts->episodes;
    return RF_OK;
}

static rf_status keep_marked(const rf_opener *o, const uint8_t *is_chosen)
{
    uint64_t count = 0, *episodes = rf_calloc(o->dataset->info.episodes, sizeof *episodes);
    if (!episodes)
        return rf_no_memory(o->err);
    for (uint64_t e = 0; e < o->dataset->info.episodes; e++)
        if (is_chosen[e])
            episodes[count++] = e;
    rf_status status = rf_dataset_keep_episodes(o->dataset, episodes, count, o->err);
    rf_free(episodes);
    return status;
}

static rf_status choose_column(const rf_opener *o, rf_named_columns *chosen, const char *name,
                               const char *stored)
{
    const rf_named_column *named;
    RF_TRY(rf_dataset_find(o->dataset, stored, &named, o->err));
    RF_TRY(rf_named_columns_add_like(chosen, name, named->column, named, o->err));
    chosen->items[chosen->count - 1].is_alias = false;
    return RF_OK;
}

static rf_status rename_columns(const rf_opener *o)
{
    json_t *names = o->described->columns;
    rf_named_columns chosen = {0}, *all = &o->dataset->columns;
    rf_status status = RF_OK;
    const char *name;
    for (size_t i = 0; status == RF_OK && (name = rf_description_name(names, i)); i++)
        status = choose_column(o, &chosen, name, name);
    for (void *at = json_object_iter(names); status == RF_OK && at;
         at = json_object_iter_next(names, at))
        status = choose_column(o, &chosen, json_object_iter_key(at),
                               json_string_value(json_object_iter_value(at)));
    for (size_t i = 0; status == RF_OK && i < all->count; i++) {
        const char *own = all->items[i].info.name;
        if (all->items[i].is_always_kept && !rf_named_columns_find(&chosen, own))
            status = choose_column(o, &chosen, own, own);
    }
    rf_named_columns_free(all);
    *all = chosen;
    o->dataset->warning.message[0] = '\0'; /* nothing that was asked for is missing */
    return status;
}

rf_status rf_opener_apply_choices(const rf_opener *o)
{
    const rf_named_column *named;
    for (const char *const *name = o->opts->raw_columns; name && *name; name++)
        RF_TRY(rf_dataset_find(o->dataset, *name, &named, o->err));
    if (o->described->columns)
        RF_TRY(rename_columns(o));
    rf_opener_note_former_columns(o);
    RF_TRY(rf_opener_apply_declarations(o));
    if (o->described->fps > 0)
        o->dataset->info.fps = o->described->fps;
    if (!o->opts->split && !o->opts->episodes)
        return RF_OK;
    uint8_t *is_chosen;
    rf_status status = rf_opener_choose_episodes(o, &is_chosen);
    if (status == RF_OK)
        status = keep_marked(o, is_chosen);
    rf_free(is_chosen);
    return status;
}
