/* What a log says of itself, which stays as it is but for a buffer's capacity. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "layout/log/log.h"

#include "os/system.h"
#include "transaction/json_file.h"

#define FORMAT "reelfeed.episode_log"
#define VERSION 1

static const char *const forms[] = {"array", "values", "images", "video"};

static rf_status parse_column(const json_t *tree, rf_log_column *out, rf_error *err)
{
    const json_t *sides = json_object_get(tree, "shape");
    uint64_t shape[RF_MAX_RANK] = {0};
    rf_dtype dtype = RF_BOOL;
    *out = (rf_log_column){.name = rf_json_text(tree, "name"),
                           .per_episode = json_is_true(json_object_get(tree, "per_episode"))};
    while (out->form < RF_LOG_VIDEO && strcmp(forms[out->form], rf_json_text(tree, "form")) != 0)
        out->form++;
    while (dtype < RF_BYTES && strcmp(rf_dtype_name(dtype), rf_json_text(tree, "dtype")) != 0)
        dtype++;
    bool is_known = *out->name && json_array_size(sides) < RF_MAX_RANK &&
                    strcmp(forms[out->form], rf_json_text(tree, "form")) == 0 &&
                    strcmp(rf_dtype_name(dtype), rf_json_text(tree, "dtype")) == 0;
    for (size_t d = 0; is_known && d < json_array_size(sides); d++)
        shape[d + 1] = rf_json_count(json_array_get(sides, d));
    if (is_known)
        rf_column_init(&out->like, NULL, dtype, shape, (uint32_t)json_array_size(sides) + 1);
    bool is_text = rf_dtype_is_text(dtype), is_ragged = out->form == RF_LOG_VALUES && !is_text;
    if (!is_known || !out->like.row_bytes || out->like.row_bytes > RF_MAX_ROW_BYTES ||
        (is_text && out->form != RF_LOG_VALUES) || (is_ragged && out->like.ndim) ||
        (out->per_episode && out->form >= RF_LOG_IMAGES))
        return rf_fail(err, RF_ERR_CORRUPT, "its column '%s' is not described in full", out->name);
    if (is_ragged)
        rf_column_make_ragged(&out->like);
    return RF_OK;
}

static rf_status take_tree(rf_log_header *h, rf_error *err)
{
    const json_t *columns = json_object_get(h->tree, "columns");
    if (strcmp(rf_json_text(h->tree, "format"), FORMAT) != 0)
        return rf_fail(err, RF_ERR_FORMAT, "it is not the header of an episode log");
    if (rf_json_count(json_object_get(h->tree, "version")) != VERSION)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "the log is not of version %d, which reelfeed " RF_VERSION " reads",
                       VERSION);
    h->id = rf_json_text(h->tree, "id");
    h->capacity = rf_json_count(json_object_get(h->tree, "capacity"));
    h->episodes_before = rf_json_count(json_object_get(h->tree, "episodes_before"));
    h->rows_before = rf_json_count(json_object_get(h->tree, "rows_before"));
    h->is_in_memory = json_is_true(json_object_get(h->tree, "in_memory"));
    h->fps = rf_json_number(json_object_get(h->tree, "fps"), 0);
    if (!*h->id || strlen(h->id) > 64 || h->capacity == UINT64_MAX ||
        !(h->fps >= 0 && h->fps < 1e9) || !json_array_size(columns) ||
        json_array_size(columns) > RF_MAX_COLUMNS)
        return rf_fail(err, RF_ERR_CORRUPT,
                       "its id, capacity, fps or columns are missing or wrong");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        rf_log_column *column = RF_VEC_PUSH(h->columns);
        if (!column)
            return rf_no_memory(err);
        RF_TRY(parse_column(json_array_get(columns, i), column, err));
    }
    return RF_OK;
}

rf_status rf_log_header_parse(rf_cursor text, rf_log_header *out, rf_error *err)
{
    *out = (rf_log_header){0};
    RF_TRY(rf_json_parse(text.at, text.left, &out->tree, err));
    return take_tree(out, err);
}

rf_status rf_log_header_read(const char *folder, rf_log_header *out, rf_error *err)
{
    rf_path path = rf_path_of("%s/" RF_LOG_HEADER, folder);
    char *text = NULL;
    *out = (rf_log_header){0};
    rf_status status = rf_is_folder(folder) || rf_exists(path.chars)
                           ? rf_read_small_file(path.chars, &text, err)
                           : RF_ERR_NOT_FOUND;
    if (status == RF_OK)
        status = rf_log_header_parse(rf_cursor_over(text, strlen(text)), out, err);
    rf_free(text);
    if (status == RF_ERR_NOT_FOUND)
        return RF_ABSENT;
    if (status != RF_OK)
        rf_error_name_file(err, path.chars);
    return status;
}

void rf_log_header_free(rf_log_header *header)
{
    json_decref(header->tree);
    rf_free(header->columns.items);
    *header = (rf_log_header){0};
}

static rf_log_form form_of(const rf_field *f)
{
    if (f->stored.is_frames)
        return f->treatment == RF_AS_VIDEO ? RF_LOG_VIDEO : RF_LOG_IMAGES;
    return f->stored.is_variable ? RF_LOG_VALUES : RF_LOG_ARRAY;
}

static json_t *describe_field(const rf_field *f)
{
    json_t *shape = json_array();
    bool ok = true;
    for (uint32_t d = 0; ok && d < f->stored.ndim; d++)
        ok = json_array_append_new(shape, json_integer((json_int_t)f->stored.shape[d])) == 0;
    json_t *column = ok ? json_pack("{ss ss ss sO sb}", "name", f->name, "form", forms[form_of(f)],
                                    "dtype", rf_dtype_name(f->stored.dtype), "shape", shape,
                                    "per_episode", f->per_episode)
                        : NULL;
    json_decref(shape);
    return column;
}

rf_status rf_log_header_make(const rf_transaction *t, rf_log_header *out, rf_error *err)
{
    uint64_t id[2];
    *out = (rf_log_header){0};
    if (rf_os_random(id, sizeof id) != 0)
        return rf_fail_errno(err, errno, "the random numbers");
    out->tree =
        json_pack("{ss si so sI sf sI sI ss si sb s[]}", "format", FORMAT, "version", VERSION, "id",
                  json_sprintf("%016" PRIx64 "%016" PRIx64, id[0], id[1]), "capacity",
                  (json_int_t)t->settings->capacity, "fps", t->fps, "episodes_before",
                  (json_int_t)t->episodes_before, "rows_before", (json_int_t)t->rows_before,
                  "codec", t->settings->opts.codec, "quality", (int)t->settings->opts.quality,
                  "in_memory", t->settings->is_in_memory, "columns");
    for (const rf_field *f = t->fields->items; f < t->fields->items + t->fields->count; f++) {
        if (f->treatment == RF_DROP)
            continue;
        if (!rf_is_utf8(rf_cursor_over(f->name, strlen(f->name))))
            return rf_fail(err, RF_ERR_UNSUPPORTED, "the name '%s' is not UTF-8", f->name);
        if (json_array_append_new(json_object_get(out->tree, "columns"), describe_field(f)) != 0)
            return rf_no_memory(err);
    }
    return take_tree(out, err);
}

rf_status rf_log_header_write(const char *folder, const rf_log_header *header, rf_error *err)
{
    rf_path path = rf_path_of("%s/" RF_LOG_HEADER, folder),
            staged = rf_path_of("%s.new", path.chars);
    RF_TRY(rf_remove_tree(staged.chars, err));
    RF_TRY(rf_json_write(staged.chars, header->tree, err));
    RF_TRY(rf_sync(staged.chars, err));
    return rf_move(staged.chars, path.chars, true, err);
}

rf_status rf_log_read_id(const char *folder, rf_text *out, rf_error *err)
{
    rf_log_header header;
    rf_status status = rf_log_header_read(folder, &header, err);
    *out = (rf_text){0};
    if (status == RF_OK)
        rf_text_add(out, "%s", header.id);
    rf_log_header_free(&header);
    /* One that cannot be read is never joined to a dataset either. */
    return status == RF_ERR_NOMEM || status == RF_ERR_IO ? status : RF_OK;
}
