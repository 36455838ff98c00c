/* Episodes by the rule in the user's description. */
#include "layout/arrays.h"

static rf_status add_flags(const rf_opener *o, const rf_stored_arrays *arrays,
                           const char *const *names, bool is_first, rf_flags *flags)
{
    for (; names && *names; names++) {
        if (flags->count == RF_MOST_FLAGS)
            return rf_fail(o->err, RF_ERR_ARGUMENT, "there are over %d flags", RF_MOST_FLAGS);
        flags->items[flags->count].is_first = is_first;
        RF_TRY(rf_arrays_get(arrays, *names, &flags->items[flags->count++].array, o->err));
    }
    return RF_OK;
}

static rf_status by_flags(const rf_opener *o, const rf_stored_arrays *arrays)
{
    rf_flags flags = {0};
    rf_cutting cutting = {0};
    RF_TRY(add_flags(o, arrays, o->described->flags, false, &flags));
    RF_TRY(add_flags(o, arrays, o->described->first_flags, true, &flags));
    rf_status status = rf_cut_by_flags(o, &flags, &cutting);
    if (status == RF_OK)
        status = rf_cutting_set_episodes(o, &cutting);
    rf_cutting_free(&cutting);
    return status;
}

static rf_status by_lengths(const rf_opener *o, const rf_stored_arrays *arrays, rf_array_fit *fit)
{
    const rf_description *rule = o->described;
    RF_TRY(rf_arrays_get(arrays, rule->lengths, &fit->marks[0], o->err));
    if (rule->starts)
        RF_TRY(rf_arrays_get(arrays, rule->starts, &fit->marks[1], o->err));
    fit->may_be_longer = fit->has_fixed_rows = rule->starts;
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
    if (rule->ids) {
        RF_TRY(rf_arrays_get(arrays, rule->ids, &ids, o->err));
        return rf_arrays_add_by_ids(o, arrays, ids);
    }
    if (rule->flags || rule->first_flags) {
        RF_TRY(by_flags(o, arrays));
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
