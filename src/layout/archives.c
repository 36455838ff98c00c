/* A tar or zip file stands for the folder that it holds, which may then have any layout. */
#include "layout/archives.h"

#include "format/archive/archive.h"
#include "layout/layout.h"
#include "layout/scans.h"
#include "layout/webdataset.h"

#define MOST_NESTED_ARCHIVES 4

static rf_status scan(const void *is_zip, rf_index_reader *reader, const rf_source *source,
                      rf_byte_vec *out, rf_error *err)
{
    return (*(const bool *)is_zip ? rf_zip_scan : rf_tar_scan)(reader, source, out, err);
}

static rf_status get_indexes(const rf_opener *o, rf_indexed_file *files, size_t count, bool are_zip)
{
    if (o->archives == MOST_NESTED_ARCHIVES)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "archives are nested too deeply");
    rf_scanner scanner = {.scan = scan, .user = &are_zip};
    rf_digest_text(&scanner.key, "archive");
    rf_digest_number(&scanner.key, RF_ARCHIVE_INDEX_VERSION);
    return rf_opener_scan(o, &scanner, files, count);
}

static rf_cursor index_of(const rf_indexed_file *file)
{
    return rf_cursor_over(file->index.items, file->index.count);
}

static rf_status enter(const rf_opener *o, const rf_indexed_file *file, bool is_tar)
{
    rf_source *root;
    RF_TRY(rf_archive_open(file->source, file, 1, &root, o->err));
    rf_opener inside = *o;
    inside.archives++;
    inside.member = NULL;
    bool is_whole = !o->member && !o->pattern;
    rf_status status =
        is_tar && is_whole ? rf_webdataset_open(o, root, index_of(file)) : RF_DECLINED;
    if (status == RF_DECLINED)
        status = rf_opener_enter(&inside,
                                 o->member ? rf_source_create(root, "%s/%s", root->path, o->member)
                                           : rf_source_retain(root));
    rf_source_release(root);
    return status;
}

static rf_status from_file(const rf_opener *o, rf_cursor head)
{
    rf_indexed_file file = {.source = o->dataset->source};
    const char *path = file.source->path;
    bool is_zip = rf_take_magic(&head, "PK\3\4"), is_tar = rf_path_has_suffix(path, ".tar");
    if (!is_zip && !is_tar)
        return RF_DECLINED;
    rf_status status = get_indexes(o, &file, 1, is_zip);
    if (status == RF_OK)
        status = enter(o, &file, !is_zip);
    rf_free(file.index.items);
    return status;
}

enum {
    HAS_ARRAYS = 1,
    HAS_VIDEOS = 2
};

static unsigned kind_of(const char *path)
{
    for (size_t i = 0; rf_format_at(i); i++)
        if (!rf_format_at(i)->is_last_resort && rf_format_has_suffix(rf_format_at(i), path))
            return HAS_ARRAYS;
    return rf_video_has_name(path) ? HAS_VIDEOS : 0;
}

static bool complete_each_other(const rf_indexed_file *files, size_t count)
{
    unsigned all = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned own = 0;
        rf_cursor index = index_of(&files[i]);
        for (rf_archive_member m; rf_archive_index_next(&index, &m);)
            own |= kind_of(m.path);
        if (own == (HAS_ARRAYS | HAS_VIDEOS))
            return false;
        all |= own;
    }
    return all == (HAS_ARRAYS | HAS_VIDEOS);
}

/* Adds the names of all the folders on the way to each video. False if memory ran out. */
static bool list_video_folders(const rf_indexed_file *file, rf_names *out)
{
    rf_cursor index = index_of(file);
    for (rf_archive_member m; rf_archive_index_next(&index, &m);)
        for (const char *name = m.path, *end;
             kind_of(m.path) == HAS_VIDEOS && (end = strchr(name, '/')); name = end + 1)
            if (!rf_names_add(out, rf_strndup(name, (size_t)(end - name))))
                return false;
    return true;
}

/* Whether a file's own folder has the name of one of those. */
static bool is_filmed(const char *path, const rf_names *folders)
{
    return rf_names_have(folders, rf_path_name(rf_path_parent(path).chars));
}

static bool has_filmed_arrays(const rf_indexed_file *file, const rf_names *folders)
{
    rf_cursor index = index_of(file);
    for (rf_archive_member m; rf_archive_index_next(&index, &m);)
        if (kind_of(m.path) == HAS_ARRAYS && is_filmed(m.path, folders))
            return true;
    return false;
}

/* Takes the other arrays out of the index, and counts them. False if memory ran out. */
static bool keep_filmed(rf_indexed_file *file, const rf_names *folders, size_t *unfilmed)
{
    rf_byte_vec kept = {0};
    rf_cursor index = index_of(file);
    bool ok = true;
    for (rf_archive_member m; ok && rf_archive_index_next(&index, &m);) {
        if (kind_of(m.path) == HAS_ARRAYS && !is_filmed(m.path, folders))
            ++*unfilmed;
        else
            ok = rf_archive_index_add(&kept, m);
    }
    rf_free(file->index.items);
    file->index = kept;
    return ok;
}

/* People fetch a few archives of videos, but one archive has the arrays of all episodes. */
static rf_status enter_together(const rf_opener *o, rf_indexed_file *files, size_t count)
{
    rf_names folders = {0};
    size_t unfilmed = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = list_video_folders(&files[i], &folders);
    rf_names_sort(&folders);
    bool pairs_by_folder = false;
    for (size_t i = 0; i < count; i++)
        pairs_by_folder |= has_filmed_arrays(&files[i], &folders);
    for (size_t i = 0; ok && pairs_by_folder && i < count; i++)
        ok = keep_filmed(&files[i], &folders, &unfilmed);
    rf_names_free(&folders);
    if (!ok)
        return rf_no_memory(o->err);
    if (unfilmed)
        rf_dataset_note(o->dataset,
                        "left out %zu files of arrays whose videos are in no archive here",
                        unfilmed);
    rf_source *root;
    RF_TRY(rf_archive_open(o->dataset->source, files, count, &root, o->err));
    rf_opener inside = *o;
    inside.archives++;
    inside.pattern = NULL;
    return rf_opener_enter(&inside, root);
}

rf_status rf_open_archives_together(const rf_opener *o, const rf_names *paths)
{
    const rf_source *top = o->dataset->source;
    rf_indexed_file *files = rf_calloc(paths->count, sizeof *files);
    bool ok = files;
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = (files[i].source = rf_source_create(top, "%s/%s", top->path, paths->items[i]));
    rf_status status = ok ? get_indexes(o, files, paths->count, false) : rf_no_memory(o->err);
    if (status == RF_OK)
        status = !o->described->files && complete_each_other(files, paths->count)
                     ? enter_together(o, files, paths->count)
                     : RF_DECLINED;
    for (size_t i = 0; files && i < paths->count; i++) {
        rf_source_release(files[i].source);
        rf_free(files[i].index.items);
    }
    rf_free(files);
    return status;
}

const rf_layout rf_archive_layout = {
    .name = "archive",
    .from_file = from_file,
    .noun = "a tar or zip file",
};
