/* What is stored beside the rows, under RF_METADATA_NAME: that of the dataset that is appended to,
 * joined with that of the sources. docs/writing.md describes the object. */
#include "dataset/names.h"
#include "transaction/encoding.h"
#include "transaction/transaction.h"

typedef struct planning {
    const rf_transaction *t;
    const rf_intake *in;
    json_t *root;
    rf_error *err;
} planning;

/* Takes over the value, which is NULL if memory ran out. An empty one is left out. */
static rf_status set(const planning *p, const char *key, json_t *value)
{
    if ((json_is_object(value) && !json_object_size(value)) ||
        (json_is_array(value) && !json_array_size(value))) {
        json_decref(value);
        return RF_OK;
    }
    return json_object_set_new(p->root, key, value) == 0 ? RF_OK : rf_no_memory(p->err);
}

static json_t *unless_failed(json_t *value, bool ok)
{
    if (ok)
        return value;
    json_decref(value);
    return NULL;
}

/* JSON holds no name that is not UTF-8. */
static bool is_column(const rf_field *f)
{
    return f->treatment != RF_DROP && !f->per_episode &&
           rf_is_utf8(rf_cursor_over(f->name, strlen(f->name)));
}

static rf_status check_rate_fits(const planning *p, double own)
{
    double other = p->t->settings->asked.fps;
    for (size_t i = 0; p->t->settings->asked.fps == 0 && i < p->in->source_count; i++)
        if (p->in->sources[i]->info.fps > 0 && p->in->sources[i]->info.fps != own)
            other = p->in->sources[i]->info.fps;
    if (other == 0 || other == own)
        return RF_OK;
    return rf_fail(
        p->err, RF_ERR_ARGUMENT,
        "%s has %g fps, and the new episodes %g; give fps=%g to append them all the same",
        p->t->existing->info.path, own, other, own);
}

static rf_status plan_rate(const planning *p)
{
    const rf_dataset *existing = p->t->existing;
    double fps = p->t->settings->asked.fps;
    if (existing && existing->info.fps > 0) {
        RF_TRY(check_rate_fits(p, existing->info.fps));
        fps = existing->info.fps;
    } else if (fps == 0 && !existing) {
        fps = p->in->sources[0]->info.fps;
        for (size_t i = 1; i < p->in->source_count; i++)
            fps = p->in->sources[i]->info.fps == fps ? fps : 0;
    }
    for (size_t i = 0; i < p->in->source_count; i++) {
        const rf_dataset_info *info = &p->in->sources[i]->info;
        if (info->fps > 0 && fps > 0 && info->fps != fps)
            RF_TRY(rf_announce(p->t->settings, p->err,
                               "%s: its %g fps become %g, with no row added or left out",
                               info->path, info->fps, fps));
        else if (info->fps > 0 && fps == 0)
            RF_TRY(rf_announce(p->t->settings, p->err,
                               "%s: its %g fps are left out, since not all episodes have that rate",
                               info->path, info->fps));
    }
    return fps > 0 ? set(p, "fps", json_real(fps)) : RF_OK;
}

/* Numbers that come with no list are taken to refer to that of the dataset they are added to. */
static rf_status numbers_tasks(const planning *p, const rf_field *f, bool *out)
{
    const rf_dataset *existing = p->t->existing;
    size_t numbering = 0;
    for (size_t i = 0; i < p->in->source_count; i++)
        numbering +=
            rf_named_columns_find(&p->in->sources[i]->columns, f->given_name)->is_task_index;
    *out = existing ? rf_named_columns_find(&existing->columns, f->name)->is_task_index
                    : numbering == p->in->source_count;
    if (*out || !numbering)
        return RF_OK;
    return rf_announce(p->t->settings, p->err,
                       "'%s' no longer refers to the tasks, since not all episodes have a list",
                       f->given_name);
}

/* A source's list begins with that of the dataset, and of the sources before it. */
static rf_status plan_tasks(const planning *p)
{
    json_t *tasks = p->t->existing ? json_object_get(p->t->existing->metadata, "tasks") : NULL;
    for (size_t i = 0; i < p->in->source_count; i++) {
        json_t *own = json_object_get(p->in->sources[i]->metadata, "tasks");
        tasks = json_array_size(own) > json_array_size(tasks) ? own : tasks;
    }
    if (!tasks)
        return RF_OK;
    RF_TRY(set(p, "tasks", json_incref(tasks)));
    json_t *columns = json_array();
    rf_status status = RF_OK;
    for (size_t k = 0; status == RF_OK && k < p->t->fields->count; k++) {
        const rf_field *f = &p->t->fields->items[k];
        bool does = false;
        status = is_column(f) ? numbers_tasks(p, f, &does) : RF_OK;
        if (does && json_array_append_new(columns, json_string(f->name)) != 0)
            status = rf_no_memory(p->err);
    }
    columns = unless_failed(columns, status == RF_OK);
    return status == RF_OK ? set(p, "task_columns", columns) : status;
}

