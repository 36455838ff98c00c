#include <inttypes.h>

#include "base/opts.h"
#include "layout/opener.h"
#include "write/targets.h"
#include "write/writer.h"

typedef struct conversion {
    rf_dataset **sources; /* at first the caller's, and then views of them */
    size_t count;
    rf_convert_opts choice;
    rf_writer *writer;
    RF_VEC(rf_episode_ref) episodes;
    uint64_t empty; /* episodes with no rows */
} conversion;

static rf_status choose_episodes(conversion *c, rf_error *err)
{
    uint64_t total = 0;
    c->episodes.count = c->empty = 0;
    for (size_t i = 0; i < c->count; i++)
        total += c->sources[i]->info.episodes;
    for (uint64_t i = 0; i < (c->choice.episodes ? c->choice.episode_count : total); i++) {
        uint64_t episode = c->choice.episodes ? c->choice.episodes[i] : i;
        if (episode >= total)
            return rf_fail(err, RF_ERR_RANGE, "no episode %" PRIu64 "; there are %" PRIu64, episode,
                           total);
        rf_dataset *const *source = c->sources;
        for (; episode >= (*source)->info.episodes; source++)
            episode -= (*source)->info.episodes;
        rf_episode_ref ref = {*source, episode};
        if (!(*source)->lengths[episode])
            c->empty++;
        else if (!RF_VEC_APPEND(c->episodes, &ref, 1))
            return rf_no_memory(err);
    }
    return c->episodes.count ? RF_OK
                             : rf_fail(err, RF_ERR_ARGUMENT, "there are no episodes to convert");
}

static rf_status announce_left_behind(const conversion *c, const rf_dataset *source, rf_error *err)
{
    const rf_write_settings *settings = &c->writer->settings;
    rf_text names = {0};
    for (size_t i = 0; !c->choice.columns && i < source->skipped.count; i++)
        if (source->skipped.items[i].kind != RF_SKIP_INDEX)
            rf_text_add(&names, "%s'%s'", *names.chars ? ", " : "",
                        source->skipped.items[i].info.name);
    if (*names.chars)
        RF_TRY(rf_announce(settings, err, "%s: what is not a column is left out: %s",
                           source->info.path, names.chars));
    bool has_others;
    RF_TRY(rf_dataset_has_other_attributes(source, &has_others, err));
    return has_others
               ? rf_announce(settings, err, "%s: its attributes are left out", source->info.path)
               : RF_OK;
}

static void put_view(conversion *c, size_t i, rf_dataset *view)
{
    rf_dataset_release(c->sources[i]);
    c->sources[i] = view;
}

static bool is_in_all(const conversion *c, const rf_named_column *wanted)
{
    for (size_t i = 0; i < c->count; i++) {
        const rf_column *own = rf_dataset_column_named(c->sources[i], wanted->info.name, true);
        if (!own || !rf_column_same_rows(own, wanted->column))
            return false;
    }
    return true;
}

/* Of one source's attributes, those that all the sources have alike. */
static rf_status keep_shared(conversion *c, size_t i, rf_error *err)
{
    const rf_named_columns *columns = &c->sources[i]->episode_columns;
    rf_names lost = {0};
    rf_text names = {0};
    rf_status status = RF_OK;
    for (size_t k = 0; status == RF_OK && k < columns->count; k++) {
        const rf_named_column *own = &columns->items[k];
        if (!own->is_attribute || is_in_all(c, own))
            continue;
        rf_text_add(&names, "%s'%s'", lost.count ? ", " : "", own->info.name);
        status = rf_names_add(&lost, rf_strdup(own->info.name)) ? RF_OK : rf_no_memory(err);
    }
    rf_dataset *view = NULL;
    if (status == RF_OK && lost.count)
        status = rf_announce(&c->writer->settings, err,
                             "%s: attributes that not all episodes have alike are left out: %s",
                             c->sources[i]->info.path, names.chars);
    if (status == RF_OK && lost.count)
        status = rf_dataset_without_episode_columns(c->sources[i], &lost, &view, err);
    if (view)
        put_view(c, i, view);
    rf_names_free(&lost);
    return status;
}

