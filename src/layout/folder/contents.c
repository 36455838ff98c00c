/* What a folder stands for: its arrays, with any recordings as their cameras, or else the one
 * dataset in it, or else the recordings alone. Whatever looks like data and is not used is named.
 */
#include "format/npz/npz.h"
#include "layout/archives.h"
#include "layout/folder/folder.h"
#include "layout/mcap/mcap.h"
#include "layout/naming.h"

#define NAMED_IN_WARNING 3
#define MOST_SKIPPED_FILES 100

typedef struct contents {
    rf_inventory inventory;
    rf_recordings recordings;
    size_t cameras; /* that have been added to arrays */
} contents;

#define FOR_ITEMS(item, c)                                                                         \
    for (rf_item *item = (c)->inventory.items.items;                                               \
         (c)->inventory.items.count &&                                                             \
         item < (c)->inventory.items.items + (c)->inventory.items.count;                           \
         item++)

static rf_source *source_of(const rf_opener *o, const char *path)
{
    return rf_source_create(o->dataset->source, "%s/%s", o->dataset->source->path, path);
}

static bool has_images(const rf_dataset *dataset)
{
    for (size_t i = 0; i < dataset->columns.count; i++)
        if (rf_column_has_frames(dataset->columns.items[i].column))
            return true;
    return false;
}

/* Beside arrays that have images, a video with no camera's name is a preview of those. */
static void pass_over_previews(const rf_opener *o, rf_recordings *recordings)
{
    bool expects_previews = o->described->videos != RF_ON && has_images(o->dataset);
    for (size_t i = 0; expects_previews && i < recordings->all.count; i++) {
        rf_recording *r = &recordings->all.items[i];
        if (r->camera && strcmp(r->camera, RF_UNNAMED_CAMERA) == 0) {
            rf_free(r->camera);
            r->camera = NULL;
        }
    }
}

static rf_status add_cameras(const rf_opener *o, contents *c, const rf_names *homes)
{
    if (o->described->videos == RF_OFF)
        return RF_OK;
    RF_TRY(rf_pair_recordings(o, homes, &c->recordings));
    RF_TRY(rf_droid_name_cameras(o, &c->inventory, &c->recordings));
    pass_over_previews(o, &c->recordings);
    RF_TRY(rf_recordings_measure(o, &c->recordings, false));
    rf_droid_trim_episodes(o, &c->recordings);
    RF_TRY(rf_add_cameras(o, &c->recordings, &c->cameras));
    if (c->cameras)
        rf_dataset_note_former(o->dataset, false, "\"videos\": False");
    return RF_OK;
}

/* With cameras it is the folder that is the dataset, and else the file. */
static rf_status open_one(const rf_opener *o, contents *c, const rf_item *item)
{
    rf_dataset *dataset = o->dataset;
    rf_source *folder = rf_source_retain(dataset->source);
    rf_names homes = {0};
    rf_status status = rf_opener_enter(o, source_of(o, item->path));
    if (status != RF_OK || !c->recordings.all.count) {
        rf_source_release(folder);
        return status;
    }
    rf_source *file = dataset->source;
    dataset->source = folder;
    if (!dataset->storage.count)
        status = rf_dataset_add_storage(dataset, rf_source_retain(file), o->err);
    if (status == RF_OK && !dataset->is_one_episode)
        status = rf_add_homes(dataset, item->path, (size_t)(rf_path_name(item->path) - item->path),
                              &homes, o->err);
    else if (status == RF_OK && !rf_names_add(&homes, rf_strndup(item->path, item->stem_end)))
        status = rf_no_memory(o->err);
    if (status == RF_OK)
        status = add_cameras(o, c, &homes);
    dataset->source = c->cameras ? folder : file;
    dataset->info.path = dataset->source->path;
    rf_source_release(c->cameras ? file : folder);
    rf_names_free(&homes);
    return status;
}