/* Adds the places among the new episodes of those that are members. */
static bool add_members(const planning *p, const rf_dataset *source, const json_t *members,
                        json_t *out)
{
    bool *is_member = rf_calloc(source->info.episodes, sizeof *is_member), ok = is_member && out;
    for (size_t i = 0; ok && i < json_array_size(members); i++)
        is_member[json_integer_value(json_array_get(members, i))] = true;
    for (size_t i = 0; ok && i < p->in->count; i++)
        if (p->in->episodes[i].dataset == source && is_member[p->in->episodes[i].episode])
            ok = json_array_append_new(out, json_integer((json_int_t)i)) == 0;
    rf_free(is_member);
    return ok;
}

static json_t *list_under(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

/* Of the new episodes, counted from the first of them. */
static rf_status plan_splits(const planning *p)
{
    json_t *splits = json_object();
    bool ok = splits;
    for (size_t i = 0; ok && i < p->in->source_count; i++) {
        const rf_dataset *source = p->in->sources[i];
        bool is_repeated = false;
        for (size_t earlier = 0; earlier < i; earlier++)
            is_repeated |= p->in->sources[earlier] == source;
        json_t *own = is_repeated ? NULL : json_object_get(source->metadata, "splits");
        for (void *at = json_object_iter(own); ok && at; at = json_object_iter_next(own, at))
            ok = add_members(p, source, json_object_iter_value(at),
                             list_under(splits, json_object_iter_key(at)));
    }
    return set(p, "splits", unless_failed(splits, ok));
}

static bool add_flat(json_t *value, json_t *out)
{
    bool ok = json_is_array(value) || json_array_append(out, value) == 0;
    for (size_t i = 0; ok && i < json_array_size(value); i++)
        ok = add_flat(json_array_get(value, i), out);
    return ok;
}

/* A new reference, in the shape of the column as it is stored. NULL if memory ran out. */
static json_t *as_stored(const rf_field *f, json_t *stats)
{
    if (f->treatment != RF_AS_FLOATS || f->given.ndim < 2)
        return json_incref(stats);
    json_t *flat = json_object();
    bool ok = flat;
    for (void *at = json_object_iter(stats); ok && at; at = json_object_iter_next(stats, at))
        ok = add_flat(json_object_iter_value(at), list_under(flat, json_object_iter_key(at)));
    return unless_failed(flat, ok);
}

/* The datasets that give rows, with one column's statistics in each. */
typedef struct givers {
    size_t count;
    rf_dataset **datasets;
    uint64_t *rows;
    json_t **stats;
} givers;

static rf_status pool_column(const planning *p, givers *g, const rf_field *f, json_t *all,
                             rf_text *lost)
{
    size_t found = 0;
    bool ok = true;
    for (size_t i = 0; i < g->count; i++) {
        bool is_old = g->datasets[i] == p->t->existing;
        json_t *own = json_object_get(g->datasets[i]->stats, is_old ? f->name : f->given_name);
        if (json_is_object(own))
            ok &= !!(g->stats[found++] = is_old ? json_incref(own) : as_stored(f, own));
    }
    json_t *pooled = ok && found == g->count ? rf_stats_pool(g->stats, g->rows, found) : NULL;
    if (found == g->count)
        ok = json_object_set_new(all, f->name, pooled) == 0;
    if (ok && found && json_object_size(pooled) < rf_max(json_object_size(g->stats[0]), 1))
        rf_text_add(lost, "%s'%s'%s", *lost->chars ? ", " : "", f->given_name,
                    pooled ? " (in part)" : "");
    while (found)
        json_decref(g->stats[--found]);
    return ok ? RF_OK : rf_no_memory(p->err);
}

static rf_status pool_columns(const planning *p, givers *g, json_t *all)
{
    if (p->t->existing) {
        g->datasets[0] = p->t->existing;
        g->rows[g->count++] = p->t->existing->info.rows;
    }
    for (size_t e = 0; e < p->in->count; e++) {
        rf_episode_ref ref = p->in->episodes[e];
        size_t i = g->count;
        while (i && g->datasets[i - 1] != ref.dataset)
            i--;
        i = i ? i - 1 : g->count++;
        g->datasets[i] = ref.dataset;
        g->rows[i] += ref.dataset->lengths[ref.episode];
    }
    for (size_t i = 0; i < g->count; i++) {
        rf_error failure;
        rf_status status = rf_dataset_stats(g->datasets[i], &(const json_t *){NULL}, &failure);
        if (rf_is_lasting_fault(status))
            RF_TRY(rf_announce(p->t->settings, p->err, "statistics are left out: %s",
                               failure.message));
        else if (status != RF_OK)
            return rf_error_copy(p->err, &failure);
    }
    rf_text lost = {0};
    for (size_t k = 0; k < p->t->fields->count; k++)
        if (is_column(&p->t->fields->items[k]))
            RF_TRY(pool_column(p, g, &p->t->fields->items[k], all, &lost));
    if (!*lost.chars)
        return RF_OK;
    return rf_announce(p->t->settings, p->err,
                       "statistics that cannot be worked out for all the episodes are left out: %s",
                       lost.chars);
}

static rf_status plan_stats(const planning *p)
{
    size_t most = p->in->source_count + 1;
    givers g = {0, rf_calloc(most, sizeof(rf_dataset *)), rf_calloc(most, sizeof(uint64_t)),
                rf_calloc(most, sizeof(json_t *))};
    json_t *all = json_object();
    rf_status status =
        g.datasets && g.rows && g.stats && all ? pool_columns(p, &g, all) : rf_no_memory(p->err);
    rf_free(g.datasets);
    rf_free(g.rows);
    rf_free(g.stats);
    all = unless_failed(all, status == RF_OK);
    return status == RF_OK ? set(p, "stats", all) : status;
}

/* LeRobot's info.json, less what only describes its files. NULL if memory ran out. */
static json_t *lasting_info(const planning *p, const rf_dataset *source)
{
    static const char *const of_files[] = {"codebase_version",
                                           "total_episodes",
                                           "total_frames",
                                           "total_tasks",
                                           "total_videos",
                                           "total_chunks",
                                           "chunks_size",
                                           "data_path",
                                           "video_path",
                                           "splits",
                                           "fps",
                                           "features",
                                           "data_files_size_in_mb",
                                           "video_files_size_in_mb"};
    json_t *given = json_object_get(source->metadata, "info");
    json_t *info = given ? json_copy(given) : json_object(), *features = json_object();
    bool ok = info && features;
    for (size_t i = 0; i < RF_COUNT_OF(of_files); i++)
        json_object_del(info, of_files[i]);
    for (size_t k = 0; ok && k < p->t->fields->count; k++) {
        const rf_field *f = &p->t->fields->items[k];
        const json_t *feature = json_object_get(json_object_get(given, "features"), f->given_name);
        json_t *names = json_object_get(feature, "names");
        bool fits = !json_is_array(names) || f->given.ndim != 1 ||
                    json_array_size(names) == f->given.shape[0];
        if (is_column(f) && names && !json_is_null(names) && fits)
            ok = json_object_set_new(features, f->name, json_pack("{sO}", "names", names)) == 0;
    }
    if (ok && json_object_size(features))
        ok = json_object_set(info, "features", features) == 0;
    json_decref(features);
    return unless_failed(info, ok);
}

/* The first that has one gives it. */
static rf_status plan_info(const planning *p)
{
    json_t *old = p->t->existing ? json_object_get(p->t->existing->metadata, "info") : NULL;
    if (old)
        RF_TRY(set(p, "info",
                   p->t->settings->target->ops->rebuilds_metadata ? lasting_info(p, p->t->existing)
                                                                  : json_incref(old)));
    for (size_t i = 0; i < p->in->source_count; i++) {
        json_t *own = lasting_info(p, p->in->sources[i]),
               *common = json_object_get(p->root, "info");
        if (!common || !own) {
            RF_TRY(set(p, "info", own));
            continue;
        }
        bool is_lost = json_object_size(own) && !json_equal(own, common);
        json_decref(own);
        if (is_lost)
            RF_TRY(rf_announce(p->t->settings, p->err,
                               "%s: its info is left out, since an earlier one differs",
                               p->in->sources[i]->info.path));
    }
    return RF_OK;
}

/* What a later append needs, and cannot tell from the frames. */
static rf_status plan_encodings(const planning *p)
{
    const rf_dataset *existing = p->t->existing;
    json_t *old = existing ? json_object_get(existing->stored, "encodings") : NULL;
    if (existing)
        return json_is_object(old) ? set(p, "encodings", json_incref(old)) : RF_OK;
    json_t *all = json_object();
    bool ok = all;
    for (size_t k = 0; ok && k < p->t->fields->count; k++) {
        const rf_field *f = &p->t->fields->items[k];
        if (f->treatment == RF_AS_VIDEO && is_column(f) &&
            !rf_field_is_copied(f, p->t->settings, p->in->episodes->dataset))
            ok = json_object_set_new(all, f->name,
                                     json_pack("{si si}", "quality", (int)f->encoding.quality,
                                               "gop", (int)f->encoding.gop)) == 0;
    }
    return set(p, "encodings", unless_failed(all, ok));
}

static rf_status plan_columns(const planning *p)
{
    json_t *names = json_array();
    bool ok = names, has_all = true;
    for (size_t k = 0; ok && k < p->t->fields->count; k++) {
        const rf_field *f = &p->t->fields->items[k];
        has_all &= is_column(f) || f->per_episode || f->treatment == RF_DROP;
        ok = !is_column(f) || json_array_append_new(names, json_string(f->name)) == 0;
    }
    if (!has_all)
        json_array_clear(names);
    return set(p, "columns", unless_failed(names, ok));
}

static rf_status plan_forms(const planning *p, bool per_episode)
{
    const char *key = rf_forms_key(per_episode);
    if (p->t->existing) {
        json_t *old = json_object_get(p->t->existing->stored, key);
        return json_is_object(old) ? set(p, key, json_incref(old)) : RF_OK;
    }
    json_t *all = json_object();
    bool ok = all;
    for (size_t k = 0; ok && k < p->t->fields->count; k++) {
        const rf_field *f = &p->t->fields->items[k];
        if (f->per_episode != per_episode || !rf_field_is_read(f) || !f->gets_its_form_back)
            continue;
        json_t *form = rf_field_given_form(f);
        ok = form && (!json_object_size(form) || json_object_set(all, f->name, form) == 0);
        json_decref(form);
    }
    return set(p, key, unless_failed(all, ok));
}

rf_status rf_metadata_plan(rf_transaction *t, const rf_intake *in, rf_error *err)
{
    planning p = {t, in, t->metadata = json_object(), err};
    if (!p.root)
        return rf_no_memory(err);
    RF_TRY(plan_rate(&p));
    t->fps = rf_json_number(json_object_get(p.root, "fps"), 0);
    bool is_carried = !t->settings->target->ops->rebuilds_metadata;
    if (is_carried)
        RF_TRY(plan_tasks(&p));
    RF_TRY(plan_splits(&p));
    if (is_carried)
        RF_TRY(plan_stats(&p));
    RF_TRY(plan_forms(&p, false));
    RF_TRY(plan_forms(&p, true));
    if (*t->ended_log.chars)
        RF_TRY(set(&p, RF_ENDED_LOG_KEY, json_string(t->ended_log.chars)));
    RF_TRY(plan_info(&p));
    RF_TRY(plan_encodings(&p));
    return t->settings->target->ops->lists_columns ? plan_columns(&p) : RF_OK;
}

/* Adds the members below `end`, moved up by `shift`. */
static bool add_ids(json_t *all, json_t *splits, int64_t end, int64_t shift)
{
    bool ok = true;
    for (void *at = json_object_iter(splits); ok && at; at = json_object_iter_next(splits, at)) {
        json_t *members = json_object_iter_value(at),
               *ids = list_under(all, json_object_iter_key(at));
        ok = ids;
        for (size_t i = 0; ok && i < json_array_size(members); i++) {
            const json_t *member = json_array_get(members, i);
            if (json_is_integer(member) && json_integer_value(member) < end)
                ok = json_array_append_new(ids, json_integer(json_integer_value(member) + shift)) ==
                     0;
        }
    }
    return ok;
}

rf_status rf_metadata_text(const rf_transaction *t, char **out, rf_error *err)
{
    const rf_dataset *existing = t->existing;
    bool has_old_splits = existing && json_object_get(existing->metadata, "splits");
    *out = NULL;
    if (!json_object_size(t->metadata) && !(existing && existing->stored))
        return RF_OK;
    json_t *root = json_copy(t->metadata), *splits = json_object();
    uint64_t episodes = t->episodes + (existing ? existing->info.episodes : 0);
    bool ok = root && splits &&
              (!has_old_splits ||
               add_ids(splits, json_object_get(existing->stored, "splits"), t->first_id, 0)) &&
              add_ids(splits, json_object_get(root, "splits"), INT64_MAX, t->first_id) &&
              (!json_object_size(splits) || json_object_set(root, "splits", splits) == 0) &&
              json_object_set_new(root, "episodes", json_integer((json_int_t)episodes)) == 0;
    size_t size = ok ? json_dumpb(root, NULL, 0, JSON_COMPACT) : 0;
    if (size && size <= RF_MAX_STORED_METADATA_BYTES && (*out = rf_calloc(size + 1, 1)) &&
        json_dumpb(root, *out, size, JSON_COMPACT) != size)
        ok = false;
    json_decref(root);
    json_decref(splits);
    if (size > RF_MAX_STORED_METADATA_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "tasks, splits and statistics are over 256 MiB");
    return ok && *out ? RF_OK : rf_no_memory(err);
}
