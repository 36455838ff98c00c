/* What a dataset had when it was opened, as JSON, and opening it as that again. Files grow by
 * episodes at their end, rows in their last episode, columns, tasks and statistics. */
#include <inttypes.h>

#include "base/hash.h"
#include "dataset/contents.h"

#define FORMAT "reelfeed.snapshot"
#define VERSION 1
#define SAMPLED_EPISODES 16

static json_t *digest_of_lengths(const rf_dataset *dataset)
{
    uint64_t digest = 0;
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        digest =
            rf_hash_add(rf_hash_add(digest, dataset->lengths[e]), rf_dataset_number_of(dataset, e));
    return json_sprintf("%016" PRIx64, digest);
}

/* A name need not be UTF-8, so the column goes by a digest. */
static rf_text key_of(const rf_named_column *named)
{
    const rf_column *column = named->column;
    uint64_t digest = rf_hash_text(column->dtype, named->info.name);
    for (uint32_t d = 0; d < column->ndim; d++)
        digest = rf_hash_add(digest, column->shape[d]);
    rf_text key = {0};
    rf_text_add(&key, "%016" PRIx64, digest);
    return key;
}

static json_t *keys_of(const rf_named_columns *columns)
{
    json_t *keys = json_object();
    for (size_t i = 0; keys && i < columns->count; i++) {
        rf_text key = key_of(&columns->items[i]);
        if (json_object_set(keys, key.chars, json_true()) != 0) {
            json_decref(keys);
            return NULL;
        }
    }
    return keys;
}

/* Each worker process does this, so frames are decoded only where there is nothing else. */
static rf_status sample(const rf_dataset *dataset, json_t **out, rf_error *err)
{
    const rf_named_column **columns = rf_calloc(dataset->columns.count, sizeof(rf_named_column *));
    if (!columns)
        return rf_no_memory(err);
    size_t count = 0;
    for (int takes_means = 0; takes_means < 2 && !count; takes_means++)
        for (size_t c = 0; c < dataset->columns.count; c++)
            if (rf_contents_takes_means(dataset->columns.items[c].column) == takes_means)
                columns[count++] = &dataset->columns.items[c];
    rf_contents contents = {0};
    rf_status status = rf_contents_add(&contents, dataset, columns, count, SAMPLED_EPISODES, err);
    rf_free(columns);
    return rf_contents_end(&contents, status, out, err);
}

rf_status rf_dataset_snapshot(rf_dataset *dataset, char **json, rf_error *err)
{
    if (dataset->parts.count || dataset->is_in_memory)
        return rf_fail(err, RF_ERR_ARGUMENT, "only a dataset that was opened has a snapshot");
    const json_t *stats = NULL; /* if they cannot be read, that is for whoever wants them to hear */
    if (rf_dataset_stats(dataset, &stats, err) == RF_ERR_NOMEM)
        return RF_ERR_NOMEM;
    json_t *contents;
    RF_TRY(sample(dataset, &contents, err));
    uint64_t episodes = dataset->info.episodes;
    json_t *root = json_pack("{ss si sI sI so so so so sO* sO*}", "format", FORMAT, "version",
                             VERSION, "episodes", (json_int_t)episodes, "last_length",
                             (json_int_t)(episodes ? dataset->lengths[episodes - 1] : 0), "lengths",
                             digest_of_lengths(dataset), "columns", keys_of(&dataset->columns),
                             "episode_columns", keys_of(&dataset->episode_columns), "contents",
                             contents, "metadata", dataset->metadata, "stats", stats);
    *json = root ? json_dumps(root, JSON_COMPACT) : NULL;
    json_decref(root);
    return *json ? RF_OK : rf_no_memory(err);
}

static rf_status refuse(const char *what, rf_error *err)
{
    return rf_fail(err, RF_ERR_IO, "its %s have changed since it was pickled, or its snapshot made",
                   what);
}

static rf_status restore_episodes(rf_dataset *dataset, const json_t *root, rf_error *err)
{
    uint64_t count = rf_json_count(json_object_get(root, "episodes"));
    uint64_t last_length = rf_json_count(json_object_get(root, "last_length"));
    if (count > dataset->info.episodes || (count && last_length > dataset->lengths[count - 1]))
        return refuse("episodes", err);
    if (count < dataset->info.episodes)
        RF_TRY(rf_dataset_keep_episodes(dataset, NULL, count, err));
    if (count)
        dataset->lengths[count - 1] = last_length;
    json_t *digest = digest_of_lengths(dataset);
    if (!digest)
        return rf_no_memory(err);
    bool is_same = json_equal(digest, json_object_get(root, "lengths"));
    json_decref(digest);
    return is_same ? RF_OK : refuse("episodes", err);
}

static rf_status restore_columns(rf_named_columns *columns, const json_t *keys, rf_error *err)
{
    rf_named_columns listed = {0};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < columns->count; i++) {
        const rf_named_column *named = &columns->items[i];
        rf_text key = key_of(named);
        if (!json_object_get(keys, key.chars))
            continue;
        status = rf_named_columns_add_like(&listed, named->info.name, named->column, named, err);
        if (status == RF_OK)
            listed.items[listed.count - 1].range = named->range;
    }
    rf_named_columns_free(columns);
    *columns = listed;
    return status == RF_OK && listed.count != json_object_size(keys) ? refuse("columns", err)
                                                                     : status;
}

static rf_status restore(rf_dataset *dataset, const json_t *root, rf_error *err)
{
    if (strcmp(rf_json_text(root, "format"), FORMAT) != 0)
        return rf_fail(err, RF_ERR_ARGUMENT, "that is not the snapshot of a reelfeed dataset");
    if (rf_json_count(json_object_get(root, "version")) != VERSION)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the snapshot is not of version %d, which reelfeed " RF_VERSION " reads",
                       VERSION);
    RF_TRY(restore_episodes(dataset, root, err));
    RF_TRY(restore_columns(&dataset->columns, json_object_get(root, "columns"), err));
    RF_TRY(
        restore_columns(&dataset->episode_columns, json_object_get(root, "episode_columns"), err));
    json_t *contents;
    RF_TRY(sample(dataset, &contents, err));
    bool differs = rf_contents_differ(contents, json_object_get(root, "contents"));
    json_decref(contents);
    if (differs)
        return refuse("episodes", err);
    json_t *metadata = json_object_get(root, "metadata");
    json_decref(dataset->metadata);
    dataset->metadata = json_is_object(metadata) ? json_incref(metadata) : NULL;
    json_decref(dataset->stats);
    dataset->stats = json_incref(json_object_get(root, "stats"));
    return RF_OK;
}

rf_status rf_dataset_restore(rf_dataset *dataset, const char *snapshot, rf_error *err)
{
    json_t *root = json_loads(snapshot, JSON_ALLOW_NUL, NULL);
    rf_status status = restore(dataset, root, err);
    json_decref(root);
    return status;
}
