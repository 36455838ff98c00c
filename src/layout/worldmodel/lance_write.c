/* The lance and lance_video formats: a main table, and side tables of videos and of episode data.
 *
 * An append commits the side tables first, and readers ignore their rows until the main table has
 * those episodes. A new dataset is staged with its side tables inside the main one, so that one
 * rename brings in all of them. They are moved out afterwards. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "dataset/names.h"
#include "format/lance/write_table.h"
#include "layout/worldmodel/lance.h"
#include "layout/worldmodel/lance_guards.h"
#include "layout/worldmodel/names.h"
#include "os/path.h"
#include "transaction/transaction.h"

#define INDEX_WINDOW 1024

enum {
    VIDEOS,
    EPISODES,
    MAIN,
    TABLES
};

static const char *const endings[TABLES] = {RF_VIDEOS_ENDING, RF_EPISODES_ENDING, ""};

typedef struct target {
    rf_lance_table_writer tables[TABLES];
    bool is_used[TABLES];
    uint64_t cameras;
} target;

static int table_of(const rf_field *f)
{
    return f->per_episode ? EPISODES : f->treatment == RF_AS_VIDEO ? VIDEOS : MAIN;
}

static rf_status declare_scalar(rf_lance_table_writer *w, const char *name, rf_dtype dtype,
                                const char *bytes_type, bool is_blob, rf_error *err)
{
    rf_column like;
    rf_column_init(&like, NULL, dtype, &(uint64_t){0}, 1);
    return rf_lance_table_declare(w, name, &like, bytes_type, is_blob, err);
}

static rf_status declare(const rf_transaction *t, int table, rf_error *err)
{
    rf_lance_table_writer *w = &((target *)t->target)->tables[table];
    RF_TRY(declare_scalar(w, "episode_idx", RF_INT32, NULL, false, err));
    if (table == VIDEOS) {
        RF_TRY(declare_scalar(w, "video_key", RF_STRING, NULL, false, err));
        return declare_scalar(w, "video_bytes", RF_BYTES, "large_binary", true, err);
    }
    if (table == MAIN)
        RF_TRY(declare_scalar(w, "step_idx", RF_INT32, NULL, false, err));
    for (const rf_field *f = t->fields->items; f < t->fields->items + t->fields->count; f++)
        if (f->treatment != RF_DROP && table_of(f) == table) {
            if (f->stored.is_frames)
                RF_TRY(declare_scalar(w, f->name, RF_BYTES, "binary", false, err));
            else
                RF_TRY(rf_lance_table_declare(w, f->name, &f->stored, "large_binary", false, err));
        }
    return RF_OK;
}

static rf_status read_id(const rf_opener *o, rf_lance_table *table, uint64_t row, int64_t *id)
{
    rf_column *column;
    const rf_array *array = NULL;
    RF_TRY(rf_lance_episode_column(o, table, &column));
    rf_status status =
        rf_dataset_read_rows(o->dataset, "episode_idx", column, row, 1, &array, o->err);
    if (status == RF_OK)
        *id = rf_array_integer(array, 0);
    rf_array_release(array);
    rf_column_release(column);
    return status;
}

/* Those that an append left behind when it was cut short. Other readers count on there being none.
 */
static rf_status drop_orphans(const rf_opener *o, rf_lance_table_writer *w, int64_t first_id)
{
    for (; w->base_fragments; w->base_fragments--) {
        uint64_t start = w->base_fragments > 1 ? w->base->ends.items[w->base_fragments - 2] : 0;
        for (uint64_t row = start; row < w->base->ends.items[w->base_fragments - 1]; row++) {
            int64_t id;
            RF_TRY(read_id(o, w->base, row, &id));
            if (id < first_id)
                return RF_OK;
        }
    }
    return RF_OK;
}

