/* The stored statistics, and what becomes of them in a view. They stay those of all the stored
 * episodes. What cannot be worked out exactly is left out. */
#include <math.h>

#include "column/derived.h"
#include "dataset/dataset.h"

/* A column that is made of parts. Each part's statistics are there, by their names. */
typedef struct deriving {
    json_t *const *stats;
    size_t count;
    const uint64_t *rows; /* of each part, if they lie end to end */
    uint64_t all_rows;
    const rf_column_origin *origins; /* if they lie side by side */
    const char *name;                /* of the statistic at hand */
} deriving;

static json_t *statistic_of(const deriving *d, size_t i, const char *name)
{
    return json_object_get(d->stats[i], name);
}

static bool is_same_in_all(const deriving *d)
{
    for (size_t i = 1; i < d->count; i++)
        if (!json_equal(statistic_of(d, i, d->name), statistic_of(d, 0, d->name)))
            return false;
    return true;
}

/* In the shape of the first, or NULL. An image's statistics have the channels first. */
static json_t *join_strips(const deriving *d, const json_t *const *values, bool has_channels)
{
    const json_t *first = json_array_get(values[0], 0);
    bool is_last_axis = has_channels || !json_is_array(first), ok = true;
    json_t *joined = json_array();
    for (size_t i = 0; ok && is_last_axis && i < d->count; i++) {
        const rf_column_origin *o = &d->origins[i];
        uint64_t width = rf_column_width(o->named->column);
        bool is_bare = width == 1 && json_is_number(values[i]);
        ok = is_bare || json_array_size(values[i]) == width;
        for (uint64_t e = o->start; ok && e < o->start + o->width; e++)
            ok = json_array_append(joined, is_bare ? (json_t *)values[i]
                                                   : json_array_get(values[i], e)) == 0;
    }
    const json_t **inner = is_last_axis ? NULL : rf_calloc(d->count, sizeof(json_t *));
    for (size_t line = 0; ok && !is_last_axis && line < json_array_size(values[0]); line++) {
        for (size_t i = 0; inner && i < d->count; i++)
            inner[i] = json_array_get(values[i], line);
        ok = inner && json_array_append_new(joined, join_strips(d, inner, false)) == 0;
    }
    rf_free(inner);
    if (ok)
        return joined;
    json_decref(joined);
    return NULL;
}

/* A part's values at one place of a statistic. */
typedef struct share {
    const json_t *value, *mean;
} share;

static double weight_of(const deriving *d, size_t i)
{
    return (double)d->rows[i] / (double)d->all_rows;
}

/* Parts of one dataset have its statistics each, and its rows must be counted once. */
static bool repeats_earlier(const deriving *d, size_t i)
{
    for (size_t earlier = 0; earlier < i; earlier++)
        if (d->stats[earlier] == d->stats[i])
            return true;
    return false;
}

static double number_of(const json_t *value)
{
    return json_is_boolean(value) ? json_is_true(value) : rf_json_number(value, NAN);
}

static double pool_numbers(const deriving *d, const share *shares)
{
    double mean = 0, squares = 0, sum = 0, least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < d->count; i++)
        mean += weight_of(d, i) * number_of(shares[i].mean);
    for (size_t i = 0; i < d->count; i++) {
        double value = number_of(shares[i].value), shift = number_of(shares[i].mean) - mean;
        if (isnan(value))
            return NAN;
        squares += weight_of(d, i) * (value * value + shift * shift);
        sum += repeats_earlier(d, i) ? 0 : value;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    if (strcmp(d->name, "mean") == 0)
        return mean;
    if (strcmp(d->name, "std") == 0)
        return sqrt(squares);
    if (strcmp(d->name, "count") == 0)
        return sum;
    return strcmp(d->name, "min") == 0 ? least : most;
}

/* NULL if their shapes differ. */
static json_t *pool(const deriving *d, const share *shares)
{
    size_t size = json_array_size(shares->value);
    for (size_t i = 1; i < d->count; i++)
        if (json_array_size(shares[i].value) != size)
            return NULL;
    if (!size) {
        double value = pool_numbers(d, shares);
        return isfinite(value) ? json_real(value) : json_null();
    }
    json_t *list = json_array();
    share *inner = rf_calloc(d->count, sizeof *inner);
    bool ok = inner;
    for (size_t e = 0; ok && e < size; e++) {
        for (size_t i = 0; i < d->count; i++)
            inner[i] =
                (share){json_array_get(shares[i].value, e), json_array_get(shares[i].mean, e)};
        ok = json_array_append_new(list, pool(d, inner)) == 0;
    }
    rf_free(inner);
    if (ok)
        return list;
    json_decref(list);
    return NULL;
}

