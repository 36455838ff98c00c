/* The folder and video formats. An append moves in ep_offset.npz, which shows whose the frames are
 * that follow it, then those and the longer arrays, and last ep_len.npz: until then, readers take
 * no notice of the rest. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "column/concat.h"
#include "dataset/names.h"
#include "format/npz/write.h"
#include "layout/worldmodel/folder_files.h"
#include "layout/worldmodel/names.h"
#include "os/path.h"
#include "transaction/transaction.h"

typedef struct place {
    rf_spool spool;
    const char *suffix; /* of a camera's images, once it has some */
} place;

typedef struct target {
    rf_path root;
    uint64_t first_episode, rows;
    rf_spool lengths, starts, metadata;
    place places[];
} target;

static rf_status folder_end_episode(rf_transaction *t, uint64_t rows, rf_error *err)
{
    target *d = t->target;
    RF_TRY(rf_spool_add(&d->lengths,
                        (rf_values){.rows = 1, .data = (uint8_t *)&rows, .bytes = sizeof(int32_t)},
                        err));
    RF_TRY(rf_spool_add(
        &d->starts, (rf_values){.rows = 1, .data = (uint8_t *)&d->rows, .bytes = sizeof d->rows},
        err));
    d->rows += rows;
    return RF_OK;
}

static const char *find_suffix(const rf_transaction *t, const rf_field *f)
{
    static const char *const suffixes[] = {".jpeg", ".jpg", ".png"};
    uint64_t e = 0;
    while (!t->existing->lengths[e])
        e++;
    for (size_t i = 0; i < RF_COUNT_OF(suffixes); i++)
        if (rf_exists(
                rf_path_of("%s/%s/ep_%" PRIu64 "_step_0%s", t->path.chars, f->name, e, suffixes[i])
                    .chars))
            return suffixes[i];
    return NULL;
}

static rf_status check_rewritable(const rf_transaction *t, const char *name,
                                  const rf_column *column, rf_error *err)
{
    /* The arrays are replaced one by one, so no row may change its place. */
    bool is_scattered = column && rf_column_is_concat(column);
    if (!is_scattered && rf_exists(rf_path_of("%s/%s.npz", t->path.chars, name).chars))
        return RF_OK;
    return rf_fail(err, RF_ERR_UNSUPPORTED,
                   "%s: cannot append to '%s', which %s; convert the dataset first", t->path.chars,
                   name,
                   is_scattered ? "does not have the episodes end to end" : "is not an .npz file");
}

static rf_status begin_field(rf_transaction *t, size_t k, rf_error *err)
{
    target *d = t->target;
    rf_field *f = &t->fields->items[k];
    if (f->stored.is_frames) {
        d->places[k].suffix = t->existing ? find_suffix(t, f) : NULL;
        return rf_make_folder(rf_path_of("%s/%s", d->root.chars, f->name).chars, err);
    }
    if (t->existing && !f->per_episode)
        RF_TRY(check_rewritable(t, f->name, f->existing, err));
    rf_path member =
        f->per_episode ? rf_path_of(RF_EPISODE_DATA_PREFIX "%s", f->name) : rf_path_of("arr_0");
    RF_TRY(rf_spool_open(&d->places[k].spool,
                         rf_path_of("%s/spool-%zu", t->stage->work.chars, k).chars, member.chars,
                         &f->stored, err));
    return rf_transaction_carry(t, k, err);
}

static rf_status open_marks(const rf_transaction *t, const char *name, rf_dtype dtype,
                            rf_spool *spool, rf_error *err)
{
    rf_column like;
    rf_column_init(&like, NULL, dtype, &(uint64_t){0}, 1);
    if (t->existing)
        RF_TRY(check_rewritable(t, name, NULL, err));
    return rf_spool_open(spool, rf_path_of("%s/%s", t->stage->work.chars, name).chars, "arr_0",
                         &like, err);
}

