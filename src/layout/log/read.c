/* A log as a dataset of its own, or as the rest of the one that it lies beside. */
#include <stdlib.h>

#include "dataset/names.h"
#include "layout/layout.h"
#include "layout/lerobot/lerobot.h"
#include "layout/log/log.h"

rf_path rf_log_beside(const char *dataset)
{
    return rf_path_of("%s" RF_LOG_SUFFIX, dataset);
}

/* Takes over the column. */
static rf_status add_videos(const rf_opener *o, const char *name, rf_column *files)
{
    rf_video_file *videos = rf_calloc(files->rows, sizeof *videos);
    for (uint64_t e = 0; videos && e < files->rows; e++)
        videos[e] = (rf_video_file){.blobs = files, .blob_row = e, .id = rf_unique_id()};
    rf_status status = videos ? rf_opener_add_videos(o, name, videos) : rf_no_memory(o->err);
    rf_free(videos);
    rf_column_release(files);
    return status;
}

static rf_status add_column(const rf_opener *o, rf_log *log, size_t index)
{
    const rf_log_column *described = &log->header.columns.items[index];
    rf_column *column;
    if (rf_dataset_column_named(o->dataset, described->name, described->per_episode))
        return rf_fail(o->err, RF_ERR_CORRUPT, "two columns are named '%s'", described->name);
    RF_TRY(rf_log_column_create(log, index, &column, o->err));
    if (described->form == RF_LOG_VIDEO)
        return add_videos(o, described->name, column);
    if (described->form == RF_LOG_IMAGES)
        return rf_opener_add_bytes(o, described->name, column,
                                   (rf_image_reading){.is_flat = described->like.ndim == 2});
    if (!described->per_episode)
        return rf_opener_add(o, described->name, column);
    rf_status status = rf_dataset_add_episode_column(o->dataset, described->name, column, o->err);
    rf_column_release(column);
    return status;
}

static rf_status fill(const rf_opener *o, rf_log *log)
{
    rf_dataset *dataset = o->dataset;
    RF_TRY(rf_dataset_set_episodes(dataset, log->episodes, o->err));
    if (!(dataset->numbers = rf_calloc(log->episodes, sizeof *dataset->numbers)))
        return rf_no_memory(o->err);
    for (uint64_t e = 0; e < log->episodes; e++) {
        dataset->lengths[e] = rf_log_entry(log, e)[RF_ENTRY_ROWS];
        dataset->numbers[e] = log->first_number + e;
    }
    rf_dataset_pack_episodes(dataset);
    dataset->info.fps = log->header.fps;
    for (size_t k = 0; k < log->header.columns.count; k++)
        RF_TRY(add_column(o, log, k));
    return rf_dataset_number_episode_rows(dataset, o->err);
}

/* A segment goes only once all its episodes have been evicted, so readers leave those out, unless
 * they are asked for by their numbers. */
static rf_status keep_newest(const rf_opener *o, const rf_log *log)
{
    uint64_t rows = log->ends.items[log->episodes - 1], capacity = log->header.capacity;
    if (!capacity || rows <= capacity || o->opts->episodes)
        return RF_OK;
    uint64_t first = rf_first_above(log->ends.items, log->episodes, rows - capacity - 1) + 1;
    uint64_t count = rf_sub(log->episodes, first), *kept = rf_calloc(count, sizeof *kept);
    for (uint64_t i = 0; kept && i < count; i++)
        kept[i] = first + i;
    rf_status status =
        kept ? rf_dataset_keep_episodes(o->dataset, kept, count, o->err) : rf_no_memory(o->err);
    rf_free(kept);
    return status;
}

static bool claims_folder(const rf_names *entries)
{
    return rf_names_have(entries, RF_LOG_HEADER);
}

static rf_status from_folder(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    rf_log *log;
    if (!claims_folder(o->entries))
        return RF_DECLINED;
    if (dataset->source->store || dataset->source->archive)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED,
                       "an episode log is read only from a local folder: convert it first");
    dataset->info.format = "log";
    RF_TRY(rf_opener_set_layout(o, RF_LOG_LAYOUT));
    rf_status status = rf_log_open(dataset->source->path, &log, o->err);
    if (status != RF_OK)
        return status == RF_ABSENT ? RF_DECLINED : status;
    status = log->episodes ? fill(o, log) : rf_fail(o->err, RF_ERR_FORMAT, "it has no episodes");
    if (status == RF_OK)
        status = keep_newest(o, log);
    rf_log_release(log);
    return status;
}

static bool is_log(const rf_names *entries, const char *name)
{
    return rf_path_has_suffix(name, RF_LOG_SUFFIX);
}

const rf_layout rf_log_layout = {
    .name = RF_LOG_LAYOUT,
    .from_folder = from_folder,
    .claims_folder = claims_folder,
    .is_companion = is_log,
};