static rf_status open_npy_files(const rf_opener *o, const rf_names *paths, rf_names *homes)
{
    rf_opener folder = *o;
    folder.members = paths;
    rf_opener_note_listing(o);
    for (size_t i = 0; i < paths->count; i++)
        RF_TRY(rf_dataset_add_storage(o->dataset, source_of(o, paths->items[i]), o->err));
    RF_TRY(rf_opener_open_as(&folder, &rf_npy_folder_format, true));
    if (!o->dataset->is_one_episode)
        return rf_add_homes(o->dataset, "", 0, homes, o->err);
    return rf_names_add(homes, rf_strdup("")) ? RF_OK : rf_no_memory(o->err);
}

/* Those that are marked as used. */
static rf_status open_arrays(const rf_opener *o, contents *c)
{
    rf_names paths = {0}, homes = {0};
    const rf_item *last = NULL;
    rf_status status = RF_OK;
    FOR_ITEMS (item, c)
        if (item->is_used && !rf_names_add(&paths, rf_strdup((last = item)->path)))
            status = rf_no_memory(o->err);
    if (status == RF_OK && paths.count == 1 && last->kind == RF_ITEM_CONTAINER) {
        status = open_one(o, c, last);
    } else if (status == RF_OK && last) {
        status = last->kind == RF_ITEM_ARRAY ? open_npy_files(o, &paths, &homes)
                                             : rf_open_files(o, &paths, &homes);
        if (status == RF_OK)
            status = add_cameras(o, c, &homes);
    }
    rf_names_free(&paths);
    rf_names_free(&homes);
    return last ? status : RF_DECLINED;
}

static const rf_item *find_item(const contents *c, rf_item_kind kind, bool at_top)
{
    FOR_ITEMS (item, c)
        if (item->kind == kind && (!at_top || rf_item_is_at_top(item)))
            return item;
    return NULL;
}

static rf_status choose_arrays(const rf_opener *o, contents *c)
{
    FOR_ITEMS (item, c)
        item->is_used = false;
    if (find_item(c, RF_ITEM_CONTAINER, true) || !find_item(c, RF_ITEM_ARRAY, true))
        RF_TRY(rf_choose_series(o, &c->inventory));
    FOR_ITEMS (item, c)
        if (item->is_used)
            return RF_OK;
    FOR_ITEMS (item, c)
        item->is_used = item->kind == RF_ITEM_ARRAY;
    return RF_OK;
}

static bool has_chief_at_top(const contents *c)
{
    FOR_ITEMS (item, c)
        if (item->kind == RF_ITEM_CONTAINER && rf_item_is_at_top(item) &&
            !rf_format_at(item->format)->is_last_resort)
            return true;
    return false;
}

/* Whether the arrays that are chosen may only be notes on the recordings, such as a calibration. */
static bool may_be_notes(const contents *c)
{
    bool has_video_at_top = find_item(c, RF_ITEM_VIDEO, true);
    FOR_ITEMS (item, c) {
        if (!item->is_used)
            continue;
        if (item->kind == RF_ITEM_ARRAY)
            return true;
        if (rf_item_is_at_top(item))
            return has_video_at_top && rf_role_of_file(item->path) != RF_FILE_IS_EPISODE;
        return has_video_at_top || rf_format_at(item->format)->is_last_resort;
    }
    return false;
}

static rf_status find_recordings(const rf_opener *o, contents *c)
{
    rf_recordings_free(&c->recordings);
    c->cameras = 0;
    return rf_recordings_find(o, &c->inventory, &c->recordings);
}

static size_t count_misfits(const rf_dataset *dataset)
{
    size_t count = 0;
    for (size_t i = 0; i < dataset->skipped.count; i++)
        count += dataset->skipped.items[i].kind == RF_SKIP_MISFIT;
    return count;
}

