/* Any arrays as one episode: those that are asked for, or else those of the usual length. */
#include <inttypes.h>

#include "layout/arrays.h"

static rf_status add_chosen(const rf_opener *o, const rf_stored_arrays *arrays)
{
    rf_dataset *dataset = o->dataset;
    const char *const *names = o->opts->columns;
    for (size_t i = 0; names[i]; i++) {
        const rf_stored_array *array;
        RF_TRY(rf_arrays_get(arrays, names[i], &array, o->err));
        if (array->problem)
            return rf_fail(o->err, RF_ERR_UNSUPPORTED, "cannot read '%s': %s", names[i],
                           array->problem);
        if (i == 0)
            RF_TRY(rf_dataset_set_one_episode(dataset, array->rows, o->err));
        if (array->rows != dataset->lengths[0])
            return rf_fail(o->err, RF_ERR_ARGUMENT,
                           "'%s' has %" PRIu64 " rows, but '%s' has %" PRIu64, names[i],
                           array->rows, names[0], dataset->lengths[0]);
        if (rf_has_name(names, i, names[i]))
            continue;
        rf_image_info info = {.format = RF_IMAGE_NONE};
        rf_column *column;
        RF_TRY(rf_opener_find_images(o, names[i], array->column, false, &info));
        RF_TRY(rf_opener_decode(array->column, info, &column, o->err));
        RF_TRY(rf_opener_add(o, names[i], column));
    }
    return RF_OK;
}

static rf_status refuse(const rf_stored_arrays *arrays, rf_error *err)
{
    size_t listed = 0;
    rf_error_set(err, RF_ERR_FORMAT,
                 "it has no known layout of episodes, and its arrays share no length; "
                 "choose some with the 'columns' option. The arrays and their rows are:");
    for (size_t i = 0; i < arrays->count; i++) {
        const rf_stored_array *array = &arrays->items[i];
        if (array->is_group)
            continue;
        rf_error_append(err, "%s %s", listed++ ? "," : "", array->name);
        if (array->problem)
            rf_error_append(err, " (%s)", array->problem);
        else
            rf_error_append(err, " (%" PRIu64 ")", array->rows);
    }
    return listed ? RF_ERR_FORMAT : rf_fail(err, RF_ERR_FORMAT, "the file holds no arrays");
}

/* Whether any array that is asked for would be no column in an episode of so many rows. */
static bool asks_for_misfit(const rf_opener *o, const rf_stored_arrays *arrays, uint64_t rows)
{
    for (const char *const *name = o->opts->columns; *name; name++) {
        const rf_stored_array *array = rf_arrays_find(arrays, *name);
        if (rows == UINT64_MAX ||
            (array && (!array->has_rows || array->rows - rows > 1 || **name == '/')))
            return true;
    }
    return false;
}

/* Where the layout only lists columns, they are enough to tell the length. */
static uint64_t rows_of_listed(const rf_opener *o, const rf_stored_arrays *arrays)
{
    for (size_t i = 0; o->described->columns && i < arrays->count; i++)
        if (arrays->items[i].has_rows && rf_opener_wants(o, arrays->items[i].name))
            return arrays->items[i].rows;
    return UINT64_MAX;
}

static rf_status from_arrays(const rf_opener *o, const rf_stored_arrays *arrays)
{
    uint64_t most = rf_arrays_majority_rows(arrays), rows = rf_arrays_step_rows(arrays);
    bool is_asked = rf_opener_asked_layout(o);
    o->dataset->is_one_episode = true;
    if (o->opts->columns && !o->described->columns &&
        ((is_asked && o->role == RF_FILE_ALONE) || asks_for_misfit(o, arrays, rows)))
        return add_chosen(o, arrays);
    if (is_asked && most != UINT64_MAX)
        rows = most;
    if (rows == UINT64_MAX && (rows = rows_of_listed(o, arrays)) == UINT64_MAX)
        return refuse(arrays, o->err);
    if (rows != most)
        rf_dataset_note_former(o->dataset, false, "\"name\": \"arrays\"");
    RF_TRY(rf_dataset_set_one_episode(o->dataset, rows, o->err));
    return rf_arrays_add_fitting(o, arrays, (rf_array_fit){0});
}

const rf_layout rf_plain_arrays_layout = {
    .name = "arrays",
    .from_arrays = from_arrays,
};