/* One that the log lacks was only found beside the dataset's own, and has no rows for the rest. */
static rf_status extend_columns(const rf_opener *o, const rf_dataset *rest, bool per_episode)
{
    rf_dataset *dataset = o->dataset;
    rf_named_columns *columns = per_episode ? &dataset->episode_columns : &dataset->columns;
    rf_named_columns joined = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < columns->count; i++) {
        const rf_named_column *named = &columns->items[i];
        const char *name = named->info.name;
        rf_column *parts[] = {NULL, rf_dataset_column_named(rest, name, per_episode)}, *both = NULL;
        if (!parts[1] || !rf_column_same_rows(named->column, parts[1]) ||
            (per_episode && !rf_dataset_has_all_episode_rows(dataset))) {
            status = rf_dataset_skip(dataset, name, RF_SKIP_MISFIT,
                                     "the episodes that are being recorded do not have it", o->err);
            continue;
        }
        status = rf_dataset_pack_column(dataset, named->column, per_episode, parts, o->err);
        if (status == RF_OK)
            status = rf_concat_column_create(parts, 2, &both, o->err);
        if (status == RF_OK)
            status = rf_named_columns_add_like(&joined, name, both, named, o->err);
        rf_column_release(parts[0]);
        rf_column_release(both);
    }
    rf_named_columns_free(columns);
    *columns = joined;
    return status;
}

static rf_status extend_episodes(const rf_opener *o, const rf_dataset *rest)
{
    rf_dataset *dataset = o->dataset;
    uint64_t before = dataset->info.episodes, added = rest->info.episodes;
    uint64_t *old = dataset->starts, *lengths = dataset->lengths;
    dataset->starts = NULL;
    rf_status status = rf_dataset_set_episodes(dataset, before + added, o->err);
    if (status != RF_OK) {
        rf_free(dataset->starts);
        dataset->starts = old;
        return status;
    }
    memcpy(dataset->lengths, lengths, before * sizeof *lengths);
    memcpy(dataset->lengths + before, rest->lengths, added * sizeof *lengths);
    rf_free(old);
    rf_dataset_pack_episodes(dataset);
    rf_free(dataset->numbers); /* a dataset that can be appended to counts from 0 */
    rf_free(dataset->episode_rows);
    dataset->numbers = dataset->episode_rows = NULL;
    return rf_dataset_number_episode_rows(dataset, o->err);
}

static rf_status join(const rf_opener *o, rf_log *log, const char *folder)
{
    rf_dataset *dataset = o->dataset;
    rf_opener own = *o;
    own.sample_row = 0;
    if (!(own.dataset = rf_dataset_create(rf_source_create(NULL, "%s", folder))))
        return rf_no_memory(o->err);
    rf_status status = fill(&own, log);
    for (int per_episode = 0; status == RF_OK && per_episode < 2; per_episode++)
        status = extend_columns(o, own.dataset, per_episode);
    if (status == RF_OK)
        status = extend_episodes(o, own.dataset);
    if (status == RF_OK && strcmp(dataset->info.format, "lerobot") == 0)
        status = rf_lerobot_add_logged(o, own.dataset);
    rf_dataset_release(own.dataset);
    /* Neither holds for all the episodes any more. */
    json_decref(dataset->stats);
    dataset->stats = json_null();
    dataset->info.version = 0;
    return status;
}

static bool goes_on_from(const rf_log_header *header, const rf_dataset *dataset)
{
    uint64_t rows = 0;
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        rows += dataset->lengths[e];
    return header->episodes_before == dataset->info.episodes && header->rows_before == rows;
}

rf_status rf_log_join(const rf_opener *o)
{
    rf_dataset *dataset = o->dataset;
    rf_path resolved;
    rf_log *log;
    /* A writer follows links, and so keeps its log beside what they lead to. */
    if (dataset->source->store || dataset->source->archive || o->opts->version ||
        !realpath(dataset->source->path, resolved.chars))
        return RF_OK;
    rf_path folder = rf_log_beside(resolved.chars);
    rf_status status = rf_log_open(folder.chars, &log, o->err);
    if (status != RF_OK)
        return status == RF_ABSENT ? RF_OK : status;
    bool has_ended = strcmp(rf_json_text(dataset->stored, RF_ENDED_LOG_KEY), log->header.id) == 0;
    if (log->episodes && !has_ended && goes_on_from(&log->header, dataset))
        status = join(o, log, folder.chars);
    else if (log->episodes && !has_ended)
        rf_dataset_note(dataset,
                        "left out the episodes in %s, which were recorded when it had others than "
                        "it has now; they join it when a writer appends",
                        folder.chars);
    rf_log_release(log);
    return status;
}