static rf_status folder_begin(rf_transaction *t, rf_error *err)
{
    target *d = t->target = rf_calloc(1, sizeof(target) + t->fields->count * sizeof(place));
    if (!d)
        return rf_no_memory(err);
    for (size_t i = 0; t->existing && i < t->existing->skipped.count; i++) {
        const rf_skipped *skipped = &t->existing->skipped.items[i];
        if (skipped->kind != RF_SKIP_INDEX && !rf_is_bystander(t->existing, skipped->info.name))
            return rf_fail(err, RF_ERR_UNSUPPORTED, "%s: appending would lose '%s'", t->path.chars,
                           skipped->info.name);
    }
    d->root = rf_staged_path(t);
    RF_TRY(rf_make_folder(d->root.chars, err));
    RF_TRY(open_marks(t, "ep_len", RF_INT32, &d->lengths, err));
    RF_TRY(open_marks(t, "ep_offset", RF_INT64, &d->starts, err));
    for (; t->existing && d->first_episode < t->existing->info.episodes; d->first_episode++)
        RF_TRY(folder_end_episode(t, t->existing->lengths[d->first_episode], err));
    for (size_t k = 0; k < t->fields->count; k++)
        if (t->fields->items[k].treatment != RF_DROP)
            RF_TRY(begin_field(t, k, err));
    return RF_OK;
}

/* Readers tell an image's format by its bytes, but find a camera's files by one suffix. */
static rf_status put_images(target *d, const rf_field *f, const rf_piece *piece, rf_error *err)
{
    const char **suffix = &d->places[piece->field].suffix;
    const rf_values *values = &piece->values;
    for (uint64_t i = 0; i < values->rows; i++) {
        rf_bytes file = {values->data + values->offsets[i],
                         values->offsets[i + 1] - values->offsets[i]};
        if (!*suffix)
            *suffix = rf_image_format_of(file) == RF_IMAGE_PNG ? ".png" : ".jpeg";
        rf_out out;
        RF_TRY(rf_out_open(&out,
                           rf_path_of("%s/%s/ep_%" PRIu64 "_step_%" PRIu64 "%s", d->root.chars,
                                      f->name, d->first_episode + piece->episode, piece->first + i,
                                      *suffix)
                               .chars,
                           err));
        rf_out_write(&out, file.data, file.size);
        RF_TRY(rf_out_close(&out, err));
    }
    return RF_OK;
}

static rf_status folder_put(rf_transaction *t, const rf_piece *piece, rf_error *err)
{
    target *d = t->target;
    const rf_field *f = &t->fields->items[piece->field];
    if (piece->video) {
        rf_path path = rf_path_of("%s/%s/ep_%" PRIu64 ".mp4", d->root.chars, f->name,
                                  d->first_episode + piece->episode);
        return rename(piece->video, path.chars) == 0 ? RF_OK
                                                     : rf_fail_errno(err, errno, path.chars);
    }
    rf_status status = f->stored.is_frames
                           ? put_images(d, f, piece, err)
                           : rf_spool_add(&d->places[piece->field].spool, piece->values, err);
    if (status != RF_OK)
        rf_error_prefix(err, "column '%s'", f->name);
    return status;
}

static rf_status write_npz(const target *d, const char *name, rf_spool *const *spools, size_t count,
                           rf_error *err)
{
    rf_path path = rf_path_of("%s/%s.npz", d->root.chars, name);
    RF_TRY(rf_make_folder(rf_path_parent(path.chars).chars, err));
    return rf_npz_write(path.chars, spools, count, err);
}

static rf_status spool_metadata(const rf_transaction *t, rf_spool *spool, rf_error *err)
{
    rf_column like;
    char *text;
    rf_column_init(&like, NULL, RF_UINT8, &(uint64_t){0}, 1);
    rf_status status = rf_metadata_text(t, &text, err);
    if (status == RF_OK && text)
        status = rf_spool_open(spool, rf_path_of("%s/metadata", t->stage->work.chars).chars,
                               RF_METADATA_NAME, &like, err);
    if (status == RF_OK && text)
        status = rf_spool_add(
            spool,
            (rf_values){.rows = strlen(text), .data = (uint8_t *)text, .bytes = strlen(text)}, err);
    rf_free(text);
    return status;
}

