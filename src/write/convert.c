#include <inttypes.h>

#include "base/opts.h"
#include "dataset/names.h"
#include "write/guards.h"
#include "write/writer.h"

typedef struct conversion {
    rf_dataset *const *sources;
    size_t count;
    rf_convert_opts choice;
    RF_VEC(rf_episode_ref) episodes;
    uint64_t empty; /* episodes with no rows */
} conversion;

static rf_status choose_episodes(conversion *c, rf_error *err)
{
    uint64_t total = 0;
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

static bool has_attributes(rf_dataset *source, const char *object)
{
    rf_batch *attributes = NULL;
    bool found = false;
    if (source->h5 && rf_dataset_attributes(source, object, &attributes, NULL) == RF_OK)
        for (size_t i = 0; i < rf_batch_count(attributes); i++)
            found |= !rf_episode_data_name(rf_batch_at(attributes, i)->name);
    rf_batch_release(attributes);
    return found;
}

static rf_status announce_left_behind(rf_dataset *source, const rf_write_settings *settings,
                                      rf_error *err)
{
    rf_text names = {0};
    for (size_t i = 0; i < source->skipped.count; i++)
        if (source->skipped.items[i].kind != RF_SKIP_INDEX)
            rf_text_add(&names, "%s'%s'", *names.chars ? ", " : "",
                        source->skipped.items[i].info.name);
    if (*names.chars)
        RF_TRY(rf_announce(settings, err, "%s: what is not a column is left out: %s",
                           source->info.path, names.chars));
    if (has_attributes(source, "/") || has_attributes(source, "data"))
        return rf_announce(settings, err, "%s: its attributes are left out", source->info.path);
    return RF_OK;
}

static rf_status run(conversion *c, const char *path, rf_writer_opts *opts, rf_writer **writer,
                     rf_error *err)
{
    rf_path target;
    RF_TRY(choose_episodes(c, err));
    RF_TRY(rf_stage_resolve(path, &target, err));
    for (size_t i = 0; i < c->count; i++)
        RF_TRY(rf_guard_source(target.chars, c->sources[i], err));
    opts->flags |= RF_WRITER_ATOMIC;
    RF_TRY(rf_writer_create(path, opts, writer, err));
    const rf_write_settings *settings = &(*writer)->settings;
    for (size_t i = 0; !c->choice.columns && i < c->count; i++)
        RF_TRY(announce_left_behind(c->sources[i], settings, err));
    if (c->empty)
        RF_TRY(
            rf_announce(settings, err, "%" PRIu64 " episodes with no rows are left out", c->empty));
    RF_TRY(rf_writer_take(*writer, c->sources, c->count, c->choice.columns, c->episodes.items,
                          c->episodes.count, err));
    return rf_writer_close(*writer, err);
}

rf_status rf_convert(rf_dataset *const *sources, size_t count, const rf_convert_opts *choice,
                     const char *path, const rf_writer_opts *user_opts, rf_error *err)
{
    conversion c = {sources, count};
    rf_writer_opts opts;
    RF_TRY(rf_opts_read(&c.choice, sizeof c.choice, choice, err));
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    rf_writer *writer = NULL;
    rf_status status = run(&c, path, &opts, &writer, err);
    rf_writer_release(writer);
    rf_free(c.episodes.items);
    return status;
}