static rf_status add_tasks_of_target(const conversion *c, rf_task_list *tasks, rf_error *err)
{
    const char *target = c->writer->stage.target.chars;
    if (c->writer->settings.opts.mode != RF_WRITE_APPEND || !rf_is_taken(target))
        return RF_OK;
    rf_dataset *existing;
    RF_TRY(rf_dataset_open_as_stored(target, NULL, &existing, err));
    rf_status status = rf_task_list_add(tasks, existing, err);
    rf_dataset_release(existing);
    return status;
}

/* All get one list of tasks, in which those that the target has keep their numbers. */
static rf_status share_tasks(conversion *c, rf_error *err)
{
    rf_task_list tasks = {0};
    rf_status status = add_tasks_of_target(c, &tasks, err);
    for (size_t i = 0; status == RF_OK && i < c->count; i++)
        status = rf_task_list_add(&tasks, c->sources[i], err);
    for (size_t i = 0; status == RF_OK && i < c->count; i++) {
        const json_t *own = json_object_get(c->sources[i]->metadata, "tasks");
        rf_dataset *view = NULL;
        if (own && !json_equal(own, tasks.texts))
            status = rf_dataset_with_tasks(c->sources[i], &tasks, &view, err);
        if (view)
            put_view(c, i, view);
    }
    json_decref(tasks.texts);
    json_decref(tasks.numbers);
    return status;
}

static rf_status run(conversion *c, const char *path, rf_writer_opts *opts, rf_error *err)
{
    rf_path target;
    RF_TRY(choose_episodes(c, err)); /* only to fail before anything else is done */
    RF_TRY(rf_stage_resolve(path, &target, err));
    for (size_t i = 0; i < c->count; i++)
        RF_TRY(rf_guard_source(target.chars, c->sources[i], err));
    opts->flags |= RF_WRITER_ATOMIC;
    RF_TRY(rf_writer_create(path, opts, &c->writer, err));
    for (size_t i = 0; i < c->count; i++)
        RF_TRY(announce_left_behind(c, c->sources[i], err));
    for (size_t i = 0; i < c->count; i++)
        RF_TRY(keep_shared(c, i, err));
    for (size_t i = 0; c->choice.transforms && i < c->count; i++) {
        rf_dataset *view;
        RF_TRY(rf_dataset_transformed(c->sources[i], c->choice.transforms, &view, err));
        put_view(c, i, view);
    }
    RF_TRY(share_tasks(c, err));
    RF_TRY(choose_episodes(c, err));
    if (c->empty)
        RF_TRY(rf_announce(&c->writer->settings, err,
                           "%" PRIu64 " episodes with no rows are left out", c->empty));
    rf_intake in = {c->sources, c->count, c->choice.columns, c->episodes.items, c->episodes.count};
    RF_TRY(rf_writer_take(c->writer, &in, err));
    return rf_writer_close(c->writer, err);
}

rf_status rf_convert(rf_dataset *const *sources, size_t count, const rf_convert_opts *choice,
                     const char *path, const rf_writer_opts *user_opts, rf_error *err)
{
    conversion c = {0};
    rf_writer_opts opts;
    RF_TRY(rf_opts_read(&c.choice, sizeof c.choice, choice, err));
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    if (!(c.sources = rf_calloc(count, sizeof(rf_dataset *))))
        return rf_no_memory(err);
    for (; c.count < count; c.count++)
        c.sources[c.count] = rf_dataset_retain(sources[c.count]);
    rf_status status = run(&c, path, &opts, err);
    rf_writer_release(c.writer);
    while (c.count)
        rf_dataset_release(c.sources[--c.count]);
    rf_free(c.sources);
    rf_free(c.episodes.items);
    return status;
}
