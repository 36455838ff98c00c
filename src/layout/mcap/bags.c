/* Which files make each episode. Only those of chosen episodes are looked at. */
#include <math.h>
#include <strings.h>

#include "column/texts.h"
#include "layout/layout.h"
#include "layout/mcap/mcap.h"

#define BAG_FILE "metadata.yaml"
#define CONVERT "convert it with 'rosbags-convert --src BAG --dst NEW --dst-storage mcap'"

typedef struct finder {
    const rf_opener *o;
    RF_VEC(rf_source *) sources;
    RF_VEC(uint64_t) ends; /* of each episode's among those */
    json_t *paths;         /* of the episodes, inside the dataset */
    char *const *found; /* the paths that were asked for in the folder at hand, or NULL for all */
    size_t found_count;
} finder;

/* Takes over the source. */
static rf_status add_source(finder *f, rf_source *source)
{
    if (source && RF_VEC_APPEND(f->sources, (void *)&source, 1))
        return RF_OK;
    rf_source_release(source);
    return rf_no_memory(f->o->err);
}

static rf_status add_file(finder *f, const char *folder, const char *name)
{
    const rf_source *root = f->o->dataset->source;
    return add_source(f, rf_source_create(root, "%s/%s%s", root->path, folder, name));
}

static rf_status end_episode(finder *f, const char *path, size_t length)
{
    bool is_text = rf_is_utf8(rf_cursor_over(path, length));
    bool ok = RF_VEC_APPEND(f->ends, &(uint64_t){f->sources.count}, 1) &&
              json_array_append_new(f->paths, json_stringn(path, is_text ? length : 0)) == 0;
    return ok ? RF_OK : rf_no_memory(f->o->err);
}

static rf_status parse_yaml(void *out, rf_cursor text, rf_error *err)
{
    return rf_yaml_parse((const char *)text.at, text.left, out, err);
}

/* A pattern may leave out some of a bag's splits, but one that is missing is still an error. */
static rf_status add_split(finder *f, const char *folder, const char *name)
{
    RF_TRY(add_file(f, folder, name));
    if (!f->found || rf_has_name((const char *const *)f->found, f->found_count,
                                 rf_path_of("%s%s", folder, name).chars))
        return RF_OK;
    rf_source *split = f->sources.items[f->sources.count - 1];
    rf_status status = rf_opener_probe(f->o, split);
    if (status == RF_OK) {
        f->sources.count--;
        rf_source_release(split);
    }
    return status == RF_ERR_NOT_FOUND ? RF_OK : status;
}

static rf_status add_listed(finder *f, const char *folder, const json_t *bag)
{
    const json_t *names = json_object_get(bag, "relative_file_paths");
    const char *storage = rf_json_text(bag, "storage_identifier"),
               *mode = rf_json_text(bag, "compression_mode");
    if (strcmp(storage, "sqlite3") == 0)
        return rf_fail(f->o->err, RF_ERR_UNSUPPORTED,
                       "a ROS 2 bag of .db3 files cannot be read in place; " CONVERT);
    if (*mode && strcasecmp(mode, "none") != 0)
        return rf_fail(f->o->err, RF_ERR_UNSUPPORTED,
                       "a bag that rosbag2 has compressed by file or by message cannot be read in "
                       "place; " CONVERT);
    if (!json_array_size(names))
        return rf_fail(f->o->err, RF_ERR_CORRUPT, "%s" BAG_FILE " lists no files", folder);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *path = json_string_value(json_array_get(names, i));
        RF_TRY(add_split(f, folder,
                         rf_path_name(path ? path : ""))); /* old ones have their folder too */
    }
    return RF_OK;
}

/* `folder` is empty, or ends with a slash. RF_ABSENT unless it has rosbag2's metadata. */
static rf_status add_bag(finder *f, const char *folder)
{
    json_t *root = NULL;
    rf_status status = rf_opener_read_file(f->o, rf_path_of("%s" BAG_FILE, folder).chars,
                                           parse_yaml, (void *)&root);
    const json_t *bag = json_object_get(root, "rosbag2_bagfile_information");
    if (status == RF_OK)
        status = bag ? add_listed(f, folder, bag) : RF_ABSENT;
    json_decref(root);
    return status;
}

/* A recorder that crashes leaves no metadata, but its files are still named after their folder. */
static bool is_split_of_folder(const rf_opener *o, const char *path)
{
    rf_path folder = rf_path_parent(rf_path_of("%s/%s", o->dataset->source->path, path).chars);
    const char *name = rf_path_name(path), *own = rf_path_name(folder.chars);
    if (strncmp(name, own, strlen(own)) != 0 || name[strlen(own)] != '_')
        return false;
    const char *number = name + strlen(own) + 1;
    return strcmp(number + strspn(number, "0123456789"), ".mcap") == 0;
}

