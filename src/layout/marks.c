/* Flat arrays whose episodes are marked in each row under a usual name: by an id, or by flags as in
 * D4RL and OGBench. */
#include "layout/arrays.h"

#define IDS_LAYOUT "episode-ids"
#define FLAGS_LAYOUT "terminal-flags"

static const char *const id_names[] = {"episode_index", "episode_idx",  "episode_id",
                                       "episode_ids",   "ep_idx",       "traj_id",
                                       "traj_idx",      "trajectory_id"};
static const char *const step_names[] = {"step_idx", "step_index", "frame_index", "frame_idx",
                                         "step_id",  "frame_id",   "step",        "timestep"};
/* D4RL's come first. They are flags whatever the other arrays are like. */
#define D4RL_FLAGS 2
static const char *const last_flag_names[] = {
    "terminals",  "timeouts",  "dones",           "done",          "terminations", "truncations",
    "terminated", "truncated", "terminal",        "timeout",       "is_last",      "is_terminal",
    "next.done",  "next/done", "next/terminated", "next/truncated"};
static const char *const first_flag_names[] = {"episode_starts", "episode_start", "is_first"};

/* NULL unless it has a value for each step. */
static const rf_stored_array *find_mark(const rf_stored_arrays *arrays, const char *name,
                                        bool may_be_text)
{
    const rf_stored_array *mark = rf_arrays_with_rows(arrays, name), *actions;
    if (!mark || !mark->column ||
        !(rf_column_is_one_number(mark->column) ||
          (may_be_text && mark->column->dtype == RF_STRING && !mark->column->ndim)))
        return NULL;
    uint64_t rows = (actions = rf_arrays_actions(arrays)) && actions->rows == mark->rows
                        ? actions->rows
                        : rf_arrays_step_rows(arrays);
    return mark->rows == rows || (rows == UINT64_MAX && mark->rows > 1) ? mark : NULL;
}

static const rf_stored_array *find_ids(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_stored_array *ids = rf_arrays_with_rows(arrays, o->described->ids);
    for (size_t i = 0; !ids && i < RF_COUNT_OF(id_names); i++)
        ids = find_mark(arrays, id_names[i], true);
    return ids;
}

rf_status rf_arrays_find_steps(const rf_opener *o, const rf_stored_arrays *arrays,
                               const rf_stored_array *ids, const rf_stored_array **out)
{
    *out = NULL;
    if (o->described->steps)
        return *o->described->steps ? rf_arrays_get(arrays, o->described->steps, out, o->err)
                                    : RF_OK;
    for (size_t i = 0; !*out && i < RF_COUNT_OF(step_names); i++) {
        const rf_stored_array *steps = rf_arrays_with_rows(arrays, step_names[i]);
        if (steps && steps != ids && steps->column && rf_column_is_one_number(steps->column) &&
            steps->rows == ids->rows)
            *out = steps;
    }
    return RF_OK;
}

static void add_flag(rf_flags *flags, const rf_stored_array *array, bool is_first)
{
    if (!array || (flags->count && array->rows != flags->items[0].array->rows))
        return;
    flags->items[flags->count].array = array;
    flags->items[flags->count++].is_first = is_first;
}

static rf_flags find_flags(const rf_stored_arrays *arrays)
{
    rf_flags flags = {.are_guessed = true};
    for (size_t i = 0; i < D4RL_FLAGS; i++)
        if ((flags.items[flags.count].array = rf_arrays_with_rows(arrays, last_flag_names[i])))
            flags.count++;
    for (size_t i = D4RL_FLAGS; i < RF_COUNT_OF(last_flag_names); i++)
        add_flag(&flags, find_mark(arrays, last_flag_names[i], false), false);
    for (size_t i = 0; i < RF_COUNT_OF(first_flag_names); i++)
        add_flag(&flags, find_mark(arrays, first_flag_names[i], false), true);
    return flags;
}

