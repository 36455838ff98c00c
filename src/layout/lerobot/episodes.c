/* The episodes, and which files hold them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "column/texts.h"
#include "layout/lerobot/lerobot.h"
#include "os/system.h"

typedef struct listed {
    uint64_t number, length, row;
} listed;

typedef struct listing {
    RF_VEC(listed) episodes;
    json_t *tasks; /* each one's list, as JSON */
} listing;

static int by_number(const void *a, const void *b)
{
    uint64_t x = ((const listed *)a)->number, y = ((const listed *)b)->number;
    return (x > y) - (x < y);
}

static rf_status add_episode(listing *all, double number, double length, rf_error *err)
{
    if (!(number >= 0 && number <= (double)RF_MAX_ROWS && length >= 0 &&
          length <= (double)RF_MAX_ROWS))
        return rf_fail(err, RF_ERR_CORRUPT, "an episode has no episode_index, or no length");
    listed episode = {(uint64_t)number, (uint64_t)length, all->episodes.count};
    return RF_VEC_APPEND(all->episodes, &episode, 1) ? RF_OK : rf_no_memory(err);
}

static rf_status take_episode(void *user, json_t *line, rf_error *err)
{
    listing *all = user;
    char *tasks = json_dumps(json_object_get(line, "tasks"), JSON_ENCODE_ANY);
    int result = json_array_append_new(all->tasks, json_string_nocheck(tasks ? tasks : "[]"));
    free(tasks);
    return result == 0
               ? add_episode(all, (double)rf_json_count(json_object_get(line, "episode_index")),
                             (double)rf_json_count(json_object_get(line, "length")), err)
               : rf_no_memory(err);
}

/* By their numbers, and not by a listing, which not every server gives. */
rf_status rf_lerobot_find_episode_tables(rf_lerobot *l)
{
    uint64_t total = rf_json_count(json_object_get(l->info, "total_episodes")), rows = 0;
    for (unsigned chunk = 0, file = 0;;) {
        rf_text name = {0};
        rf_parquet_table *one;
        rf_text_add(&name, "meta/episodes/chunk-%03u/file-%03u.parquet", chunk, file);
        rf_status status = rf_lerobot_open_table(&l->o, name.chars, &one);
        /* A bucket that may not be listed refuses what it does not have. */
        if (status == RF_ABSENT || (status == RF_ERR_DENIED && rows >= total)) {
            if (!file)
                return l->episodes ? RF_OK : RF_ABSENT;
            chunk++;
            file = 0;
            continue;
        }
        RF_TRY(status);
        file++;
        rows += one->ends.items[0];
        if (!l->episodes) {
            l->episodes = one;
            continue;
        }
        status = rf_parquet_add(l->episodes, rf_source_retain(one->sources.items[0]),
                                one->ends.items[0], l->o.err);
        rf_parquet_release(one);
        RF_TRY(status);
    }
}

static rf_status read_table(rf_lerobot *l, listing *all, rf_column **tasks)
{
    const rf_array *numbers = NULL, *lengths = NULL;
    RF_TRY(rf_lerobot_find_episode_tables(l));
    rf_status status = rf_lerobot_episode_numbers(l, NULL, "episode_index", &numbers);
    if (status == RF_OK)
        status = rf_lerobot_episode_numbers(l, NULL, "length", &lengths);
    if (status == RF_OK && (!numbers || !lengths))
        status = rf_fail(l->o.err, RF_ERR_CORRUPT,
                         "its table of episodes lacks episode_index or length");
    for (size_t e = 0; status == RF_OK && e < numbers->shape[0]; e++)
        status =
            add_episode(all, rf_array_number(numbers, e), rf_array_number(lengths, e), l->o.err);
    rf_array_release(numbers);
    rf_array_release(lengths);
    RF_TRY(status);
    status = rf_parquet_column_create(l->o.plan, l->episodes, "tasks", RF_PARQUET_JSON, 0, tasks,
                                      l->o.err);
    return status == RF_ERR_KEY || status == RF_ERR_UNSUPPORTED ? RF_OK : status;
}

static rf_status set_episodes(const rf_opener *o, listing *all)
{
    rf_dataset *dataset = o->dataset;
    size_t count = all->episodes.count;
    if (!count)
        return rf_fail(o->err, RF_ERR_FORMAT, "it has no episodes");
    qsort(all->episodes.items, count, sizeof(listed), by_number);
    RF_TRY(rf_dataset_set_episodes(dataset, count, o->err));
    dataset->numbers = rf_calloc(count, sizeof(uint64_t));
    dataset->episode_rows = rf_calloc(count, sizeof(uint64_t));
    if (!dataset->numbers || !dataset->episode_rows)
        return rf_no_memory(o->err);
    for (size_t e = 0; e < count; e++) {
        const listed *episode = &all->episodes.items[e];
        if (e && episode->number == dataset->numbers[e - 1])
            return rf_fail(o->err, RF_ERR_CORRUPT, "it lists episode %" PRIu64 " twice",
                           episode->number);
        dataset->numbers[e] = episode->number;
        dataset->lengths[e] = episode->length;
        dataset->episode_rows[e] = episode->row;
    }
    rf_dataset_pack_episodes(dataset);
    return rf_dataset_extent(dataset) <= RF_MAX_ROWS
               ? RF_OK
               : rf_fail(o->err, RF_ERR_UNSUPPORTED, "more than 2^48 rows are not supported");
}

