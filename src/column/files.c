/* There may be millions of files, so nothing is remembered of one once its row is read. */
#include "column/files.h"
#include "column/inline_read.h"
#include "config/table.h"
#include "io/identity.h"
#include "os/path.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct files_column {
    rf_column column;
    uint64_t id;
    rf_source *folder;
    char *prefix, *suffix;
    rf_column *paths, *otherwise; /* in place of those two */
} files_column;

/* A recorder may have stored the path as it was on its own machine. */
static const char *inside_folder(const char *path)
{
    const char *images = *path == '/' ? strstr(path, "/images/") : NULL;
    return images ? images + 1 : path;
}

/* RF_ABSENT if the row has no file. */
static rf_status find_listed(const files_column *files, uint64_t row, rf_plan *plan,
                             const rf_source **out, rf_error *err)
{
    rf_scratch scratch = {0};
    char **paths;
    const uint64_t *blame = plan->blame;
    rf_status status = rf_read_strings_inline(
        plan, files->paths, (rf_rows){.ids = &row, .count = 1}, &scratch, &paths, err);
    plan->blame = blame;
    const char *path = status == RF_OK && *paths ? inside_folder(*paths) : "";
    if (status == RF_OK && !*path)
        status = files->otherwise || files->column.dtype == RF_STRING
                     ? RF_ABSENT
                     : rf_fail(err, RF_ERR_CORRUPT, "it names no file");
    if (status == RF_OK && !rf_path_stays_inside(path, strlen(path)))
        status = rf_fail(err, RF_ERR_CORRUPT, "its file, %s, lies outside the dataset", path);
    if (status == RF_OK)
        status = rf_index_source(plan->index, (rf_key){files->id, row, 0}, files->folder, path, out,
                                 err);
    rf_scratch_free(&scratch, plan->index);
    return status;
}

static rf_status find_file(const files_column *files, uint64_t row, rf_plan *plan,
                           const rf_source **out, rf_error *err)
{
    if (files->paths)
        return find_listed(files, row, plan, out, err);
    char name[RF_MAX_PATH];
    snprintf(name, sizeof name, "%s%" PRIu64 "%s", files->prefix, row, files->suffix);
    return rf_index_source(plan->index, (rf_key){files->id, row, 0}, files->folder, name, out, err);
}

static rf_status add_file(const files_column *files, rf_rows row, rf_plan *plan, rf_error *err)
{
    const rf_source *source;
    rf_status status = find_file(files, rf_row(row, 0), plan, &source, err);
    if (status == RF_ABSENT)
        return files->otherwise
                   ? files->otherwise->ops->locate(files->otherwise, row, plan, err)
                   : rf_plan_unit(plan, (rf_unit){.column = &files->column, .rows = row}, err);
    RF_TRY(status);
    RF_TRY(rf_index_probe(plan->index, source, err));
    uint64_t size = source->size;
    if (size > RF_MAX_ROW_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s: a row of over 1 GiB is not supported",
                       source->path);
    plan->needs_pins = true;
    RF_TRY(rf_plan_range(plan, (rf_range){source, 0, .size = size}, err));
    return rf_plan_unit(plan, (rf_unit){.column = &files->column, .rows = row, .value_bytes = size},
                        err);
}

static rf_status files_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    bool missed = false;
    for (size_t i = 0; i < rows.count && !plan->index->wanted; i++) {
        plan->blame = &rows.ids[i];
        RF_TRY(rf_note_miss(
            add_file((const files_column *)column, rf_rows_between(rows, i, i + 1), plan, err),
            &missed));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status files_decode(const rf_decode *work, rf_error *err)
{
    const rf_unit *unit = work->unit;
    if (!unit->range_count)
        return rf_sink_value(work->sink, unit->rows.ids, 0, RF_NULL_VALUE, err);
    rf_cursor bytes = rf_cursor_over(work->ranges->data, work->ranges->size);
    if (unit->column->dtype == RF_STRING) {
        rf_skip_byte_order_mark(&bytes);
        while (bytes.left && (bytes.at[bytes.left - 1] == '\n' || bytes.at[bytes.left - 1] == '\r'))
            bytes.left--;
    }
    return rf_sink_value(work->sink, unit->rows.ids, 0, rf_value_of(bytes.at, bytes.left), err);
}

static rf_status files_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                                rf_digest *digest, rf_error *err)
{
    const rf_source *source;
    RF_TRY(find_file((const files_column *)column, row, plan, &source, err));
    return rf_source_identify(plan->index, source, digest, err);
}

static void files_describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "a file a row");
}

static void files_destroy(rf_column *column)
{
    files_column *files = (files_column *)column;
    rf_source_release(files->folder);
    rf_column_release(files->paths);
    rf_column_release(files->otherwise);
    rf_free(files->prefix);
    rf_free(files->suffix);
    rf_free(files);
}

rf_status rf_files_column_create(rf_source *folder, const char *prefix, const char *suffix,
                                 uint64_t rows, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = files_locate,
                                      .decode = files_decode,
                                      .describe = files_describe,
                                      .destroy = files_destroy,
                                      .identify = files_identify};
    files_column *files = rf_calloc(1, sizeof *files);
    if (!files)
        return rf_no_memory(err);
    rf_column_init(&files->column, &ops, RF_BYTES, &rows, 1);
    files->id = rf_unique_id();
    files->folder = rf_source_retain(folder);
    files->prefix = rf_strdup(prefix);
    files->suffix = rf_strdup(suffix);
    if (!files->prefix || !files->suffix) {
        files_destroy(&files->column);
        return rf_no_memory(err);
    }
    *out = &files->column;
    return RF_OK;
}

rf_status rf_listed_files_column_create(rf_source *folder, rf_column *paths, rf_column *otherwise,
                                        rf_column **out, rf_error *err)
{
    RF_TRY(rf_files_column_create(folder, "", "", paths->rows, out, err));
    files_column *files = (files_column *)*out;
    files->paths = rf_column_retain(paths);
    files->otherwise = otherwise ? rf_column_retain(otherwise) : NULL;
    files->column.unit_bytes = rf_add(paths->unit_bytes, otherwise ? otherwise->unit_bytes : 0);
    return RF_OK;
}

rf_status rf_text_files_column_create(rf_source *folder, rf_column *paths, rf_column **out,
                                      rf_error *err)
{
    RF_TRY(rf_listed_files_column_create(folder, paths, NULL, out, err));
    (*out)->dtype = RF_STRING;
    return RF_OK;
}