/* These paths are all in one folder. */
static rf_status add_folder(finder *f, char *const *paths, size_t count)
{
    size_t length = (size_t)(rf_path_name(*paths) - *paths);
    size_t before = f->sources.count;
    f->found = paths;
    f->found_count = count;
    rf_status status = add_bag(f, rf_path_of("%.*s", (int)length, *paths).chars);
    if (status == RF_OK && f->sources.count == before) /* only strays were asked for */
        status = RF_ABSENT;
    if (status == RF_OK && f->sources.count - before < count)
        rf_dataset_note(f->o->dataset,
                        "%.*s" BAG_FILE
                        " does not list all the MCAP files beside it, and the others are not used",
                        (int)length, *paths);
    if (status != RF_ABSENT)
        return status == RF_OK ? end_episode(f, *paths, rf_sub(length, 1)) : status;
    bool is_one = count > 1;
    for (size_t i = 0; i < count; i++)
        is_one &= is_split_of_folder(f->o, paths[i]);
    if (is_one)
        rf_dataset_note(f->o->dataset,
                        "%s and the others beside it are read as one bag, which has no " BAG_FILE,
                        *paths);
    for (size_t i = 0; i < count; i++) {
        RF_TRY(add_file(f, "", paths[i]));
        if (!is_one)
            RF_TRY(end_episode(f, paths[i], strlen(paths[i])));
    }
    return is_one ? end_episode(f, *paths, rf_sub(length, 1)) : RF_OK;
}

static rf_status scan_file(const void *unused, rf_index_reader *reader, const rf_source *source,
                           rf_byte_vec *out, rf_error *err)
{
    return rf_mcap_scan(reader, source, out, err);
}

static rf_status read_bags(const finder *f, const uint8_t *is_chosen, rf_indexed_file *files,
                           rf_bag *bags)
{
    const rf_opener *o = f->o;
    size_t count = 0;
    for (uint64_t i = 0; i < f->sources.count; i++) {
        if (!is_chosen[rf_first_above(f->ends.items, f->ends.count, i)])
            continue;
        files[count++] = (rf_indexed_file){.source = f->sources.items[i]};
        RF_TRY(rf_dataset_add_storage(o->dataset, rf_source_retain(f->sources.items[i]), o->err));
    }
    if (!count)
        return rf_fail(o->err, RF_ERR_ARGUMENT,
                       "no episode is chosen, so its topics are not known");
    rf_scanner scanner = {.scan = scan_file};
    rf_digest_text(&scanner.key, "mcap");
    rf_digest_number(&scanner.key, RF_MCAP_INDEX_VERSION);
    RF_TRY(rf_opener_scan(o, &scanner, files, count));
    for (size_t e = 0; e < f->ends.count; e++) {
        size_t own = is_chosen[e] ? f->ends.items[e] - (e ? f->ends.items[e - 1] : 0) : 0;
        if (own)
            RF_TRY(rf_bag_read(o, files, own, &bags[e]));
        for (; own; own--, files++) {
            rf_free(files->index.items);
            files->index.items = NULL;
        }
    }
    return RF_OK;
}

static bool has_joints(const rf_bag *bag)
{
    bool found = false;
    for (size_t i = 0; i < bag->topics.count; i++)
        found |= rf_topic_is(bag->topics.items[i], "JointState") ||
                 rf_topic_is(bag->topics.items[i], "JointTrajectory");
    return found;
}

/* The first episode settles the order of the joints, and must do so for every subset alike. */
static rf_status read_first_for_joints(const finder *f, uint8_t *is_chosen, rf_indexed_file *files,
                                       rf_bag *bags)
{
    size_t first = 0;
    while (!is_chosen[first])
        first++;
    if (!first || f->o->described->joints || !has_joints(&bags[first]))
        return RF_OK;
    memset(is_chosen, false, f->ends.count);
    is_chosen[0] = true;
    rf_status status = read_bags(f, is_chosen, files, bags);
    if (rf_is_lasting_fault(status))
        rf_error_append(
            f->o->err,
            "; the first episode gives the joints' order, unless the layout lists 'joints'");
    return status;
}

/* Adds to the topic's entry, for people. False if memory ran out. */
static bool summarize(json_t *topics, const rf_topic *topic)
{
    const json_t *before = json_object_get(topics, topic->name);
    size_t count = topic->messages.count;
    uint64_t gap = 0, span = rf_topic_time(topic, count - 1) - rf_topic_time(topic, 0);
    for (size_t i = 1; i < count; i++)
        gap = rf_max(gap, rf_topic_time(topic, i) - rf_topic_time(topic, i - 1));
    double unit = (double)RF_NS_PER_SECOND;
    double seconds = json_number_value(json_object_get(before, "seconds")) + (double)span / unit;
    double longest =
        fmax(json_number_value(json_object_get(before, "longest_gap")), (double)gap / unit);
    json_int_t messages =
        json_integer_value(json_object_get(before, "messages")) + (json_int_t)count;
    json_int_t episodes = json_integer_value(json_object_get(before, "episodes")) + 1;
    json_t *entry = json_pack("{ss sI sI sf sf sf}", "type", topic->type, "episodes", episodes,
                              "messages", messages, "seconds", seconds, "rate",
                              seconds > 0 ? (double)(messages - episodes) / seconds : 0,
                              "longest_gap", longest);
    return json_object_set_new(topics, topic->name, entry) == 0;
}

