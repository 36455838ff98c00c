/* libhdf5 changes a file in many places, in no safe order. So it only ever gets a staged file: to
 * append, a copy of the dataset, which then takes its place. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataset/names.h"
#include "format/hdf5/write_library.h"
#include "layout/worldmodel/hdf5_pending.h"
#include "layout/worldmodel/names.h"

/* Of a column with small rows: what one read of the page cache brings anyway. */
#define SMALL_CHUNK_BYTES RF_KIB(4)
#define WRITE_BACK_BYTES RF_MIB(32)

typedef struct array {
    hid_t id, type;
    uint64_t next; /* row */
    /* An attribute is written in one piece, so an episode column is gathered here. */
    rf_byte_vec bytes;
    RF_VEC(uint64_t) offsets;
} array;

typedef struct target {
    hid_t file;
    int fd; /* libhdf5's */
    struct stat original;
    uint64_t rows, unsynced;
    array lengths, starts;
    array arrays[];
} target;

static rf_status open_array(const rf_transaction *t, const char *name, array *a, rf_error *err)
{
    const target *h = t->target;
    hid_t id = H5Dopen2(h->file, name, H5P_DEFAULT), space = H5Dget_space(id);
    hid_t creation = H5Dget_create_plist(id), type = H5Dget_type(id);
    hsize_t most[H5S_MAX_RANK] = {0}, chunk[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, NULL, most);
    bool can_grow =
        rank > 0 && most[0] == H5S_UNLIMITED && H5Pget_chunk(creation, rank, chunk) == rank;
    bool is_padded = H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) <= 0;
    bool has_filters = H5Pall_filters_avail(creation) > 0;
    /* The chunks that are being filled must stay in the cache, or they are packed again and again.
     */
    uint64_t band_bytes = H5Tget_size(type) * chunk[0];
    for (int d = 1; can_grow && d < rank; d++)
        band_bytes = rf_mul(band_bytes, rf_round_up(rf_min(most[d], RF_MAX_ROW_BYTES), chunk[d]));
    if (H5Tget_class(type) == H5T_STRING) /* ASCII and UTF-8 do not convert */
        H5Tset_cset(a->type, H5Tget_cset(type));
    H5Tclose(type);
    H5Pclose(creation);
    H5Sclose(space);
    H5Dclose(id);
    RF_TRY(rf_libhdf5_check(rank, err));
    if (!can_grow || is_padded || !has_filters)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "%s: cannot append to '%s', which has %s; convert the file first",
                       t->existing->info.path, name,
                       !can_grow   ? "a fixed number of rows"
                       : is_padded ? "strings of a fixed length"
                                   : "a filter that libhdf5 lacks");
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, H5D_CHUNK_CACHE_NSLOTS_DEFAULT,
                       rf_min(band_bytes, RF_MAX_CHUNK_BYTES), 1);
    a->id = H5Dopen2(h->file, name, access);
    H5Pclose(access);
    return rf_libhdf5_check(a->id, err);
}

static rf_status create_array(const rf_transaction *t, const char *name, const rf_column *like,
                              array *a, rf_error *err)
{
    const rf_writer_opts *opts = &t->settings->opts;
    bool is_frames = !like->is_variable &&
                     (rf_column_is_plain_image(like) || like->row_bytes > SMALL_CHUNK_BYTES);
    hsize_t shape[RF_MAX_RANK] = {0}, most[RF_MAX_RANK] = {H5S_UNLIMITED};
    hsize_t chunk[RF_MAX_RANK] = {
        is_frames ? rf_min(opts->chunk_rows, RF_MAX_CHUNK_BYTES / like->row_bytes)
                  : rf_max(SMALL_CHUNK_BYTES / like->row_bytes, 1)};
    for (uint32_t d = 0; d < like->ndim; d++)
        shape[d + 1] = most[d + 1] = chunk[d + 1] = like->shape[d];
    int rank = (int)like->ndim + 1;
    size_t chunk_bytes = chunk[0] * like->row_bytes;
    hid_t space = H5Screate_simple(rank, shape, most), creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t link = H5Pcreate(H5P_LINK_CREATE), access = H5Pcreate(H5P_DATASET_ACCESS);
    /* Readers take Blosc apart by blocks only if it is the one filter. Strings cannot have any. */
    bool packs = is_frames && strcmp(opts->codec, "blosc") == 0;
    bool sums = !packs && !like->is_variable && !(opts->flags & RF_WRITER_NO_CHECKSUMS);
    bool ok =
        H5Pset_chunk(creation, rank, chunk) >= 0 && H5Pset_obj_track_times(creation, false) >= 0 &&
        H5Pset_create_intermediate_group(link, 1) >= 0 &&
        H5Pset_chunk_cache(access, H5D_CHUNK_CACHE_NSLOTS_DEFAULT, chunk[0] > 1 ? chunk_bytes : 0,
                           1) >= 0 &&
        (!packs || rf_libhdf5_set_blosc(creation, rf_dtype_size(like->dtype), chunk_bytes) >= 0) &&
        (!sums || H5Pset_fletcher32(creation) >= 0);
    a->id =
        ok ? H5Dcreate2(((target *)t->target)->file, name, a->type, space, link, creation, access)
           : -1;
    H5Pclose(access);
    H5Pclose(link);
    H5Pclose(creation);
    H5Sclose(space);
    rf_status status = rf_libhdf5_check(a->id, err);
    if (status != RF_OK)
        rf_error_prefix(err, "cannot make '%s'", name);
    return status;
}

