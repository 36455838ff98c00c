/* Episodes by the rule in the user's description. */
#include "layout/arrays.h"

#define MOST_FLAGS 8

static rf_status by_flags(const rf_opener *o, const rf_stored_arrays *arrays,
                          const char *const *names)
{
    const rf_stored_array *flags[MOST_FLAGS];
    size_t count = rf_count_names(names);
    if (count > MOST_FLAGS)
        return rf_fail(o->err, RF_ERR_ARGUMENT, "there are over %d flags", MOST_FLAGS);
    for (size_t i = 0; i < count; i++)
        RF_TRY(rf_arrays_get(arrays, names[i], &flags[i], o->err));
    return rf_episodes_from_flags(o, flags, count);
}

static rf_status by_lengths(const rf_opener *o, const rf_stored_arrays *arrays, rf_array_fit *fit)
{
    const rf_description *rule = o->described;
    RF_TRY(rf_arrays_get(arrays, rule->lengths, &fit->marks[0], o->err));
    if (rule->starts)
        RF_TRY(rf_arrays_get(arrays, rule->starts, &fit->marks[1], o->err));
    fit->may_be_longer = rule->starts; /* or else it may have a row more for each episode */
    RF_TRY(rf_episodes_from_lengths(o, fit->marks[0], fit->marks[1]));
    if (rule->starts && o->dataset->source->is_unfinished)
        rf_arrays_drop_unfinished(o->dataset, arrays);
    return RF_OK;
}

static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_description *rule = o->described;
    const rf_stored_array *ids;
    rf_array_fit fit = {0};
    if (rule->groups) {
        rf_status status = rf_episodes_from_groups(o, arrays);
        if (status == RF_DECLINED)
            return rf_fail(o->err, RF_ERR_FORMAT, "no group matches '%s'", rule->groups);
        return status;
    }
    if (rule->flags) {
        RF_TRY(by_flags(o, arrays, rule->flags));
    } else if (rule->ids) {
        RF_TRY(rf_arrays_get(arrays, rule->ids, &ids, o->err));
        RF_TRY(rf_episodes_from_ids(o, ids));
    } else if (rule->ends) {
        RF_TRY(rf_arrays_get(arrays, rule->ends, &fit.marks[0], o->err));
        RF_TRY(rf_episodes_from_ends(o, fit.marks[0]));
    } else {
        RF_TRY(by_lengths(o, arrays, &fit));
    }
    return rf_arrays_add_fitting(o, arrays, fit);
}

const rf_layout rf_described_layout = {
    .name = "own",
    .from_arrays = from_arrays,
};