/* Opens the arrays on trial. They are the dataset if they take most cameras, or have actions. */
static rf_status try_arrays(const rf_opener *o, contents *c, bool *are_dataset)
{
    rf_dataset_opts opts = *o->opts;
    rf_description described = *o->described;
    opts.columns = NULL;
    described.columns = NULL;
    rf_opener trial = *o;
    trial.opts = &opts;
    trial.described = &described;
    trial.may_enter = false;
    if (!(trial.dataset = rf_dataset_create(rf_source_retain(o->dataset->source))))
        return rf_no_memory(o->err);
    rf_status status = open_arrays(&trial, c);
    *are_dataset = c->cameras > count_misfits(trial.dataset);
    for (size_t i = 0; status == RF_OK && i < trial.dataset->columns.count; i++)
        *are_dataset |=
            strncmp(trial.dataset->columns.items[i].info.name, "action", strlen("action")) == 0;
    rf_dataset_release(trial.dataset);
    return status < 0 && !rf_is_lasting_fault(status) ? status : find_recordings(o, c);
}

/* RF_DECLINED if it is the recordings that are the dataset. */
static rf_status choose_between(const rf_opener *o, contents *c)
{
    const char *asked = rf_opener_asked_layout(o);
    bool has_video_at_top = find_item(c, RF_ITEM_VIDEO, true), are_dataset = true;
    if (asked && rf_is_layout_of_recordings(asked))
        return RF_DECLINED;
    rf_status status = choose_arrays(o, c);
    if (asked || rf_description_has_rule(o->described) || o->described->videos == RF_OFF ||
        has_chief_at_top(c))
        return status;
    if (status != RF_OK)
        return status == RF_ERR_FORMAT && has_video_at_top ? RF_DECLINED : status;
    if (may_be_notes(c))
        RF_TRY(try_arrays(o, c, &are_dataset));
    if (!are_dataset)
        return RF_DECLINED;
    if (has_video_at_top &&
        (find_item(c, RF_ITEM_CONTAINER, false) || find_item(c, RF_ITEM_ARRAY, false)))
        rf_dataset_note_former(o->dataset, false, "\"name\": \"video-files\"");
    return choose_arrays(o, c);
}

static rf_status open_inner_dataset(const rf_opener *o, contents *c, const rf_item *first)
{
    FOR_ITEMS (item, c) {
        if (item != first && (item->kind == RF_ITEM_DATASET || item->kind == RF_ITEM_CONTAINER))
            return rf_fail(
                o->err, RF_ERR_FORMAT,
                "the folder holds several datasets, such as %s and %s: name one, or open "
                "each and join them with concat",
                first->path, item->path);
        item->is_used = item == first;
    }
    return rf_opener_enter(o, source_of(o, first->path));
}

/* Lists the files with this suffix, and marks them alone as used. RF_DECLINED if there are none. */
static rf_status choose_by_suffix(const rf_opener *o, contents *c, const char *suffix,
                                  rf_names *paths)
{
    FOR_ITEMS (item, c) {
        item->is_used = rf_path_has_suffix(item->path, suffix);
        if (item->is_used && !rf_names_add(paths, rf_strdup(item->path)))
            return rf_no_memory(o->err);
    }
    return paths->count ? RF_OK : RF_DECLINED;
}

/* Bags of ROS's older formats cannot be read, but opening one says what to do. */
static rf_status open_bags(const rf_opener *o, contents *c)
{
    rf_names paths = {0};
    const rf_item *older = NULL;
    FOR_ITEMS (item, c)
        if (rf_path_has_suffix(item->path, ".bag") || rf_path_has_suffix(item->path, ".db3"))
            older = item;
    rf_status status = choose_by_suffix(o, c, ".mcap", &paths);
    if (status == RF_OK)
        status = rf_mcap_open_paths(o, &paths);
    else if (status == RF_DECLINED && older)
        status = rf_opener_enter(o, source_of(o, older->path));
    rf_names_free(&paths);
    return status;
}