/* Whether D4RL's flags are there, which alone used to mark episodes. */
static bool note_former_flags(const rf_opener *o, const rf_stored_arrays *arrays)
{
    rf_text names = {0}, entry = {0};
    for (size_t i = 0; i < D4RL_FLAGS; i++)
        if (rf_arrays_with_rows(arrays, last_flag_names[i]))
            rf_text_add(&names, "%s\"%s\"", *names.chars ? ", " : "", last_flag_names[i]);
    rf_text_add(&entry, "\"flags\": [%s]", names.chars);
    if (*names.chars)
        rf_dataset_note_former(o->dataset, false, entry.chars);
    return *names.chars;
}

static void note_former(const rf_opener *o, const rf_stored_arrays *arrays)
{
    if (!note_former_flags(o, arrays))
        rf_dataset_note_former(o->dataset, false, "\"name\": \"arrays\"");
}

/* Arrays of other lengths can only be placed by the episodes of their own file. */
static bool can_defer(const rf_stored_arrays *arrays, uint64_t rows)
{
    for (size_t i = 0; i < arrays->count; i++)
        if (arrays->items[i].has_rows && arrays->items[i].rows > rows)
            return false;
    return true;
}

static rf_status defer(const rf_opener *o, const rf_stored_arrays *arrays, uint64_t rows)
{
    o->dataset->has_deferred_marks = o->dataset->is_one_episode = true;
    RF_TRY(rf_dataset_set_one_episode(o->dataset, rows, o->err));
    return rf_arrays_add_fitting(o, arrays, (rf_array_fit){0});
}

/* Frees the cutting. What was only guessed, and cuts nothing, is left to a layout of one episode.
 */
static rf_status add_cut(const rf_opener *o, const rf_stored_arrays *arrays, rf_status status,
                         rf_cutting *cutting, rf_array_fit fit)
{
    bool is_guessed = !rf_opener_asked_layout(o) && !o->described->ids && !fit.expects_others;
    fit.has_fixed_rows = cutting->starts.count;
    if (status == RF_OK && is_guessed && cutting->lengths.count <= 1 && !cutting->starts.count)
        status = RF_DECLINED;
    if (status == RF_OK)
        status = rf_cutting_set_episodes(o, cutting);
    if (status == RF_OK)
        status = rf_arrays_add_fitting(o, arrays, fit);
    if (status == RF_OK)
        status = rf_cutting_move_rows(o, cutting);
    rf_cutting_free(cutting);
    return status;
}

rf_status rf_arrays_add_by_ids(const rf_opener *o, const rf_stored_arrays *arrays,
                               const rf_stored_array *ids)
{
    if ((o->role == RF_FILE_IN_SERIES || o->role == RF_FILE_IS_PART) && ids->column &&
        can_defer(arrays, ids->rows))
        return defer(o, arrays, ids->rows);
    rf_ids rule = {.ids = ids};
    rf_cutting cutting = {0};
    RF_TRY(rf_arrays_find_steps(o, arrays, ids, &rule.steps));
    rf_status status = rf_cut_by_ids(o, rule, &cutting);
    if (cutting.starts.count && o->described->ids && !o->described->steps)
        rf_dataset_note_former(o->dataset, true, "\"steps\": False");
    return add_cut(o, arrays, status, &cutting, (rf_array_fit){0});
}

static bool is_outranked(const rf_opener *o)
{
    return o->role == RF_FILE_IS_EPISODE && !rf_opener_asked_layout(o);
}

static rf_status from_ids(const rf_opener *o, const rf_stored_arrays *arrays)
{
    const rf_stored_array *ids = find_ids(o, arrays);
    rf_status status = ids && !is_outranked(o) ? rf_arrays_add_by_ids(o, arrays, ids) : RF_DECLINED;
    if (status == RF_OK)
        note_former(o, arrays);
    return status;
}

