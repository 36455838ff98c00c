/* The attributes that belong to an episode: those of its group, or of a file that is one episode.
 */
#include "column/derived.h"
#include "column/memory.h"
#include "dataset/names.h"
#include "layout/opener.h"

rf_status rf_opener_add_episode_data(const rf_opener *o, const char *name, rf_column *column)
{
    rf_status status = rf_named_columns_add_like(&o->dataset->episode_columns, name, column,
                                                 &(rf_named_column){.is_attribute = true}, o->err);
    rf_column_release(column);
    return status;
}

/* One name's values, by episode, as long as they can make a column. */
typedef struct series {
    char *name;
    RF_VEC(rf_column *) parts;
    size_t packed;     /* the first so many parts have many rows each */
    uint64_t episodes; /* that have had it */
} series;

typedef RF_VEC(series) series_list;

/* A column for each small value would take a hundred times its space. */
#define PARTS_TO_PACK 1024

static void release_array(const void *array)
{
    rf_array_release(array);
}

/* All of a column, in memory: as its rows, or as one. */
static rf_status read_whole(const rf_opener *o, const char *name, const rf_column *column,
                            bool as_one_row, rf_column **out)
{
    const rf_array *array;
    RF_TRY(rf_dataset_read_rows(o->dataset, name, column, 0, column->rows, &array, o->err));
    uint64_t shape[RF_MAX_RANK] = {1};
    memcpy(shape + as_one_row, array->shape, array->ndim * sizeof *shape);
    rf_column like;
    rf_column_init(&like, NULL, array->dtype, shape, array->ndim + as_one_row);
    return rf_memory_column_create(
        &like, (rf_memory_rows){array->data, array->offsets, array->nulls, array, release_array},
        out, o->err);
}

/* Texts stay in their file, since one may be a whole scene's model. */
static rf_status pack(const rf_opener *o, series *s)
{
    rf_column **parts = s->parts.items + s->packed, *joined, *packed;
    size_t count = s->parts.count - s->packed;
    if (count < PARTS_TO_PACK || parts[0]->is_variable)
        return RF_OK;
    RF_TRY(rf_columns_promote(parts, count, o->err));
    RF_TRY(rf_concat_column_create(parts, count, &joined, o->err));
    rf_status status = read_whole(o, s->name, joined, false, &packed);
    rf_column_release(joined);
    RF_TRY(status);
    while (s->parts.count > s->packed)
        rf_column_release(s->parts.items[--s->parts.count]);
    s->parts.items[s->parts.count++] = packed;
    s->packed++;
    return RF_OK;
}

static bool can_be_a_row(const rf_stored_array *attribute)
{
    const rf_column *column = attribute->column;
    return attribute->rows && column->ndim + 2 <= RF_MAX_RANK &&
           (!column->is_variable || rf_dtype_is_text(column->dtype));
}

static rf_status add_value(const rf_opener *o, series_list *all, uint64_t episode,
                           const rf_stored_array *attribute)
{
    size_t i = 0;
    if (rf_episode_data_name(attribute->name) || strcmp(attribute->name, RF_METADATA_NAME) == 0)
        return RF_OK;
    while (i < all->count && strcmp(all->items[i].name, attribute->name) != 0)
        i++;
    if (i == RF_MAX_COLUMNS)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "there are too many");
    bool is_new = i == all->count;
    series *s = is_new ? RF_VEC_PUSH(*all) : &all->items[i];
    if (s && is_new)
        *s = (series){.name = rf_strdup(attribute->name)};
    if (!s || !s->name)
        return rf_no_memory(o->err);
    if (s->episodes != episode || !can_be_a_row(attribute))
        return RF_OK;
    rf_column *row = NULL;
    if (attribute->has_rows)
        RF_TRY(read_whole(o, s->name, attribute->column, true, &row));
    else
        row = rf_column_retain(attribute->column);
    bool fits = !episode || rf_columns_can_follow(row, s->parts.items[0]);
    if (fits && RF_VEC_APPEND(s->parts, &row, 1)) {
        s->episodes++;
        return pack(o, s);
    }
    rf_column_release(row);
    return fits ? rf_no_memory(o->err) : RF_OK;
}

static rf_status gather(const rf_opener *o, series_list *all)
{
    const rf_dataset *dataset = o->dataset;
    rf_status status = RF_OK;
    for (uint64_t e = 0; status == RF_OK && e < dataset->info.episodes; e++) {
        rf_attributes own = {0};
        status = o->container->format->list_attributes(
            o->container, o->plan, dataset->groups.count ? dataset->groups.items[e] : "/", &own,
            o->err);
        status = status == RF_ABSENT ? RF_OK : status;
        for (size_t i = 0; status == RF_OK && i < own.values.count; i++)
            status = add_value(o, all, e, &own.values.items[i]);
        rf_stored_arrays_free(&own.values);
    }
    return status;
}

static rf_status add_series(const rf_opener *o, series *s)
{
    rf_column *column;
    if (s->episodes < o->dataset->info.episodes ||
        rf_dataset_column_named(o->dataset, s->name, true))
        return rf_dataset_skip(o->dataset, s->name, RF_SKIP_EXPECTED,
                               "it is an attribute that not all episodes have alike", o->err);
    RF_TRY(rf_columns_promote(s->parts.items, s->parts.count, o->err));
    RF_TRY(rf_concat_column_create(s->parts.items, s->parts.count, &column, o->err));
    return rf_opener_add_episode_data(o, s->name, column);
}

rf_status rf_opener_add_episode_attributes(const rf_opener *o)
{
    if (!o->container->format->list_attributes ||
        !(o->dataset->groups.count || o->dataset->is_one_episode))
        return RF_OK;
    series_list all = {0};
    rf_status status = gather(o, &all);
    for (size_t i = 0; i < all.count; i++) {
        series *s = &all.items[i];
        if (status == RF_OK)
            status = add_series(o, s);
        while (s->parts.count)
            rf_column_release(s->parts.items[--s->parts.count]);
        rf_free(s->parts.items);
        rf_free(s->name);
    }
    rf_free(all.items);
    if (!rf_is_lasting_fault(status))
        return status;
    rf_dataset_note(o->dataset, "left out its episodes' attributes: %s", o->err->message);
    return RF_OK;
}
