/* D4RL's and OGBench's: a flag on each episode's last row. */
#include "layout/arrays.h"

static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    static const char *const names[] = {"terminals", "timeouts"};
    const rf_stored_array *flags[RF_COUNT_OF(names)];
    size_t count = 0;
    for (size_t i = 0; i < RF_COUNT_OF(names); i++)
        if ((flags[count] = rf_arrays_with_rows(arrays, names[i])))
            count++;
    if (!count)
        return RF_DECLINED;
    RF_TRY(rf_episodes_from_flags(o, flags, count));
    /* D4RL has the policy's weights in the same file. */
    return rf_arrays_add_fitting(o, arrays, (rf_array_fit){.expects_others = true});
}

const rf_layout rf_terminal_flags_layout = {
    .name = "terminal-flags",
    .from_arrays = from_arrays,
    .needs = "an array terminals or timeouts",
};