static rf_status open_shards(const rf_opener *o, contents *c)
{
    rf_names paths = {0}, homes = {0};
    rf_status status = choose_by_suffix(o, c, ".tar", &paths);
    if (status == RF_OK && (status = rf_open_archives_together(o, &paths)) == RF_DECLINED)
        status = rf_open_files(o, &paths, &homes);
    rf_names_free(&paths);
    rf_names_free(&homes);
    return status;
}

static rf_status open_data(const rf_opener *o, contents *c)
{
    const rf_item *inner = find_item(c, RF_ITEM_DATASET, false);
    if (inner && !find_item(c, RF_ITEM_CONTAINER, true) && !find_item(c, RF_ITEM_VIDEO, true) &&
        !find_item(c, RF_ITEM_ARRAY, true))
        return open_inner_dataset(o, c, inner);
    RF_TRY(find_recordings(o, c));
    rf_status status = c->recordings.all.count ? choose_between(o, c) : choose_arrays(o, c);
    if (status == RF_OK)
        status = open_arrays(o, c);
    if (status != RF_DECLINED)
        return status;
    FOR_ITEMS (item, c)
        item->is_used = false;
    return rf_open_recordings(o, &c->recordings, false);
}

/* Links have led to those. */
static rf_status use_stored(const rf_opener *o, contents *c, const char *folder)
{
    rf_names stored = {0};
    bool ok = true, has_unused = false;
    FOR_ITEMS (item, c)
        has_unused |= !item->is_used;
    for (size_t i = 0; ok && has_unused && i < o->dataset->storage.count; i++)
        ok = rf_names_add(&stored, rf_strdup(o->dataset->storage.items[i]->path));
    rf_names_sort(&stored);
    FOR_ITEMS (item, c)
        if (!item->is_used)
            item->is_used = rf_names_have(&stored, rf_path_of("%s/%s", folder, item->path).chars);
    rf_names_free(&stored);
    return ok ? RF_OK : rf_no_memory(o->err);
}

static rf_status name_unused(const rf_opener *o, const contents *c)
{
    rf_text names = {0};
    size_t count = 0;
    FOR_ITEMS (item, c) {
        bool is_recording = item->kind == RF_ITEM_VIDEO || item->kind == RF_ITEM_FRAME;
        if (item->is_used || item->kind == RF_ITEM_METADATA ||
            (is_recording && o->described->videos == RF_OFF))
            continue;
        if (count < NAMED_IN_WARNING)
            rf_text_add(&names, "%s%s", count ? ", " : "", item->path);
        if (count++ < MOST_SKIPPED_FILES)
            RF_TRY(rf_dataset_skip(o->dataset, item->path, RF_SKIP_EXPECTED,
                                   "it is a file that is no part of the dataset", o->err));
    }
    if (count > NAMED_IN_WARNING)
        rf_text_add(&names, " and %zu more", count - NAMED_IN_WARNING);
    if (count)
        rf_dataset_note(o->dataset,
                        "did not use %s in the folder; name a file, or give layout={\"files\": "
                        "PATTERN}, to say what is meant",
                        names.chars);
    return RF_OK;
}

static rf_status refuse(const rf_opener *o, const contents *c)
{
    FOR_ITEMS (item, c) /* it cannot be read, but opening it says what to do */
        if (rf_item_is_at_top(item) && rf_path_has_suffix(item->path, ".zst"))
            return rf_opener_enter(o, source_of(o, item->path));
    rf_text seen = {0}, formats = {0};
    size_t others = c->inventory.files;
    for (size_t i = 0; i < RF_COUNT_OF(c->inventory.suffixes) && c->inventory.suffixes[i].files;
         i++) {
        const rf_suffix_count *own = &c->inventory.suffixes[i];
        rf_text_add(&seen, "%s%zu %s", i ? ", " : "", own->files,
                    *own->suffix ? own->suffix : "with no suffix");
        others -= own->files;
    }
    if (others)
        rf_text_add(&seen, ", %zu more", others);
    for (size_t i = 0; rf_format_at(i); i++)
        rf_text_add(&formats, "%s, ", rf_format_at(i)->suffixes[0]);
    return rf_fail(
        o->err, RF_ERR_FORMAT,
        "the folder holds no dataset that reelfeed can read. Its files are: %s. Pass a LeRobot "
        "or RLDS dataset, or a file or a folder of %s.mcap, .npy, videos or numbered images; for "
        "such files with another suffix, give layout={\"files\": PATTERN}",
        *seen.chars ? seen.chars : "none", formats.chars);
}

