#include "layout/folder/inventory.h"

#include <ctype.h>
#include <stdio.h>

#include "base/wait.h"
#include "layout/naming.h"

#define MOST_DEPTH 6
/* Beside a dataset, folders that are not named like a part of it are looked into only to name what
 * is unused, which must not take long. */
#define MOST_SIDE_FOLDERS 256
#define MOST_REMOTE_SIDE_FOLDERS 8

typedef struct walker {
    const rf_opener *o;
    rf_inventory *out;
    rf_names all;        /* every file's path, by bytes, if a store has listed them at once */
    size_t side_folders; /* that may still be listed */
} walker;

static const char *const foreign_suffixes[] = {
    ".pkl", ".pickle", ".pt",    ".pth",     ".safetensors", ".mat", ".csv", ".tfrecord", ".mcap",
    ".bag", ".db3",    ".arrow", ".feather", ".zst",         ".tar", ".zip", ".gz"};

size_t rf_stem_end(const char *path)
{
    const char *dot = strrchr(rf_path_name(path), '.');
    size_t end = dot && isalpha((unsigned char)dot[1]) ? (size_t)(dot - path) : strlen(path);
    return rf_path_has_suffix(path, ".zarr.zip") ? end - strlen(".zarr") : end;
}

/* A plot of an episode has that episode's number, and no frame's. */
static bool has_frame_number(const char *name)
{
    for (rf_name_number n = {0}; rf_next_number(name, rf_stem_end(name), &n);)
        if (n.word == n.start)
            return true;
    return false;
}

/* False if the name does not tell. */
static bool classify(const char *name, rf_item *item)
{
    for (item->format = 0; rf_format_at(item->format); item->format++)
        if (rf_format_has_suffix(rf_format_at(item->format), name)) {
            item->kind = RF_ITEM_CONTAINER;
            return true;
        }
    bool is_foreign = strstr(name, ".tfrecord");
    for (size_t i = 0; i < RF_COUNT_OF(foreign_suffixes); i++)
        is_foreign |= rf_path_has_suffix(name, foreign_suffixes[i]);
    if (rf_path_has_suffix(name, ".npy"))
        item->kind = RF_ITEM_ARRAY;
    else if (rf_video_has_name(name))
        item->kind = RF_ITEM_VIDEO;
    else if (rf_image_has_name(name) && has_frame_number(name))
        item->kind = RF_ITEM_FRAME;
    else if (rf_path_has_suffix(name, ".json") &&
             strncmp(name, "metadata", strlen("metadata")) == 0)
        item->kind = RF_ITEM_METADATA;
    else if (is_foreign)
        item->kind = RF_ITEM_FOREIGN;
    else
        return false;
    return true;
}

static void count_file(rf_inventory *inventory, const char *name)
{
    rf_suffix_count own = {0};
    snprintf(own.suffix, sizeof own.suffix, "%s", name + rf_stem_end(name));
    inventory->files++;
    for (size_t i = 0; i < RF_COUNT_OF(inventory->suffixes); i++) {
        rf_suffix_count *count = &inventory->suffixes[i];
        if (!count->files)
            *count = own;
        if (strcmp(count->suffix, own.suffix) == 0) {
            count->files++;
            return;
        }
    }
}

static rf_status add_item(walker *w, const char *path, rf_item item)
{
    item.path = rf_strdup(path);
    item.stem_end = item.kind == RF_ITEM_DATASET ? strlen(path) : rf_stem_end(path);
    if (item.path && RF_VEC_APPEND(w->out->items, &item, 1))
        return RF_OK;
    rf_free(item.path);
    return rf_no_memory(w->o->err);
}

static rf_status list_from_all(const walker *w, const char *path, rf_names *out)
{
    rf_path prefix = rf_path_of("%s/", path);
    size_t low = 0, length = strlen(prefix.chars);
    for (size_t high = w->all.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(w->all.items[middle], prefix.chars) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < w->all.count && strncmp(w->all.items[low], prefix.chars, length) == 0; low++) {
        const char *name = w->all.items[low] + length;
        size_t own = strcspn(name, "/");
        const char *last = out->count ? out->items[out->count - 1] : "";
        bool is_new = strncmp(last, name, own) != 0 || last[own];
        if (is_new && *name != '.' && !rf_names_add(out, rf_strndup(name, own)))
            return rf_no_memory(w->o->err);
    }
    rf_names_sort(out);
    return out->count ? RF_OK : RF_ABSENT;
}