static rf_status get_array(const rf_transaction *t, const char *name, const rf_column *like,
                           array *a, rf_error *err)
{
    a->type = rf_libhdf5_type(like->dtype);
    return t->existing ? open_array(t, name, a, err) : create_array(t, name, like, a, err);
}

static rf_status open_file(rf_transaction *t, rf_error *err)
{
    target *h = t->target;
    rf_path path = rf_staged_path(t);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
    /* The oldest format with cheap appends and checked metadata; stable-worldmodel needs it. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    H5Pset_obj_track_times(creation, false);
    H5Pset_fapl_sec2(access);
    h->file = t->existing ? H5Fopen(path.chars, H5F_ACC_RDWR, access)
                          : H5Fcreate(path.chars, H5F_ACC_EXCL, creation, access);
    H5Pclose(creation);
    H5Pclose(access);
    int *fd;
    RF_TRY(rf_libhdf5_check(H5Fget_vfd_handle(h->file, H5P_DEFAULT, (void **)&fd), err));
    h->fd = *fd;
    fcntl(h->fd, F_SETFD, FD_CLOEXEC);

    rf_column number;
    rf_column_init(&number, NULL, RF_INT32, &h->rows, 1);
    RF_TRY(get_array(t, "ep_len", &number, &h->lengths, err));
    rf_column_init(&number, NULL, RF_INT64, &h->rows, 1);
    RF_TRY(get_array(t, "ep_offset", &number, &h->starts, err));
    for (size_t k = 0; k < t->fields->count; k++) {
        const rf_field *f = &t->fields->items[k];
        if (f->treatment != RF_DROP && !f->per_episode)
            RF_TRY(get_array(t, f->name, &f->stored, &h->arrays[k], err));
    }
    return RF_OK;
}

static rf_status go_on_from(rf_transaction *t, const rf_dataset *existing, rf_error *err)
{
    target *h = t->target;
    for (uint64_t e = 0; e < existing->info.episodes; e++)
        h->rows = rf_max(h->rows, existing->starts[e] + existing->lengths[e]);
    h->lengths.next = h->starts.next = existing->info.episodes;
    for (size_t k = 0; k < t->fields->count; k++) {
        if (t->fields->items[k].per_episode)
            RF_TRY(rf_transaction_carry(t, k, err));
        else
            h->arrays[k].next = h->rows;
    }
    if (stat(existing->info.path, &h->original) != 0)
        return rf_fail_errno(err, errno, existing->info.path);
    return rf_copy_file(existing->info.path, rf_staged_path(t).chars, err);
}

static rf_status hdf5_begin(rf_transaction *t, rf_error *err)
{
    t->target = rf_calloc(1, sizeof(target) + t->fields->count * sizeof(array));
    if (!t->target)
        return rf_no_memory(err);
    if (t->existing)
        RF_TRY(go_on_from(t, t->existing, err));
    rf_libhdf5_enter();
    rf_status status = open_file(t, err);
    rf_libhdf5_leave();
    return status;
}

static rf_status add_rows(array *a, const void *data, uint64_t rows, rf_error *err)
{
    hsize_t shape[H5S_MAX_RANK] = {0}, start[H5S_MAX_RANK] = {a->next};
    rf_libhdf5_enter();
    hid_t space = H5Dget_space(a->id);
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    H5Sclose(space);
    shape[0] = rf_max(shape[0], a->next + rows);
    herr_t result = H5Dset_extent(a->id, shape);
    space = H5Dget_space(a->id);
    shape[0] = rows;
    hid_t source = H5Screate_simple(rank, shape, NULL);
    result =
        result < 0 ? result : H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, shape, NULL);
    result = result < 0 ? result : H5Dwrite(a->id, a->type, source, space, H5P_DEFAULT, data);
    H5Sclose(source);
    H5Sclose(space);
    rf_status status = rf_libhdf5_check(result, err);
    rf_libhdf5_leave();
    a->next += rows;
    return status;
}

static rf_status gather(array *a, const rf_field *f, rf_values values, rf_error *err)
{
    size_t count = values.offsets ? values.rows * rf_product(f->stored.shape, f->stored.ndim) : 0;
    bool ok = a->offsets.count || RF_VEC_APPEND(a->offsets, &(uint64_t){0}, 1);
    for (size_t i = 1; ok && i <= count; i++)
        ok = RF_VEC_APPEND(a->offsets, &(uint64_t){a->bytes.count + values.offsets[i]}, 1);
    a->next += values.rows;
    return ok && RF_VEC_APPEND(a->bytes, values.data, values.bytes) ? RF_OK : rf_no_memory(err);
}

static rf_status hdf5_put(rf_transaction *t, const rf_piece *piece, rf_error *err)
{
    target *h = t->target;
    const rf_field *f = &t->fields->items[piece->field];
    if (f->per_episode)
        return gather(&h->arrays[piece->field], f, piece->values, err);
    const void *data;
    void *owned;
    rf_status status = rf_libhdf5_buffer(f->name, &f->stored, piece->values, &data, &owned, err);
    if (status == RF_OK)
        status = add_rows(&h->arrays[piece->field], data, piece->values.rows, err);
    rf_free(owned);
    if ((h->unsynced += piece->values.bytes) >= WRITE_BACK_BYTES) {
        rf_os_start_write_back(h->fd, 0);
        h->unsynced = 0;
    }
    return status;
}

static rf_status hdf5_end_episode(rf_transaction *t, uint64_t rows, rf_error *err)
{
    target *h = t->target;
    RF_TRY(add_rows(&h->lengths, &(int32_t){(int32_t)rows}, 1, err));
    RF_TRY(add_rows(&h->starts, &h->rows, 1, err));
    h->rows += rows;
    return RF_OK;
}

static rf_status write_attribute(const target *h, const rf_field *f, array *a, rf_error *err)
{
    rf_path name = rf_path_of(RF_EPISODE_DATA_PREFIX "%s", f->name);
    hsize_t shape[RF_MAX_RANK] = {a->next};
    for (uint32_t d = 0; d < f->stored.ndim; d++)
        shape[d + 1] = f->stored.shape[d];
    const void *data;
    void *owned;
    rf_status status = rf_libhdf5_buffer(f->name, &f->stored,
                                         (rf_values){.rows = a->next,
                                                     .data = a->bytes.items,
                                                     .bytes = a->bytes.count,
                                                     .offsets = a->offsets.items},
                                         &data, &owned, err);
    if (status == RF_OK) {
        a->type = rf_libhdf5_type(f->stored.dtype);
        hid_t space = H5Screate_simple((int)f->stored.ndim + 1, shape, NULL);
        if (f->existing)
            H5Adelete(h->file, name.chars);
        hid_t id = H5Acreate2(h->file, name.chars, a->type, space, H5P_DEFAULT, H5P_DEFAULT);
        herr_t written = H5Awrite(id, a->type, data), closed = H5Aclose(id);
        H5Sclose(space);
        status = rf_libhdf5_check(written < 0 ? written : closed, err);
    }
    rf_free(owned);
    return status;
}

static rf_status write_metadata(const rf_transaction *t, rf_error *err)
{
    const target *h = t->target;
    char *text;
    rf_status status = rf_metadata_text(t, &text, err);
    if (status == RF_OK && text) {
        hid_t type = rf_libhdf5_type(RF_STRING), space = H5Screate(H5S_SCALAR);
        if (H5Aexists(h->file, RF_METADATA_NAME) > 0)
            H5Adelete(h->file, RF_METADATA_NAME);
        hid_t id = H5Acreate2(h->file, RF_METADATA_NAME, type, space, H5P_DEFAULT, H5P_DEFAULT);
        herr_t written = H5Awrite(id, type, (const void *)&text), closed = H5Aclose(id);
        H5Sclose(space);
        H5Tclose(type);
        status = rf_libhdf5_check(written < 0 ? written : closed, err);
    }
    rf_free(text);
    return status;
}

static herr_t close_array(array *a)
{
    herr_t result = a->id > 0 ? H5Dclose(a->id) : 0;
    if (a->type > 0)
        H5Tclose(a->type);
    rf_free(a->bytes.items);
    rf_free(a->offsets.items);
    *a = (array){0};
    return result;
}

static herr_t close_file(const rf_transaction *t)
{
    target *h = t->target;
    herr_t result = close_array(&h->lengths);
    result |= close_array(&h->starts);
    for (size_t k = 0; k < t->fields->count; k++)
        result |= close_array(&h->arrays[k]);
    result |= h->file > 0 ? H5Fclose(h->file) : 0;
    h->file = 0;
    return result;
}

static rf_status finish_file(const rf_transaction *t, rf_error *err)
{
    target *h = t->target;
    for (size_t k = 0; k < t->fields->count; k++)
        if (t->fields->items[k].per_episode && t->fields->items[k].treatment != RF_DROP)
            RF_TRY(write_attribute(h, &t->fields->items[k], &h->arrays[k], err));
    RF_TRY(write_metadata(t, err));
    /* First, since a failure to close cannot be recovered from. */
    RF_TRY(rf_libhdf5_check(H5Fflush(h->file, H5F_SCOPE_LOCAL), err));
    return rf_libhdf5_check(close_file(t), err);
}