rf_status rf_lerobot_read_episodes(rf_lerobot *l)
{
    const rf_opener *o = &l->o;
    listing all = {.tasks = json_array()};
    rf_column *tasks = NULL;
    bool has_table = strncmp(rf_json_text(l->info, "codebase_version"), "v3", 2) == 0;
    rf_status status = has_table
                           ? read_table(l, &all, &tasks)
                           : rf_lerobot_read_lines(o, "meta/episodes.jsonl", take_episode, &all);
    if (status == RF_ABSENT)
        status =
            rf_fail(o->err, RF_ERR_FORMAT, "it has no %s",
                    has_table ? "meta/episodes/chunk-000/file-000.parquet, which finalize() writes"
                              : "meta/episodes.jsonl");
    if (status == RF_OK && !has_table)
        status = rf_texts_column_create(all.tasks, NULL, all.episodes.count, &tasks, o->err);
    if (status == RF_OK)
        status = set_episodes(o, &all);
    if (status == RF_OK && tasks)
        status = rf_dataset_add_episode_column(o->dataset, "tasks", tasks, o->err);
    rf_column_release(tasks);
    json_decref(all.tasks);
    rf_free(all.episodes.items);
    return status;
}

rf_status rf_lerobot_episode_numbers(const rf_lerobot *l, const char *camera, const char *name,
                                     const rf_array **out)
{
    char whole[RF_MAX_PATH];
    snprintf(whole, sizeof whole, "%s%s%s%s", camera ? "videos/" : "", camera ? camera : "",
             camera ? "/" : "", name);
    *out = NULL;
    return l->episodes ? rf_lerobot_read_column(&l->o, l->episodes, whole, false, out) : RF_OK;
}

typedef struct place {
    const char *camera;
    double episode, chunk, file;
} place;

/* Fields are as in Python's format(). Writers differ in their names for the chunk and the file. */
static bool expand(const char *template, place p, char *out, size_t capacity)
{
    size_t used = 0;
    for (const char *at = template; *at && used < capacity;) {
        if (*at != '{') {
            out[used++] = *at++;
            continue;
        }
        size_t length = strcspn(at, ":}");
        const char *end = strchr(at, '}');
        unsigned long width = at[length] == ':' ? strtoul(at + length + 1, NULL, 10) : 0;
        double number = rf_os_search(at, length, "chunk", 5)     ? p.chunk
                        : rf_os_search(at, length, "file", 4)    ? p.file
                        : rf_os_search(at, length, "episode", 7) ? p.episode
                                                                 : -1;
        if (end && p.camera && rf_os_search(at, length, "key", 3))
            used += (size_t)snprintf(out + used, capacity - used, "%s", p.camera);
        else if (end && number >= 0 && number <= (double)RF_MAX_ROWS && width < 32)
            used += (size_t)snprintf(out + used, capacity - used, "%0*" PRIu64, (int)width,
                                     (uint64_t)number);
        else
            return false;
        at = end + 1;
    }
    out[rf_min(used, capacity - 1)] = '\0';
    return used < capacity && rf_path_stays_inside(out, used);
}

const char *rf_lerobot_path_template(bool is_v3, bool is_video)
{
    static const char *const usual[2][2] = {
        {"data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
         "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"},
        {"data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
         "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"}};
    return usual[is_v3][is_video];
}

static const char *template_of(const rf_lerobot *l, const char *camera)
{
    const char *own = rf_json_text(l->info, camera ? "video_path" : "data_path");
    return *own ? own : rf_lerobot_path_template(l->episodes, camera);
}

rf_status rf_lerobot_file(const rf_lerobot *l, const char *camera, uint64_t chunk, uint64_t file,
                          rf_source **out)
{
    const rf_source *root = l->o.dataset->source;
    char name[RF_MAX_PATH];
    if (!expand(template_of(l, camera), (place){camera, -1, (double)chunk, (double)file}, name,
                sizeof name))
        return RF_ABSENT;
    return (*out = rf_source_create(root, "%s/%s", root->path, name)) ? RF_OK
                                                                      : rf_no_memory(l->o.err);
}

static rf_status walk(const rf_lerobot *l, const char *camera, const rf_array *chunks,
                      const rf_array *files, rf_file_fn *visit, void *user)
{
    const rf_dataset *dataset = l->o.dataset;
    const char *key = camera ? "video_path" : "data_path", *template = template_of(l, camera);
    char names[2][RF_MAX_PATH] = {"", ""};
    for (uint64_t e = 0; e < dataset->info.episodes; e++) {
        uint64_t row = dataset->episode_rows[e], number = dataset->numbers[e];
        /* A table that does not say has all in its first file. If not, that has too few rows. */
        uint64_t chunk = l->episodes ? 0 : number / l->chunks_size;
        place p = {camera, (double)number, chunks ? rf_array_number(chunks, row) : (double)chunk,
                   files ? rf_array_number(files, row) : 0};
        if (!expand(template, p, names[e % 2], sizeof *names))
            return rf_fail(l->o.err, RF_ERR_CORRUPT,
                           "its %s, '%s', gives no file inside it for episode %" PRIu64, key,
                           template, number);
        rf_source *source = NULL;
        if (strcmp(names[0], names[1]) != 0 &&
            !(source =
                  rf_source_create(dataset->source, "%s/%s", dataset->source->path, names[e % 2])))
            return rf_no_memory(l->o.err);
        RF_TRY(visit(user, e, source));
    }
    return RF_OK;
}

rf_status rf_lerobot_walk_files(const rf_lerobot *l, const char *camera, rf_file_fn *visit,
                                void *user)
{
    const rf_array *chunks = NULL, *files = NULL;
    rf_status status =
        rf_lerobot_episode_numbers(l, camera, camera ? "chunk_index" : "data/chunk_index", &chunks);
    if (status == RF_OK)
        status = rf_lerobot_episode_numbers(l, camera, camera ? "file_index" : "data/file_index",
                                            &files);
    if (status == RF_OK)
        status = walk(l, camera, chunks, files, visit, user);
    rf_array_release(chunks);
    rf_array_release(files);
    return status;
}