/* Equal values stay as they are, to the bit. Unequal quantiles say too little of the whole's. */
static json_t *pool_parts(const deriving *d, share *shares)
{
    static const char *const poolable[] = {"count", "std", "mean", "min", "max"};
    bool is_count = strcmp(d->name, "count") == 0, is_std = strcmp(d->name, "std") == 0;
    deriving means = {.stats = d->stats, .count = d->count, .name = "mean"};
    if (!is_count && is_same_in_all(d) && (!is_std || is_same_in_all(&means)))
        return json_incref(statistic_of(d, 0, d->name));
    for (size_t i = 0; i < d->count; i++) {
        shares[i] = (share){statistic_of(d, i, d->name), statistic_of(d, i, "mean")};
        if (!shares[i].value || (is_std && !shares[i].mean))
            return NULL;
    }
    return rf_has_name(poolable, RF_COUNT_OF(poolable), d->name) ? pool(d, shares) : NULL;
}

static json_t *join_parts(const deriving *d, const json_t **values)
{
    if (strcmp(d->name, "count") == 0)
        return is_same_in_all(d) ? json_incref(statistic_of(d, 0, "count")) : NULL;
    for (size_t i = 0; i < d->count; i++)
        values[i] = statistic_of(d, i, d->name);
    const rf_column *first = d->origins->named->column;
    bool has_channels = rf_column_is_plain_image(first) &&
                        json_array_size(values[0]) == first->shape[2] &&
                        json_array_size(json_array_get(values[0], 0)) == 1;
    return join_strips(d, values, has_channels);
}

/* NULL if memory ran out. */
static json_t *combine(deriving d)
{
    json_t *first = d.stats[0], *own = json_object();
    void *shares = rf_calloc(d.count, sizeof(share));
    bool ok = own && shares;
    for (void *at = json_object_iter(first); ok && at; at = json_object_iter_next(first, at)) {
        d.name = json_object_iter_key(at);
        json_t *value = d.rows ? pool_parts(&d, shares) : join_parts(&d, shares);
        ok = !value || json_object_set_new(own, d.name, value) == 0;
    }
    rf_free(shares);
    if (ok)
        return own;
    json_decref(own);
    return NULL;
}

json_t *rf_stats_pool(json_t *const *stats, const uint64_t *rows, size_t count)
{
    deriving d = {.stats = stats, .count = count, .rows = rows};
    for (size_t i = 0; i < count; i++)
        d.all_rows += rows[i];
    return count == 1 ? json_incref(stats[0]) : combine(d);
}

/* False if a part has none that still hold. The parts have theirs by now. */
static bool find_stats(const rf_dataset *view, const rf_named_column *named, json_t **stats,
                       uint64_t *rows)
{
    for (size_t i = 0; i < named->origin_count; i++) {
        const rf_column_origin *origin = &view->origins.items[named->first_origin + i];
        const rf_dataset *part = view->parts.items[origin->part];
        stats[i] = json_object_get(part->stats, origin->named->info.name);
        rows[i] = part->info.rows;
        if (!json_is_object(stats[i]) ||
            (named->is_task_index && !rf_dataset_keeps_tasks_of(view, part)))
            return false;
    }
    return rf_is_utf8(rf_cursor_over(named->info.name, strlen(named->info.name)));
}

static rf_status derive_column(const rf_dataset *view, const rf_named_column *named, json_t *all,
                               rf_error *err)
{
    size_t count = named->origin_count;
    json_t **stats = rf_calloc(count, sizeof(json_t *));
    uint64_t *rows = rf_calloc(count, sizeof *rows);
    bool ok = stats && rows;
    if (ok && count && find_stats(view, named, stats, rows)) {
        const rf_column_origin *origins = &view->origins.items[named->first_origin];
        json_t *own = origins->width
                          ? combine((deriving){.stats = stats, .count = count, .origins = origins})
                          : rf_stats_pool(stats, rows, count);
        ok = json_object_set_new(all, named->info.name, own) == 0;
    }
    rf_free(stats);
    rf_free(rows);
    return ok ? RF_OK : rf_no_memory(err);
}

static rf_status derive(const rf_dataset *view, json_t **out, rf_error *err)
{
    const json_t *of_part;
    for (size_t i = 0; i < view->parts.count; i++)
        RF_TRY(rf_dataset_stats(view->parts.items[i], &of_part, err));
    if (!(*out = json_object()))
        return rf_no_memory(err);
    for (size_t c = 0; c < view->columns.count; c++)
        RF_TRY(derive_column(view, &view->columns.items[c], *out, err));
    return RF_OK;
}

rf_status rf_dataset_stats(rf_dataset *dataset, const json_t **out, rf_error *err)
{
    if ((*out = dataset->stats))
        return RF_OK;
    json_t *stats = NULL;
    rf_status status = RF_OK;
    if (dataset->parts.count)
        status = derive(dataset, &stats, err);
    else if (dataset->read_stats)
        status = dataset->read_stats(dataset, &stats, err);
    if (status == RF_OK && !json_object_size(stats)) {
        json_decref(stats);
        stats = json_null();
    }
    /* Another thread may have been quicker. */
    if (status != RF_OK ||
        !atomic_compare_exchange_strong(&dataset->stats, &(json_t *){NULL}, stats))
        json_decref(stats);
    *out = dataset->stats;
    return status;
}