static rf_status write_arrays(const rf_transaction *t, rf_spool **with_lengths, rf_error *err)
{
    target *d = t->target;
    size_t count = 0;
    with_lengths[count++] = &d->lengths;
    for (size_t k = 0; k < t->fields->count; k++) {
        rf_spool *spool = &d->places[k].spool;
        if (spool->path && t->fields->items[k].per_episode)
            with_lengths[count++] = spool;
        else if (spool->path)
            RF_TRY(write_npz(d, t->fields->items[k].name, &spool, 1, err));
    }
    RF_TRY(spool_metadata(t, &d->metadata, err));
    if (d->metadata.path)
        with_lengths[count++] = &d->metadata;
    RF_TRY(write_npz(d, "ep_offset", &(rf_spool *){&d->starts}, 1, err));
    return write_npz(d, "ep_len", with_lengths, count, err);
}

static rf_status move_array(const rf_transaction *t, const char *name, rf_error *err)
{
    const target *d = t->target;
    return rf_move(rf_path_of("%s/%s.npz", d->root.chars, name).chars,
                   rf_path_of("%s/%s.npz", t->path.chars, name).chars, true, err);
}

static rf_status move_in(const rf_transaction *t, rf_error *err)
{
    const target *d = t->target;
    RF_TRY(rf_sync_tree(d->root.chars, err));
    for (size_t k = 0; k < t->fields->count; k++) {
        const rf_field *f = &t->fields->items[k];
        if (f->treatment == RF_DROP || !f->stored.is_frames)
            continue;
        RF_TRY(rf_remove_leftover_frames(t->existing, f->name, err));
        RF_TRY(rf_check_contents_fit(rf_path_of("%s/%s", d->root.chars, f->name).chars,
                                     rf_path_of("%s/%s", t->path.chars, f->name).chars, err));
    }
    RF_TRY(move_array(t, "ep_offset", err));
    for (size_t k = 0; k < t->fields->count; k++) {
        const rf_field *f = &t->fields->items[k];
        if (f->treatment == RF_DROP || f->per_episode)
            continue;
        if (f->stored.is_frames)
            RF_TRY(rf_move_contents(rf_path_of("%s/%s", d->root.chars, f->name).chars,
                                    rf_path_of("%s/%s", t->path.chars, f->name).chars, err));
        else
            RF_TRY(move_array(t, f->name, err));
    }
    return move_array(t, "ep_len", err);
}

static rf_status folder_commit(rf_transaction *t, rf_error *err)
{
    rf_spool **spools = rf_calloc(t->fields->count + 2, sizeof(rf_spool *));
    rf_status status = spools ? write_arrays(t, spools, err) : rf_no_memory(err);
    rf_free(spools);
    RF_TRY(status);
    return t->existing ? move_in(t, err)
                       : rf_transaction_publish(t, ((target *)t->target)->root.chars, err);
}

static void folder_destroy(rf_transaction *t)
{
    target *d = t->target;
    rf_spool_free(&d->lengths);
    rf_spool_free(&d->starts);
    rf_spool_free(&d->metadata);
    for (size_t k = 0; k < t->fields->count; k++)
        rf_spool_free(&d->places[k].spool);
    rf_free(d);
}

static bool folder_is_reserved(const rf_field *f)
{
    return !f->per_episode && rf_is_episode_mark(f->name);
}

/* stable-worldmodel takes any folder for a camera, and a name that begins with a dot is hidden. */
static void folder_rename(rf_field *f)
{
    for (char *c = f->name; !f->per_episode && *c; c++)
        if (*c == '/' || (*c == '.' && c == f->name))
            *c = '_';
}

static rf_treatment folder_fit(rf_field *f)
{
    return !f->given.is_variable || f->given.dtype == RF_STRING ? RF_AS_GIVEN : RF_DROP;
}

static const rf_target_ops ops = {
    .layout = RF_WORLDMODEL,
    .flattens_grey = true,
    .lists_columns = true,
    .has_own_names = true,
    .is_reserved = folder_is_reserved,
    .rename = folder_rename,
    .fit = folder_fit,
    .is_bystander = rf_is_bystander,
    .begin = folder_begin,
    .put = folder_put,
    .end_episode = folder_end_episode,
    .commit = folder_commit,
    .destroy = folder_destroy,
    .check_replaceable = rf_folder_check_replaceable,
};

const rf_target rf_folder_target = {
    .name = "folder",
    .frames = RF_FRAMES_AS_IMAGES,
    .ops = &ops,
};

const rf_target rf_video_target = {
    .name = "video",
    .frames = RF_FRAMES_AS_VIDEOS,
    .ops = &ops,
};