static rf_status from_flags(const rf_opener *o, const rf_stored_arrays *arrays)
{
    rf_flags flags = find_flags(arrays);
    flags.are_guessed = !rf_opener_asked_layout(o);
    bool is_d4rl = note_former_flags(o, arrays);
    if (!flags.count || is_outranked(o) || (find_ids(o, arrays) && !rf_opener_asked_layout(o)))
        return RF_DECLINED;
    uint64_t rows = flags.items[0].array->rows;
    rf_cutting cutting = {0};
    /* D4RL has the policy's weights in the same file. */
    rf_status status = o->role == RF_FILE_IS_PART && can_defer(arrays, rows)
                           ? defer(o, arrays, rows)
                           : add_cut(o, arrays, rf_cut_by_flags(o, &flags, &cutting), &cutting,
                                     (rf_array_fit){.expects_others = is_d4rl});
    if (status == RF_OK)
        note_former(o, arrays);
    return status;
}

static rf_status cut_columns(const rf_opener *o, const rf_stored_arrays *arrays,
                             bool files_are_parts, rf_cutting *out)
{
    rf_dataset *dataset = o->dataset;
    rf_flags flags = find_flags(arrays);
    rf_ids rule = {.ids = find_ids(o, arrays),
                   .files = dataset->info.episodes,
                   .files_are_parts = files_are_parts};
    if (!rule.ids)
        return flags.count ? rf_cut_by_flags(o, &flags, out) : RF_DECLINED;
    RF_TRY(rf_arrays_find_steps(o, arrays, rule.ids, &rule.steps));
    uint64_t *ends = rf_calloc(rule.files, sizeof *ends);
    if (!ends)
        return rf_no_memory(o->err);
    for (size_t i = 0; i < rule.files; i++)
        ends[i] = dataset->starts[i] + dataset->lengths[i];
    rule.file_ends = ends;
    rf_status status = rf_cut_by_ids(o, rule, out);
    rf_free(ends);
    return status;
}

static rf_status find_first_rows(const rf_opener *o, const rf_cutting *cutting, uint64_t **out)
{
    const rf_dataset *dataset = o->dataset;
    if (!(*out = rf_calloc(dataset->info.episodes, sizeof **out)))
        return rf_no_memory(o->err);
    for (uint64_t e = 0, run = 0, row = 0; e < dataset->info.episodes; e++) {
        while (cutting->starts.count && row < dataset->starts[e])
            row += cutting->run_rows.items[run++];
        (*out)[e] = cutting->starts.count ? cutting->starts.items[run] : dataset->starts[e];
    }
    return RF_OK;
}

rf_status rf_opener_cut_by_marks(const rf_opener *o, bool files_are_parts, uint64_t **first_rows)
{
    rf_dataset *dataset = o->dataset;
    rf_stored_arrays arrays = {0};
    rf_cutting cutting = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < dataset->columns.count; i++) {
        const rf_named_column *named = &dataset->columns.items[i];
        status = rf_stored_arrays_add(&arrays, named->info.name, RF_OK,
                                      rf_column_retain(named->column), o->err);
    }
    if (status == RF_OK)
        status = cut_columns(o, &arrays, files_are_parts, &cutting);
    if (status == RF_OK && dataset->info.episodes == 1 && cutting.lengths.count <= 1 &&
        !cutting.starts.count)
        status = RF_DECLINED;
    if (status == RF_OK && !o->described->ids)
        dataset->info.layout = find_ids(o, &arrays) ? IDS_LAYOUT : FLAGS_LAYOUT;
    if (status == RF_OK)
        status = rf_cutting_set_episodes(o, &cutting);
    if (status == RF_OK)
        status = rf_cutting_move_rows(o, &cutting);
    if (status == RF_OK && first_rows)
        status = find_first_rows(o, &cutting, first_rows);
    rf_cutting_free(&cutting);
    rf_stored_arrays_free(&arrays);
    return status;
}

const rf_layout rf_episode_ids_layout = {
    .name = IDS_LAYOUT,
    .from_arrays = from_ids,
    .needs = "an array such as episode_index",
};

const rf_layout rf_terminal_flags_layout = {
    .name = FLAGS_LAYOUT,
    .from_arrays = from_flags,
    .needs = "an array such as terminals, timeouts, dones or is_first",
};