/* RF_ABSENT for a file. A server is not asked about a name that has a suffix. */
static rf_status list(const walker *w, const char *path, rf_names *out)
{
    const rf_opener *o = w->o;
    const rf_source *root = o->dataset->source;
    bool is_remote = rf_source_is_remote(root);
    if (w->all.count)
        return list_from_all(w, path, out);
    if (is_remote && path[rf_stem_end(path)])
        return RF_ABSENT;
    rf_source *folder = rf_source_create(root, "%s/%s", root->path, path);
    if (!folder)
        return rf_no_memory(o->err);
    rf_status status = is_remote ? RF_OK : rf_folder_check(o->plan->index->io, folder, o->err);
    if (status == RF_OK)
        status = rf_folder_list(o->plan->index->io, folder, out, o->err);
    rf_source_release(folder);
    return status == RF_ERR_NOT_FOUND ? RF_ABSENT : status;
}

static bool is_dataset(const rf_names *entries)
{
    bool is_claimed =
        rf_names_have(entries, RF_DESCRIPTION_FILE) || rf_names_have(entries, "zarr.json");
    for (size_t i = 0; rf_format_at(i); i++)
        is_claimed |= rf_format_at(i)->marker && rf_names_have(entries, rf_format_at(i)->marker);
    for (size_t i = 0; rf_layout_at(i); i++)
        is_claimed |= rf_layout_at(i)->claims_folder && rf_layout_at(i)->claims_folder(entries);
    return is_claimed;
}

static bool is_passed_over(const rf_names *entries, const char *name)
{
    for (size_t i = 0; rf_layout_at(i); i++)
        if (rf_layout_at(i)->is_companion && rf_layout_at(i)->is_companion(entries, name))
            return true;
    return strcmp(name, "lost+found") == 0 || strcmp(name, "__MACOSX") == 0;
}

static bool may_hold_cameras(const char *path)
{
    size_t length = strcspn(path, "/");
    return rf_is_media_word(path, length) || rf_names_camera(path, length) ||
           rf_next_number(path, length, &(rf_name_number){0});
}

static rf_status walk(walker *w, const char *inside, const rf_names *entries, int depth);

static rf_status visit_unknown(walker *w, const char *path, int depth)
{
    bool is_at_side = !may_hold_cameras(path);
    if (is_at_side && !w->side_folders)
        return RF_OK;
    rf_names entries = {0};
    rf_status status = list(w, path, &entries);
    w->side_folders -= is_at_side && status == RF_OK;
    if (status == RF_ABSENT) {
        count_file(w->out, path);
        status = RF_OK;
    } else if (status == RF_OK && is_dataset(&entries)) {
        status = add_item(w, path, (rf_item){.kind = RF_ITEM_DATASET});
    } else if (status == RF_OK && depth < MOST_DEPTH) {
        status = walk(w, path, &entries, depth + 1);
    } else if (status == RF_OK || status == RF_ERR_DENIED || rf_is_lasting_fault(status)) {
        status = add_item(w, path, (rf_item){.kind = RF_ITEM_FOREIGN});
    }
    rf_names_free(&entries);
    return status;
}

static rf_status walk(walker *w, const char *inside, const rf_names *entries, int depth)
{
    RF_TRY(rf_check_in(NULL, w->o->err));
    for (size_t i = 0; i < entries->count; i++) {
        const char *name = entries->items[i];
        rf_path path = rf_path_of("%s%s%s", inside, depth ? "/" : "", name);
        rf_item item = {0};
        if (is_passed_over(entries, name))
            continue;
        if (rf_path_has_suffix(name, ".txt")) { /* there may be one beside each of many videos */
            count_file(w->out, name);
            continue;
        }
        if (!classify(name, &item)) {
            RF_TRY(visit_unknown(w, path.chars, depth));
            continue;
        }
        count_file(w->out, name);
        RF_TRY(add_item(w, path.chars, item));
    }
    return RF_OK;
}

rf_status rf_inventory_take(const rf_opener *o, rf_inventory *out)
{
    const rf_source *root = o->dataset->source;
    bool is_remote = rf_source_is_remote(root), has_data_at_top = false;
    for (size_t i = 0; i < o->entries->count; i++) {
        rf_item item;
        has_data_at_top |=
            classify(o->entries->items[i], &item) &&
            (item.kind == RF_ITEM_VIDEO ||
             (item.kind == RF_ITEM_CONTAINER && !rf_format_at(item.format)->is_last_resort));
    }
    walker w = {.o = o, .out = out, .side_folders = SIZE_MAX};
    rf_status status = RF_OK;
    if (has_data_at_top)
        w.side_folders = is_remote ? MOST_REMOTE_SIDE_FOLDERS : MOST_SIDE_FOLDERS;
    else if (is_remote) /* a request for each folder would take far longer */
        status = rf_folder_list_files(o->plan->index->io, root, &w.all, o->err);
    rf_names_sort_by_bytes(&w.all);
    if (status == RF_OK || status == RF_ERR_UNSUPPORTED)
        status = walk(&w, "", o->entries, 0);
    rf_names_free(&w.all);
    return status;
}

void rf_inventory_free(rf_inventory *inventory)
{
    for (size_t i = 0; i < inventory->items.count; i++)
        rf_free(inventory->items.items[i].path);
    rf_free(inventory->items.items);
}