static rf_status check_shape(const rf_lance_table_writer *w, int table, rf_error *err)
{
    size_t step = rf_lance_table_leaf(w, "step_idx"), video = rf_lance_table_leaf(w, "video_bytes");
    const rf_lance_leaf *leaves = w->leaves.items;
    bool fits = table == VIDEOS
                    ? w->leaves.count == 3 && video != SIZE_MAX && leaves[video].is_blob
                    : table != MAIN || step == SIZE_MAX ||
                          (leaves[step].dtype >= RF_INT8 && leaves[step].dtype <= RF_UINT64 &&
                           !leaves[step].ndim && !leaves[step].lists);
    return fits
               ? RF_OK
               : rf_fail(err, RF_ERR_UNSUPPORTED,
                         "%s: its columns are not those of the layout, so it cannot be appended to",
                         w->path.chars);
}

static rf_status go_on(rf_transaction *t, const rf_opener *o)
{
    target *l = t->target;
    for (int table = MAIN; table >= 0; table--) {
        rf_lance_table_writer *w = &l->tables[table];
        if (!l->is_used[table])
            continue;
        w->path = table == MAIN ? t->path : rf_side_table_path(t->path.chars, endings[table]);
        w->staged = rf_path_of("%s/table%s", t->stage->work.chars, endings[table]);
        RF_TRY(rf_lance_table_go_on(w, o->plan, table == MAIN ? t->existing->info.version : 0,
                                    o->err));
        RF_TRY(check_shape(w, table, o->err));
        if (table != MAIN) {
            RF_TRY(drop_orphans(o, w, t->first_id));
        } else if (w->base->rows) {
            RF_TRY(read_id(o, w->base, w->base->rows - 1, &t->first_id));
            t->first_id += t->first_id < INT64_MAX;
        }
    }
    return RF_OK;
}

/* A path that is no table's names a folder for the tables. */
static bool is_table(const rf_transaction *t)
{
    return rf_path_has_suffix(t->path.chars, ".lance");
}

static rf_status lance_begin(rf_transaction *t, rf_error *err)
{
    target *l = t->target = rf_calloc(1, sizeof(target));
    if (!l)
        return rf_no_memory(err);
    l->is_used[MAIN] = true;
    for (const rf_field *f = t->fields->items; f < t->fields->items + t->fields->count; f++) {
        l->is_used[table_of(f)] |= f->treatment != RF_DROP;
        l->cameras += f->treatment == RF_AS_VIDEO;
    }
    if (t->existing) {
        rf_own_plan own;
        RF_TRY(rf_own_plan_begin(&own, err));
        rf_status status = go_on(
            t, &(rf_opener){.dataset = t->existing, .opts = NULL, .plan = &own.plan, .err = err});
        rf_own_plan_end(&own);
        return status;
    }
    rf_path root = rf_staged_path(t);
    for (int table = 0; table < TABLES; table++) {
        rf_path *staged = &l->tables[table].staged;
        *staged = !is_table(t) ? rf_path_of("%s/%s%s.lance", root.chars,
                                            rf_path_name(t->path.chars), endings[table])
                  : table == MAIN
                      ? root
                      : rf_path_of("%s/" RF_INCOMING_FOLDER "/%s", root.chars, endings[table]);
        if (l->is_used[table] && table != MAIN)
            RF_TRY(rf_guard_side_name(t->path.chars, endings[table], err));
        if (l->is_used[table])
            RF_TRY(declare(t, table, err));
        else if (is_table(t))
            RF_TRY(rf_make_folder(staged->chars, err));
    }
    return RF_OK;
}

/* Rows with `first`, `first + step` and so on, in whatever integers the column has. */
static rf_status put_counting(rf_lance_table_writer *w, const char *name, int64_t first,
                              int64_t step, uint64_t rows, rf_error *err)
{
    size_t leaf = rf_lance_table_leaf(w, name);
    if (leaf == SIZE_MAX)
        return RF_OK;
    rf_lance_file_writer *file;
    RF_TRY(rf_lance_table_file(w, &file, err));
    size_t width = w->leaves.items[leaf].item_bytes;
    if (first >= 0 && rf_add((uint64_t)first, (uint64_t)step * rows) >> (8 * width - 1))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "the type of %s is too small for more", name);
    for (uint64_t done = 0; done < rows;) {
        uint8_t bytes[INDEX_WINDOW * sizeof first];
        uint64_t count = rf_min(rows - done, INDEX_WINDOW);
        for (uint64_t i = 0; i < count; i++, done++)
            memcpy(bytes + i * width, &(int64_t){first + step * (int64_t)done}, width);
        RF_TRY(rf_lance_file_put(
            file, leaf, (rf_values){.rows = count, .data = bytes, .bytes = count * width}, err));
    }
    return RF_OK;
}

