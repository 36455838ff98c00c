/* The stored statistics. Version 2.1 has them by episode, and they are merged by their counts. */
#include <math.h>

#include "layout/lerobot/lerobot.h"

static double number_of(const json_t *value)
{
    return json_is_boolean(value)  ? json_is_true(value)
           : json_is_number(value) ? json_number_value(value)
                                   : NAN;
}

typedef struct merging {
    const char *name;
    double weight; /* of the new episode */
} merging;

static double merge_number(merging m, double all, double own, double shift)
{
    if (strcmp(m.name, "min") == 0 || strcmp(m.name, "max") == 0)
        return (m.name[1] == 'i' ? fmin : fmax)(all, own);
    if (strcmp(m.name, "count") == 0)
        return all + own;
    if (strcmp(m.name, "std") == 0)
        return sqrt((1 - m.weight) * (all * all + m.weight * shift * shift) + m.weight * own * own);
    return all + m.weight * (own - all);
}

/* The means have the same shape. */
static void merge_lists(merging m, json_t *all, const json_t *own, const json_t *all_mean,
                        const json_t *own_mean)
{
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *item = json_array_get(all, i);
        const json_t *before = json_array_get(all_mean, i), *added = json_array_get(own_mean, i);
        if (json_is_array(item)) {
            merge_lists(m, item, json_array_get(own, i), before, added);
            continue;
        }
        double value = merge_number(m, number_of(item), number_of(json_array_get(own, i)),
                                    number_of(added) - number_of(before));
        json_array_set_new(all, i, isfinite(value) ? json_real(value) : json_null());
    }
}

static void merge_feature(json_t *all, const json_t *own)
{
    double before = number_of(json_array_get(json_object_get(all, "count"), 0));
    double added = number_of(json_array_get(json_object_get(own, "count"), 0));
    json_t *all_mean = json_object_get(all, "mean"), *own_mean = json_object_get(own, "mean");
    merging m = {"mean", added / (before + added)};
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at))
        if (json_object_iter_value(at) != all_mean) /* which the deviation needs as it was */
            merge_lists((merging){json_object_iter_key(at), m.weight}, json_object_iter_value(at),
                        json_object_get(own, json_object_iter_key(at)), all_mean, own_mean);
    merge_lists(m, all_mean, own_mean, NULL, NULL);
}

static rf_status take_episode(void *all, json_t *line, rf_error *err)
{
    json_t *stats = json_object_get(line, "stats");
    for (void *at = json_object_iter(stats); at; at = json_object_iter_next(stats, at)) {
        json_t *before = json_object_get(all, json_object_iter_key(at));
        if (before)
            merge_feature(before, json_object_iter_value(at));
        else if (json_object_set(all, json_object_iter_key(at), json_object_iter_value(at)) != 0)
            return rf_no_memory(err);
    }
    return RF_OK;
}

rf_status rf_lerobot_read_stats(rf_dataset *dataset, json_t **out, rf_error *err)
{
    rf_own_plan own;
    rf_error failure;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_opener o = {.dataset = dataset, .plan = &own.plan, .err = &failure};
    const char *version =
        rf_json_text(json_object_get(dataset->metadata, "info"), "codebase_version");
    *out = json_object();
    rf_status status =
        strcmp(version, "v2.1") == 0
            ? rf_lerobot_read_lines(&o, "meta/episodes_stats.jsonl", take_episode, *out)
            : RF_ABSENT;
    if (status != RF_OK) {
        json_decref(*out);
        *out = NULL;
    }
    if (status == RF_ABSENT)
        status = rf_opener_read_json(&o, "meta/stats.json", out);
    rf_own_plan_end(&own);
    if (status == RF_OK)
        status = rf_lerobot_add_alias_stats(dataset, *out, &failure);
    return status < 0 ? rf_error_copy(err, &failure) : RF_OK;
}
