/* A replay buffer is an episode log with a capacity. This is one collector's handle on it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include <reelfeed/buffer.h>

#include "base/opts.h"
#include "config/choices.h"
#include "layout/log/log.h"
#include "os/system.h"
#include "transaction/guards.h"

struct rf_buffer_writer {
    rf_path folder;
    rf_write_settings settings;
};

static const char *const codecs[] = {"none", "jpeg", "png", NULL};

static const rf_target raw = {
    .name = "a buffer", .frames = RF_FRAMES_AS_ARRAYS, .compressors = codecs, .ops = &rf_log_ops};
static const rf_target compressed = {
    .name = "a buffer", .frames = RF_FRAMES_AS_IMAGES, .ops = &rf_log_ops};

static rf_status set_capacity(const char *folder, rf_log_header *header, uint64_t capacity,
                              rf_error *err)
{
    rf_path path = rf_path_of("%s/" RF_LOG_LOCK, folder);
    rf_file_lock lock;
    if (json_object_set_new(header->tree, "capacity", json_integer((json_int_t)capacity)) != 0)
        return rf_no_memory(err);
    if (rf_os_lock(path.chars, O_CREAT | O_NOFOLLOW, 0666, true, &lock) != 0)
        return rf_fail_errno(err, errno, path.chars);
    rf_status status = rf_log_header_write(folder, header, err);
    rf_os_unlock(&lock);
    return status;
}

/* What is not asked for is as the buffer has it. */
static rf_status go_on(const char *folder, rf_log_header *header, rf_buffer_writer_opts *opts,
                       rf_error *err)
{
    const char *codec = rf_json_text(header->tree, "codec");
    if (!header->capacity)
        return rf_fail(err, RF_ERR_EXISTS, "%s is the log of a recording, and no buffer", folder);
    if (opts->fps > 0 && opts->fps != header->fps)
        return rf_fail(err, RF_ERR_ARGUMENT, "%s has %g fps, not %g", folder, header->fps,
                       opts->fps);
    if (!opts->codec && !opts->quality && strcmp(codec, "jpeg") == 0)
        opts->quality =
            (uint32_t)rf_min(rf_json_count(json_object_get(header->tree, "quality")), 100);
    opts->codec = opts->codec ? opts->codec : codec;
    if (opts->capacity && opts->capacity != header->capacity)
        return set_capacity(folder, header, opts->capacity, err);
    opts->capacity = header->capacity;
    return RF_OK;
}

static rf_status make_settings(rf_buffer_writer_opts opts, rf_write_settings *out, rf_error *err)
{
    size_t codec = opts.quality ? 1 : 0;
    if (opts.codec)
        RF_TRY(rf_choose_word(codecs, opts.codec, "codec", &codec, err));
    if (opts.flags & ~(uint64_t)RF_BUFFER_IN_MEMORY)
        return rf_fail(err, RF_ERR_ARGUMENT, "a flag is unknown to reelfeed " RF_VERSION);
    if (!opts.capacity || opts.capacity > RF_MAX_ROWS)
        return rf_fail(err, RF_ERR_ARGUMENT, "a new buffer needs a capacity, of up to 2^48 rows");
    rf_writer_opts own = RF_WRITER_OPTS(.codec = codecs[codec], .quality = opts.quality,
                                        .exact_fps = opts.fps, .threads = opts.threads);
    RF_TRY(rf_write_settings_make(&own, codec ? &compressed : &raw, out, err));
    out->capacity = opts.capacity;
    out->is_in_memory = opts.flags & RF_BUFFER_IN_MEMORY;
    return RF_OK;
}

static rf_status set_up(rf_buffer_writer *w, const char *path, rf_buffer_writer_opts opts,
                        rf_error *err)
{
    const char *folder = w->folder.chars;
    rf_log_header header;
    RF_TRY(rf_stage_resolve(path, &w->folder, err));
    rf_status status = rf_log_header_read(folder, &header, err);
    if (status == RF_OK)
        status = go_on(folder, &header, &opts, err);
    else if (status == RF_ABSENT && rf_exists(folder) &&
             (!rf_is_folder(folder) || rf_log_check_all_owned(folder, NULL) != RF_OK))
        status = rf_fail(err, RF_ERR_EXISTS, "%s is there already, and is no buffer", folder);
    if (status >= 0)
        status = make_settings(opts, &w->settings, err);
    rf_log_header_free(&header);
    RF_TRY(status);
    return rf_make_folder(folder, err);
}

rf_status rf_buffer_writer_create(const char *path, const rf_buffer_writer_opts *user_opts,
                                  rf_buffer_writer **out, rf_error *err)
{
    rf_buffer_writer_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    rf_buffer_writer *w = rf_calloc(1, sizeof *w);
    rf_status status = w ? set_up(w, path, opts, err) : rf_no_memory(err);
    if (status == RF_OK)
        *out = w;
    else
        rf_free(w);
    return status;
}

uint64_t rf_buffer_writer_capacity(const rf_buffer_writer *w)
{
    return w->settings.capacity;
}

static rf_status store(rf_transaction *t, const char *folder, rf_dataset *episode, rf_error *err)
{
    if (episode->info.rows > t->settings->capacity)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "an episode of %" PRIu64 " rows does not fit a capacity of %" PRIu64,
                       episode->info.rows, t->settings->capacity);
    RF_TRY(rf_fields_from(episode, NULL, t->fields, err));
    RF_TRY(rf_transaction_plan(t, folder, NULL, err));
    RF_TRY(rf_transaction_divert(t, &rf_log_ops, folder, err));
    RF_TRY(rf_transaction_add(t, &(rf_episode_ref){episode, 0}, 1, err));
    return t->ops->commit(t, err);
}

rf_status rf_buffer_writer_add(const rf_buffer_writer *w, const rf_input *columns,
                               const rf_input *data, rf_error *err)
{
    rf_dataset *episode;
    RF_TRY(rf_dataset_of_inputs(columns, data, &episode, err));
    rf_fields fields = {0};
    rf_transaction t = {.settings = &w->settings, .fields = &fields, .fps = w->settings.asked.fps};
    rf_status status = store(&t, w->folder.chars, episode, err);
    rf_transaction_free(&t);
    rf_fields_free(&fields);
    rf_dataset_release(episode);
    return status;
}

void rf_buffer_writer_free(rf_buffer_writer *w)
{
    rf_free(w);
}