static void free_contents(contents *c)
{
    rf_recordings_free(&c->recordings);
    rf_inventory_free(&c->inventory);
}

rf_status rf_opener_open_contents(const rf_opener *o)
{
    contents c = {0};
    rf_path folder = rf_path_of("%s", o->dataset->source->path);
    rf_status status = rf_inventory_take(o, &c.inventory);
    if (status == RF_OK)
        status = open_data(o, &c);
    if (status == RF_DECLINED)
        status = open_bags(o, &c);
    if (status == RF_DECLINED)
        status = open_shards(o, &c);
    if (status == RF_OK)
        status = use_stored(o, &c, folder.chars);
    if (status == RF_OK)
        status = name_unused(o, &c);
    else if (status == RF_DECLINED)
        status = refuse(o, &c);
    free_contents(&c);
    return status;
}

static rf_status add_asked_cameras(const rf_opener *o, contents *c, const rf_names *homes)
{
    RF_TRY(rf_inventory_take(o, &c->inventory));
    RF_TRY(find_recordings(o, c));
    return add_cameras(o, c, homes);
}

/* Their captions may have matched too. */
static bool are_videos(const rf_names *paths)
{
    size_t videos = 0, texts = 0;
    for (size_t i = 0; i < paths->count; i++) {
        videos += rf_video_has_name(paths->items[i]);
        texts += rf_path_has_suffix(paths->items[i], ".txt");
    }
    return videos && videos + texts == paths->count;
}

static rf_status open_videos(const rf_opener *o, contents *c, rf_names *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        rf_item item = {.path = paths->items[i],
                        .stem_end = rf_stem_end(paths->items[i]),
                        .kind = RF_ITEM_VIDEO};
        if (!rf_video_has_name(item.path))
            continue;
        if (!RF_VEC_APPEND(c->inventory.items, &item, 1))
            return rf_no_memory(o->err);
        paths->items[i] = NULL;
    }
    RF_TRY(find_recordings(o, c));
    return rf_open_recordings(o, &c->recordings, true);
}

static bool all_have_suffix(const rf_names *paths, const char *suffix)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!rf_path_has_suffix(paths->items[i], suffix))
            return false;
    return paths->count;
}

static rf_status open_matches(const rf_opener *o, contents *c, rf_names *paths, rf_names *homes)
{
    if (all_have_suffix(paths, ".mcap"))
        return rf_mcap_open_paths(o, paths);
    rf_status status =
        all_have_suffix(paths, ".tar") ? rf_open_archives_together(o, paths) : RF_DECLINED;
    if (status != RF_DECLINED)
        return status;
    if (are_videos(paths))
        return open_videos(o, c, paths);
    RF_TRY(rf_open_files(o, paths, homes));
    return o->described->videos == RF_ON ? add_asked_cameras(o, c, homes) : RF_OK;
}

rf_status rf_opener_open_matches(const rf_opener *o, const char *pattern)
{
    contents c = {0};
    rf_names paths = {0}, homes = {0};
    rf_status status = rf_find_files(o, pattern, &paths);
    if (status == RF_OK)
        status = open_matches(o, &c, &paths, &homes);
    rf_names_free(&paths);
    rf_names_free(&homes);
    free_contents(&c);
    return status;
}