static rf_status fill(const finder *f, const rf_bag *bags)
{
    const rf_opener *o = f->o;
    json_t *info = json_pack("{s{} s{}}", "topics", "joints");
    RF_TRY(rf_dataset_set_metadata(o->dataset, "info", info, o->err));
    for (size_t e = 0; e < f->ends.count; e++)
        for (size_t i = 0; i < bags[e].topics.count; i++)
            if (!summarize(json_object_get(info, "topics"), bags[e].topics.items[i]))
                return rf_no_memory(o->err);
    RF_TRY(rf_mcap_add_columns(o, bags, json_object_get(info, "joints")));
    rf_column *paths;
    RF_TRY(rf_texts_column_create(f->paths, NULL, f->ends.count, &paths, o->err));
    RF_TRY(rf_opener_add_episode_data(o, "path", paths));
    return rf_dataset_number_episode_rows(o->dataset, o->err);
}

static rf_status open_found(const finder *f)
{
    const rf_opener *o = f->o;
    o->dataset->info.format = "mcap";
    RF_TRY(rf_opener_set_layout(o, "topics"));
    if (o->described->align && o->described->fps > 0)
        return rf_fail(o->err, RF_ERR_ARGUMENT, "give the layout 'fps' or 'align', and not both");
    RF_TRY(rf_dataset_set_episodes(o->dataset, f->ends.count, o->err));
    uint8_t *is_chosen = NULL;
    rf_indexed_file *files = rf_calloc(f->sources.count, sizeof *files);
    rf_bag *bags = rf_calloc(f->ends.count, sizeof *bags);
    rf_status status =
        files && bags ? rf_opener_choose_episodes(o, &is_chosen) : rf_no_memory(o->err);
    if (status == RF_OK)
        status = read_bags(f, is_chosen, files, bags);
    if (status == RF_OK)
        status = read_first_for_joints(f, is_chosen, files, bags);
    if (status == RF_OK)
        status = fill(f, bags);
    for (size_t i = 0; files && i < f->sources.count; i++)
        rf_free(files[i].index.items);
    for (size_t e = 0; bags && e < f->ends.count; e++)
        rf_bag_free(&bags[e]);
    rf_free(is_chosen);
    rf_free(files);
    rf_free(bags);
    return status;
}

/* Opens what has been found, if `status` is RF_OK, and frees it. */
static rf_status finish(finder *f, rf_status status)
{
    if (status == RF_OK)
        status = open_found(f);
    for (size_t i = 0; i < f->sources.count; i++)
        rf_source_release(f->sources.items[i]);
    rf_free((void *)f->sources.items);
    rf_free(f->ends.items);
    json_decref(f->paths);
    return status;
}

rf_status rf_mcap_open_paths(const rf_opener *o, const rf_names *paths)
{
    finder f = {.o = o, .paths = json_array()};
    rf_status status = RF_OK;
    rf_opener_note_listing(o);
    for (size_t first = 0, end = 1; status == RF_OK && first < paths->count; first = end++) {
        const char *path = paths->items[first];
        size_t length = (size_t)(rf_path_name(path) - path);
        while (end < paths->count && strncmp(paths->items[end], path, length) == 0 &&
               !strchr(paths->items[end] + length, '/'))
            end++;
        status = add_folder(&f, paths->items + first, end - first);
    }
    return finish(&f, status);
}

static rf_status from_folder(const rf_opener *o)
{
    bool has_storage = false;
    for (size_t i = 0; i < o->entries->count; i++)
        has_storage |=
            strstr(o->entries->items[i], ".mcap") || strstr(o->entries->items[i], ".db3");
    if (!has_storage || !rf_names_have(o->entries, BAG_FILE))
        return RF_DECLINED;
    finder f = {.o = o, .paths = json_array()};
    rf_status status = add_bag(&f, "");
    const char *name = rf_path_name(o->dataset->source->path);
    if (status == RF_OK)
        status = end_episode(&f, name, strlen(name));
    return finish(&f, status == RF_ABSENT ? RF_DECLINED : status);
}

static rf_status from_file(const rf_opener *o, rf_cursor head)
{
    rf_source *source = o->dataset->source;
    if (rf_take_magic(&(rf_cursor){.at = head.at, .left = head.left}, "#ROSBAG V"))
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "a ROS 1 .bag is not read; " CONVERT);
    if (rf_path_has_suffix(source->path, ".db3"))
        return rf_fail(o->err, RF_ERR_UNSUPPORTED,
                       "a ROS 2 .db3 file cannot be read in place; " CONVERT);
    if (!rf_take_magic(&head, RF_MCAP_MAGIC))
        return RF_DECLINED;
    finder f = {.o = o, .paths = json_array()};
    const char *name = rf_path_name(source->path);
    rf_status status = add_source(&f, rf_source_retain(source));
    return finish(&f, status == RF_OK ? end_episode(&f, name, strlen(name)) : status);
}

const rf_layout rf_mcap_layout = {
    .name = "topics",
    .from_folder = from_folder,
    .from_file = from_file,
    .noun = "MCAP",
};