static bool are_utf8(rf_values values)
{
    for (uint64_t i = 0; i < values.rows; i++)
        if (!rf_is_utf8(rf_cursor_over(values.data + values.offsets[i],
                                       values.offsets[i + 1] - values.offsets[i])))
            return false;
    return true;
}

static rf_status lance_put(rf_transaction *t, const rf_piece *piece, rf_error *err)
{
    const rf_field *f = &t->fields->items[piece->field];
    rf_lance_table_writer *w = &((target *)t->target)->tables[table_of(f)];
    rf_lance_file_writer *file;
    RF_TRY(rf_lance_table_file(w, &file, err));
    if (f->stored.dtype == RF_STRING && !are_utf8(piece->values))
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "'%s' has a string that is not UTF-8, which Lance cannot hold", f->name);
    if (!piece->video)
        return rf_lance_file_put(file, rf_lance_table_leaf(w, f->name), piece->values, err);
    uint64_t length = strlen(f->name);
    RF_TRY(rf_lance_file_put(
        file, rf_lance_table_leaf(w, "video_key"),
        (rf_values){.rows = 1, .data = (const uint8_t *)f->name, .bytes = length}, err));
    RF_TRY(rf_lance_file_put_blob(file, rf_lance_table_leaf(w, "video_bytes"), piece->video, err));
    unlink(piece->video);
    return RF_OK;
}

static rf_status lance_end_episode(rf_transaction *t, uint64_t rows, rf_error *err)
{
    target *l = t->target;
    const uint64_t counts[TABLES] = {[VIDEOS] = l->cameras, [EPISODES] = 1, [MAIN] = rows};
    RF_TRY(put_counting(&l->tables[MAIN], "step_idx", 0, 1, rows, err));
    for (int table = 0; table < TABLES; table++) {
        if (!l->is_used[table])
            continue;
        RF_TRY(put_counting(&l->tables[table], "episode_idx",
                            (int64_t)((uint64_t)t->first_id + t->episodes), 0, counts[table], err));
        RF_TRY(rf_lance_table_end_rows(&l->tables[table], counts[table], err));
    }
    return RF_OK;
}

rf_status rf_lance_settle_sides(const rf_stage *stage, const char *table, rf_error *err)
{
    rf_path incoming = rf_path_of("%s/" RF_INCOMING_FOLDER, table);
    if (!rf_path_has_suffix(table, ".lance") || !rf_exists(incoming.chars))
        return RF_OK;
    for (int side = 0; side < MAIN; side++) {
        rf_path inner = rf_path_of("%s/%s", incoming.chars, endings[side]),
                outer = rf_side_table_path(table, endings[side]);
        if (!rf_exists(inner.chars))
            continue;
        bool is_old_side;
        RF_TRY(rf_guard_side(table, endings[side], &is_old_side, err));
        if (is_old_side)
            RF_TRY(rf_stage_discard(stage, outer.chars, err));
        if (rmdir(inner.chars) == 0) /* an empty one says that there is no such side */
            continue;
        if (errno != ENOTEMPTY && errno != EEXIST)
            return rf_fail_errno(err, errno, inner.chars);
        RF_TRY(rf_move(inner.chars, outer.chars, false, err));
    }
    rmdir(incoming.chars);
    return rf_sync(table, err);
}

static rf_status lance_commit(rf_transaction *t, rf_error *err)
{
    target *l = t->target;
    char *metadata;
    l->tables[MAIN].metadata_key = RF_METADATA_NAME;
    rf_status status = rf_metadata_text(t, &metadata, err);
    for (int table = 0; status == RF_OK && table < TABLES; table++)
        if (l->is_used[table])
            status = rf_lance_table_finish(&l->tables[table], table == MAIN ? metadata : NULL, err);
    rf_free(metadata);
    RF_TRY(status);
    for (int side = 0; !t->existing && side < MAIN; side++) {
        if (l->is_used[side])
            RF_TRY(rf_guard_side_name(t->path.chars, endings[side], err));
    }
    if (!t->existing) {
        RF_TRY(rf_transaction_publish(t, rf_staged_path(t).chars, err));
        return rf_lance_settle_sides(t->stage, t->path.chars, err);
    }
    RF_TRY(rf_lance_table_check_newest(&l->tables[MAIN], err));
    for (int table = 0; table < TABLES; table++)
        if (l->is_used[table])
            RF_TRY(rf_lance_table_commit(&l->tables[table], err));
    return RF_OK;
}