static rf_status hdf5_commit(rf_transaction *t, rf_error *err)
{
    rf_libhdf5_enter();
    rf_status status = finish_file(t, err);
    rf_libhdf5_leave();
    RF_TRY(status);
    const struct stat *then = &((target *)t->target)->original;
    struct stat now;
    if (t->existing && (stat(t->existing->info.path, &now) != 0 || now.st_ino != then->st_ino ||
                        now.st_size != then->st_size ||
                        memcmp(&now.st_mtim, &then->st_mtim, sizeof now.st_mtim) != 0))
        return rf_fail(err, RF_ERR_IO, "%s: another program has changed it meanwhile",
                       t->existing->info.path);
    if (t->replaces)
        return rf_pending_replace(t->stage, rf_staged_path(t).chars, err);
    return rf_transaction_publish(t, rf_staged_path(t).chars, err);
}

static void hdf5_destroy(rf_transaction *t)
{
    target *h = t->target;
    /* If closing failed on a full disk, libhdf5 would keep the file, and so its space. So its last
     * writes go to memory. */
    if (h->file > 0 && h->fd > 0)
        rf_os_divert_to_memory(h->fd);
    rf_libhdf5_enter();
    close_file(t);
    rf_libhdf5_leave();
    rf_free(h);
}

static bool hdf5_is_reserved(const rf_field *f)
{
    return !f->per_episode && rf_is_episode_mark(f->name);
}

