/* From the arrays of each episode to columns. */
#include <inttypes.h>
#include <stdlib.h>

#include "column/derived.h"
#include "column/remap.h"
#include "layout/arrays.h"

typedef struct builder {
    const rf_opener *o;
    const rf_groups *groups;
    const char *name; /* of the column at hand */
    rf_image_info images;
    bool is_next; /* it is the rows from the second on */
} builder;

static int by_name(const void *a, const void *b) /* of a group or an array */
{
    return rf_natural_compare(*(const char *const *)a, *(const char *const *)b);
}

static const rf_stored_array *member(const rf_group *g, const char *name)
{
    return g->arrays.count ? bsearch((const void *)&name, g->arrays.items, g->arrays.count,
                                     sizeof(rf_stored_array), by_name)
                           : NULL;
}

/* An episode is as long as its actions: observations may have a row more, and set-up data one. */
static rf_status measure(const rf_opener *o, rf_group *g, uint64_t *rows)
{
    if (g->arrays.count)
        qsort(g->arrays.items, g->arrays.count, sizeof(rf_stored_array), by_name);
    const rf_stored_array *actions = rf_arrays_actions(&g->arrays);
    *rows = actions ? actions->rows : g->arrays.count ? rf_arrays_step_rows(&g->arrays) : 0;
    return *rows != UINT64_MAX
               ? RF_OK
               : rf_fail(o->err, RF_ERR_FORMAT,
                         "'%s' has no actions, and its arrays share no length", g->name);
}

/* Fills in `reason` if this episode's array cannot be the next part of the column. */
static rf_skip_kind check_part(const builder *b, const rf_group *g, uint64_t rows,
                               const rf_column *first, rf_text *reason)
{
    const rf_stored_array *array = member(g, b->name);
    const char *own = rf_path_name(g->name);
    if (array && array->problem) {
        rf_text_add(reason, "%s", array->problem);
        return RF_SKIP_UNSUPPORTED;
    }
    if (!array) {
        rf_text_add(reason, "%s does not have it", own);
    } else if (!array->has_rows || array->rows != rows) {
        rf_text_add(reason, "in %s it has %" PRIu64 " rows, not %" PRIu64, own,
                    array->has_rows ? array->rows : 0, rows);
        return array->rows <= 1 && !first ? RF_SKIP_EXPECTED : RF_SKIP_MISFIT;
    } else if (first && !(b->images.format ? rf_column_may_hold_images(array->column)
                                           : rf_columns_can_follow(first, array->column))) {
        rf_text_add(reason, "its type or shape changes in %s", own);
    }
    return RF_SKIP_MISFIT;
}

/* Images are made of each part, since Minari stores an episode's as it likes. */
static rf_status make_part(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const builder *b = user;
    uint64_t rows = b->o->dataset->lengths[e];
    if (!rows)
        return RF_OK;
    rf_column *whole = member(&b->groups->items[e], b->name)->column;
    RF_TRY(rf_opener_decode(whole, b->images, &whole, err));
    uint64_t first = whole->rows != rows && b->is_next;
    rf_status status = rf_remap_column_create(whole, &first, &rows, 1, out, err);
    rf_column_release(whole);
    return status;
}

/* Whether each group has it as a scalar or as one row, though some episode is longer. */
static bool is_episode_data(const builder *b)
{
    const rf_stored_array *first = member(b->groups->items, b->name);
    bool is_column = true;
    for (size_t e = 0; e < b->groups->count; e++) {
        const rf_stored_array *own = member(&b->groups->items[e], b->name);
        if (!first || !own || !own->column || own->rows != 1 ||
            !rf_columns_can_follow(first->column, own->column))
            return false;
        is_column &= own->has_rows && b->o->dataset->lengths[e] <= 1;
    }
    return !is_column;
}

static rf_status take_value(const void *user, uint64_t e, rf_column **out, rf_error *err)
{
    const builder *b = user;
    *out = rf_column_retain(member(&b->groups->items[e], b->name)->column);
    return RF_OK;
}

static rf_status add_column(builder *b, const rf_group *first_group, const char *name)
{
    const rf_opener *o = b->o;
    const rf_group *groups = b->groups->items;
    const uint64_t *lengths = o->dataset->lengths;
    const rf_stored_array *first = member(first_group, name);
    bool has_more = first && first->has_rows && first->rows == lengths[first_group - groups] + 1;
    rf_column *column;
    b->name = name;
    if (is_episode_data(b)) {
        RF_TRY(rf_opener_join(o, take_value, b, &column));
        return rf_opener_add_episode_data(o, name, column);
    }
    b->images = (rf_image_info){.format = RF_IMAGE_NONE};
    if (first && first->column)
        RF_TRY(rf_opener_find_images(o, name, first->column, false, &b->images));
    for (const rf_group *g = first_group; g < groups + b->groups->count; g++) {
        rf_text reason = {0};
        uint64_t rows = lengths[g - groups];
        rf_skip_kind kind = check_part(b, g, rows + has_more,
                                       first && g != first_group ? first->column : NULL, &reason);
        if (rows && *reason.chars)
            return rf_dataset_skip(o->dataset, name, kind, reason.chars, o->err);
    }
    rf_path next = rf_path_of("next_%s", name);
    for (int turn = 0; turn <= (has_more && *next.chars && !member(first_group, next.chars));
         turn++) {
        b->is_next = turn;
        RF_TRY(rf_opener_join(o, make_part, b, &column));
        RF_TRY(rf_opener_add(o, turn ? next.chars : name, column));
    }
    return RF_OK;
}

/* The first episode with rows names the columns. Names that only later ones have are skipped. */
static rf_status add_columns(builder *b)
{
    const rf_dataset *dataset = b->o->dataset;
    const rf_group *first = NULL;
    for (size_t e = 0; e < b->groups->count; e++) {
        const rf_group *g = &b->groups->items[e];
        first = first || !dataset->lengths[e] ? first : g;
        for (size_t i = 0; first && dataset->lengths[e] && i < g->arrays.count; i++) {
            const char *name = g->arrays.items[i].name;
            if (g == first || (!member(first, name) && !rf_dataset_has_skipped(dataset, name)))
                RF_TRY(add_column(b, first, name));
        }
    }
    return RF_OK;
}

rf_status rf_groups_add(const rf_opener *o, rf_groups *groups)
{
    rf_dataset *dataset = o->dataset;
    qsort(groups->items, groups->count, sizeof(rf_group), by_name);
    RF_TRY(rf_dataset_set_episodes(dataset, groups->count, o->err));
    for (size_t e = 0; e < groups->count; e++) {
        if (e && by_name(&groups->items[e - 1], &groups->items[e]) == 0)
            return rf_fail(o->err, RF_ERR_FORMAT, "the arrays of '%s' do not lie together",
                           groups->items[e].name);
        RF_TRY(measure(o, &groups->items[e], &dataset->lengths[e]));
    }
    rf_dataset_pack_episodes(dataset);
    return add_columns(&(builder){.o = o, .groups = groups});
}

void rf_groups_free(rf_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        rf_free(groups->items[i].name);
        rf_free(groups->items[i].arrays.items);
    }
    rf_free(groups->items);
    *groups = (rf_groups){0};
}