static void lance_destroy(rf_transaction *t)
{
    target *l = t->target;
    for (int table = 0; table < TABLES; table++)
        rf_lance_table_free(&l->tables[table]);
    rf_free(l);
}

static bool lance_is_reserved(const rf_field *f)
{
    bool is_step =
        strcmp(f->name, "step_idx") == 0 && (!f->per_episode || f->given.dtype == RF_INT32);
    return is_step || strcmp(f->name, "episode_idx") == 0;
}

/* Lance reads a dot as a step into a struct. */
static void lance_rename(rf_field *f)
{
    for (char *dot = f->name; (dot = strchr(dot, '.'));)
        *dot = '_';
}

static rf_treatment lance_fit(rf_field *f)
{
    const rf_column *given = &f->given;
    if (f->existing && !f->existing->is_frames && rf_column_same_rows(given, f->existing))
        return RF_AS_GIVEN;
    /* stable-worldmodel takes any bytes in the main table for images. */
    if (f->per_episode ? rf_dtype_is_text(given->dtype) : given->is_variable)
        return (f->per_episode || given->dtype == RF_STRING) && !given->ndim ? RF_AS_GIVEN
                                                                             : RF_DROP;
    uint64_t elements = rf_product(given->shape, given->ndim);
    if (!f->per_episode) {
        /* It reads only flat lists, and its own tables have them of float32. */
        bool is_cast =
            f->existing && f->existing->dtype == RF_FLOAT32 && given->dtype != RF_FLOAT32;
        rf_field_store_as(f, is_cast ? RF_FLOAT32 : given->dtype, &elements, 1);
        return !elements ? RF_DROP : is_cast ? RF_AS_FLOATS : RF_AS_GIVEN;
    }
    bool to_floats = f->existing && f->existing->dtype == RF_FLOAT32 && !given->is_variable;
    rf_field_store_as(f, to_floats ? RF_FLOAT32 : given->dtype, &elements, 0);
    if (given->ndim || given->is_variable)
        rf_column_make_ragged(&f->stored);
    return to_floats ? RF_AS_FLOATS : RF_AS_GIVEN;
}

/* A folder of tables is added to in its main table, under the lock that any other writer would
 * take. */
static rf_path lance_move_on(const char *path)
{
    return rf_format_has_suffix(&rf_lance_format, path) ? (rf_path){0} : rf_table_in_folder(path);
}

static rf_path lance_beside(const char *path, size_t index)
{
    return index < MAIN ? rf_side_table_path(path, endings[index]) : (rf_path){0};
}

static rf_status lance_recover(const rf_stage *stage, rf_error *err)
{
    return rf_lance_settle_sides(stage, stage->target.chars, err);
}

static const rf_target_ops ops = {
    .layout = RF_WORLDMODEL,
    .holds_nulls = true,
    .may_lack_texts = true,
    .has_own_names = true,
    .is_reserved = lance_is_reserved,
    .rename = lance_rename,
    .fit = lance_fit,
    .begin = lance_begin,
    .put = lance_put,
    .end_episode = lance_end_episode,
    .commit = lance_commit,
    .destroy = lance_destroy,
    .move_on = lance_move_on,
    .check_replaceable = rf_lance_check_replaceable,
    .check_beside = rf_guard_sides,
    .beside = lance_beside,
    .recover = lance_recover,
};

const rf_target rf_lance_target = {
    .name = "lance",
    .suffixes = {".lance"},
    .frames = RF_FRAMES_AS_IMAGES,
    .ops = &ops,
};

const rf_target rf_lance_video_target = {
    .name = "lance_video",
    .frames = RF_FRAMES_AS_VIDEOS,
    .ops = &ops,
};