static rf_treatment hdf5_fit(rf_field *f)
{
    bool is_held = !f->given.is_variable || rf_dtype_is_text(f->given.dtype);
    return is_held && f->given.row_bytes ? RF_AS_GIVEN : RF_DROP;
}

/* A damaged file is replaced too, if its name says what it was. */
static rf_status hdf5_check_replaceable(const char *path, rf_error *err)
{
    struct stat info;
    bool is_ours =
        lstat(path, &info) == 0 && S_ISREG(info.st_mode) &&
        (!info.st_size || rf_path_has_suffix(path, ".h5") || rf_path_has_suffix(path, ".hdf5") ||
         rf_has_magic(path, "\x89HDF\r\n\x1a\n", 0));
    return is_ours ? RF_OK : RF_DECLINED;
}

static const rf_target_ops ops = {
    .layout = RF_WORLDMODEL,
    .is_reserved = hdf5_is_reserved,
    .fit = hdf5_fit,
    .begin = hdf5_begin,
    .put = hdf5_put,
    .end_episode = hdf5_end_episode,
    .commit = hdf5_commit,
    .destroy = hdf5_destroy,
    .merge = rf_pending_merge,
    .check_replaceable = hdf5_check_replaceable,
    .check_beside = rf_pending_check,
    .beside = rf_pending_beside,
    .clear_replaced = rf_pending_clear,
};

const rf_target rf_hdf5_target = {
    .name = "hdf5",
    .suffixes = {".h5", ".hdf5"},
    .frames = RF_FRAMES_AS_ARRAYS,
    .compressors = (const char *const[]){"none", "blosc", NULL},
    .ops = &ops,
};
