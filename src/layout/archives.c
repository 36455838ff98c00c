/* A tar or zip file stands for the folder that it holds, which may then have any layout. */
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

static rf_status enter(const rf_opener *o, rf_cursor index, bool is_tar)
{
    rf_source *root;
    RF_TRY(rf_archive_open(o->dataset->source, index, &root, o->err));
    rf_opener inside = *o;
    inside.archives++;
    inside.member = NULL;
    bool is_whole = !o->member && !o->pattern;
    rf_status status = is_tar && is_whole ? rf_webdataset_open(o, root, index) : RF_DECLINED;
    if (status == RF_DECLINED)
        status = rf_opener_enter(&inside,
                                 o->member ? rf_source_create(root, "%s/%s", root->path, o->member)
                                           : rf_source_retain(root));
    rf_source_release(root);
    return status;
}

static rf_status from_file(const rf_opener *o, rf_cursor head)
{
    rf_scanned_file file = {.source = o->dataset->source};
    const char *path = file.source->path;
    bool is_zip = rf_take_magic(&head, "PK\3\4"), is_tar = rf_path_has_suffix(path, ".tar");
    if (!is_zip && !is_tar)
        return RF_DECLINED;
    if (o->archives == MOST_NESTED_ARCHIVES)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "archives are nested too deeply");
    rf_scanner scanner = {.scan = scan, .user = &is_zip};
    rf_digest_text(&scanner.key, "archive");
    rf_digest_number(&scanner.key, RF_ARCHIVE_INDEX_VERSION);
    rf_status status = rf_opener_scan(o, &scanner, &file, 1);
    if (status == RF_OK)
        status = enter(o, rf_cursor_over(file.index.items, file.index.count), !is_zip);
    rf_free(file.index.items);
    return status;
}

const rf_layout rf_archive_layout = {
    .name = "archive",
    .from_file = from_file,
    .noun = "a tar or zip file",
};
