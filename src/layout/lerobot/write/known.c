/* Frames that are copied from a dataset of version 3 keep the statistics that it has of them, so
 * that nothing need be decoded. */
#include <math.h>

#include "layout/lerobot/write/write.h"

#define NUMBERS ((size_t)RF_STATS * 3)

/* An episode of a column, in the dataset that was opened. */
typedef struct origin {
    const rf_dataset *dataset;
    const rf_named_column *named;
    uint64_t episode;
} origin;

/* False if a view has changed the column. */
static bool find_origin(origin *at)
{
    while (at->dataset->parts.count) {
        const rf_dataset *view = at->dataset;
        if (!at->named->origin_count || view->is_resampled)
            return false;
        const rf_column_origin *from = &view->origins.items[at->named->first_origin];
        for (; view->is_concat && at->episode >= view->parts.items[from->part]->info.episodes;
             from++)
            at->episode -= view->parts.items[from->part]->info.episodes;
        if (from->width)
            return false;
        *at = (origin){view->parts.items[from->part], from->named,
                       view->picked ? view->picked[at->episode] : at->episode};
    }
    return strcmp(at->dataset->info.layout, "lerobot-v3") == 0 && at->dataset->episode_rows;
}

/* The columns of one camera's statistics in a table of episodes. */
typedef struct stored {
    origin of;
    const rf_array *arrays[RF_STATS];
} stored;

static void forget(stored *s)
{
    for (size_t i = 0; i < RF_STATS; i++)
        rf_array_release(s->arrays[i]);
    *s = (stored){0};
}

static rf_status read_statistic(const rf_lerobot *l, const char *name, const rf_array **out)
{
    rf_column *column;
    RF_TRY(rf_parquet_column_create(l->o.plan, l->episodes, name, RF_PARQUET_ARRAYS, 0, &column,
                                    l->o.err));
    rf_status status =
        !column->is_variable && rf_product(column->shape, column->ndim) == 3
            ? rf_dataset_read_rows(l->o.dataset, name, column, 0, column->rows, out, l->o.err)
            : RF_ABSENT;
    rf_column_release(column);
    return status;
}

/* Those that cannot be read are worked out anew. */
static rf_status read_stored(stored *s, origin of, rf_error *err)
{
    rf_own_plan own;
    rf_error failure;
    forget(s);
    s->of = of;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_lerobot l = {.o = {.dataset = (rf_dataset *)of.dataset, .plan = &own.plan, .err = &failure},
                    .info = json_object_get(of.dataset->metadata, "info")};
    rf_status status = rf_lerobot_find_episode_tables(&l);
    for (size_t i = 0; status == RF_OK && i < RF_STATS; i++)
        status = read_statistic(
            &l, rf_path_of("stats/%s/%s", of.named->info.name, rf_statistic_names[i]).chars,
            &s->arrays[i]);
    rf_parquet_release(l.episodes);
    rf_own_plan_end(&own);
    return status == RF_ERR_NOMEM ? rf_no_memory(err) : RF_OK;
}

static void copy_stored(const stored *s, uint64_t row, double *out)
{
    bool is_whole = s->arrays[RF_STATS - 1] && row < s->arrays[0]->shape[0];
    for (size_t i = 0; is_whole && i < NUMBERS; i++) {
        out[i] = rf_array_number(s->arrays[i / 3], row * 3 + i % 3);
        is_whole = isfinite(out[i]);
    }
    out[0] = is_whole ? out[0] : NAN;
}

static rf_status find_for_camera(const rf_intake *in, const rf_field *f, double *out, rf_error *err)
{
    stored s = {0};
    rf_status status = RF_OK;
    for (size_t e = 0; status == RF_OK && e < in->count; e++, out += NUMBERS) {
        const rf_dataset *source = in->episodes[e].dataset;
        origin at = {source, rf_named_columns_find(&source->columns, f->given_name),
                     in->episodes[e].episode};
        out[0] = NAN;
        if (!find_origin(&at))
            continue;
        if (at.named != s.of.named)
            status = read_stored(&s, at, err);
        copy_stored(&s, at.dataset->episode_rows[at.episode], out);
    }
    forget(&s);
    return status;
}

rf_status rf_lerobot_find_known_stats(const rf_transaction *t, rf_error *err)
{
    rf_lerobot_writer *l = t->target;
    l->known_episodes = t->intake ? t->intake->count : 0;
    for (size_t e = 0; t->intake && e < l->known_episodes; e++)
        l->known_rows += t->intake->episodes[e].dataset->lengths[t->intake->episodes[e].episode];
    for (size_t k = 0; t->intake && k < t->fields->count; k++) {
        if (!t->fields->items[k].stored.is_frames)
            continue;
        double *known = l->features[k].known = rf_calloc(t->intake->count, NUMBERS * sizeof *known);
        if (!known)
            return rf_no_memory(err);
        RF_TRY(find_for_camera(t->intake, &t->fields->items[k], known, err));
    }
    return RF_OK;
}

const double *rf_lerobot_known_stats(const rf_transaction *t, const rf_piece *piece)
{
    const rf_lerobot_writer *l = t->target;
    if (piece->episode >= l->known_episodes)
        return NULL;
    const double *known = l->features[piece->field].known + piece->episode * NUMBERS;
    return isnan(known[0]) ? NULL : known;
}
