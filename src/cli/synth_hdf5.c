#include "cli/synth_hdf5.h"

#include <blosc.h>
#include <hdf5.h>
#include <stdlib.h>
#include <string.h>

#include "cli/synth_scene.h"

#define BLOSC_FILTER 32001
#define BLOSC_LEVEL 5

/* An array that is written a chunk at a time, past the library's own filters. */
typedef struct array {
    const char *name;
    hid_t type;
    int rank;
    hsize_t shape[4], chunk_rows;
    bool blosc;

    hid_t id;
    size_t row_bytes, chunk_bytes;
    hsize_t rows_added;
    uint8_t *chunk, *packed;
} array;

static bool create_array(hid_t file, array *a)
{
    hsize_t most[4], chunk[4];
    memcpy(most, a->shape, sizeof most);
    memcpy(chunk, a->shape, sizeof chunk);
    most[0] = H5S_UNLIMITED;
    chunk[0] = a->chunk_rows;
    a->row_bytes = H5Tget_size(a->type);
    for (int d = 1; d < a->rank; d++)
        a->row_bytes *= a->shape[d];
    a->chunk_bytes = a->row_bytes * a->chunk_rows;
    a->chunk = calloc(2, a->chunk_bytes + BLOSC_MAX_OVERHEAD);
    if (!a->chunk)
        return false;
    a->packed = a->chunk + a->chunk_bytes;

    hid_t space = H5Screate_simple(a->rank, a->shape, most), list = H5Pcreate(H5P_DATASET_CREATE);
    const unsigned settings[] = {
        2,           BLOSC_VERSION_FORMAT, 1,        (unsigned)a->chunk_bytes,
        BLOSC_LEVEL, BLOSC_SHUFFLE,        BLOSC_LZ4};
    if (H5Pset_chunk(list, a->rank, chunk) >= 0 && H5Pset_obj_track_times(list, false) >= 0 &&
        (!a->blosc ||
         H5Pset_filter(list, BLOSC_FILTER, H5Z_FLAG_OPTIONAL, CLI_COUNT(settings), settings) >= 0))
        a->id = H5Dcreate2(file, a->name, a->type, space, H5P_DEFAULT, list, H5P_DEFAULT);
    H5Pclose(list);
    H5Sclose(space);
    return a->id > 0;
}

static void *next_row(const array *a)
{
    return a->chunk + a->rows_added % a->chunk_rows * a->row_bytes;
}

/* Call once next_row has been filled. */
static bool add_row(array *a)
{
    hsize_t origin[4] = {a->rows_added - a->rows_added % a->chunk_rows};
    size_t filled = (++a->rows_added - origin[0]) * a->row_bytes;
    if (filled < a->chunk_bytes && a->rows_added < a->shape[0])
        return true;
    memset(a->chunk + filled, 0, a->chunk_bytes - filled);
    if (!a->blosc)
        return H5Dwrite_chunk(a->id, H5P_DEFAULT, 0, origin, a->chunk_bytes, a->chunk) >= 0;
    int size =
        blosc_compress_ctx(BLOSC_LEVEL, BLOSC_SHUFFLE, 1, a->chunk_bytes, a->chunk, a->packed,
                           a->chunk_bytes + BLOSC_MAX_OVERHEAD, BLOSC_LZ4_COMPNAME, 0, 1);
    return size > 0 && H5Dwrite_chunk(a->id, H5P_DEFAULT, 0, origin, (size_t)size, a->packed) >= 0;
}

static bool add_copy(array *a, const void *row)
{
    memcpy(next_row(a), row, a->row_bytes);
    return add_row(a);
}

enum {
    PIXELS,
    ACTION,
    PROPRIO,
    EP_LEN,
    EP_OFFSET,
    ARRAYS
};

/* A column at a time, as a recorder writes, which decides what lies together in the file. */
static bool add_episode(array *arrays, const synth_settings *settings, uint64_t episode)
{
    int32_t length = (int32_t)scene_episode_length(settings->seed, episode, settings->length);
    scene *steps = calloc((size_t)length, sizeof *steps);
    bool ok = steps && add_copy(&arrays[EP_LEN], &length) &&
              add_copy(&arrays[EP_OFFSET], &arrays[PIXELS].rows_added);
    if (ok)
        scene_play(settings->seed, episode, steps, (uint64_t)length);
    for (int32_t i = 0; ok && i < length; i++) {
        scene_draw(&steps[i], next_row(&arrays[PIXELS]), (int)settings->size);
        ok = add_row(&arrays[PIXELS]);
    }
    for (int32_t i = 0; ok && i < length; i++)
        ok = add_copy(&arrays[ACTION], steps[i].action);
    for (int32_t i = 0; ok && i < length; i++)
        ok = add_copy(&arrays[PROPRIO], steps[i].proprio);
    free(steps);
    return ok;
}

bool synth_write_hdf5(const char *path, const synth_settings *s, uint64_t *rows)
{
    *rows = 0;
    for (uint64_t e = 0; e < s->episodes; e++)
        *rows += scene_episode_length(s->seed, e, s->length);
    /* After a failed write the library's own clean-up at exit can crash. */
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hsize_t small = s->blosc ? 1000 : 1;
    array arrays[ARRAYS] = {
        [PIXELS] = {"pixels",
                    H5T_NATIVE_UINT8,
                    4,
                    {*rows, s->size, s->size, 3},
                    s->blosc ? 100 : 1,
                    .blosc = s->blosc},
        [ACTION] = {"action", H5T_NATIVE_FLOAT, 2, {*rows, 2}, .chunk_rows = small},
        [PROPRIO] = {"proprio", H5T_NATIVE_FLOAT, 2, {*rows, 4}, .chunk_rows = small},
        [EP_LEN] = {"ep_len", H5T_NATIVE_INT32, 1, {s->episodes}, .chunk_rows = 1024},
        [EP_OFFSET] = {"ep_offset", H5T_NATIVE_INT64, 1, {s->episodes}, .chunk_rows = 1024},
    };
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    H5Pset_obj_track_times(creation, false);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    H5Pclose(access);
    H5Pclose(creation);

    bool ok = file >= 0;
    for (size_t i = 0; ok && i < ARRAYS; i++)
        ok = create_array(file, &arrays[i]);
    for (uint64_t e = 0; ok && e < s->episodes; e++)
        ok = add_episode(arrays, s, e);
    for (size_t i = 0; i < ARRAYS; i++) {
        ok &= H5Dclose(arrays[i].id) >= 0;
        free(arrays[i].chunk);
    }
    return H5Fclose(file) >= 0 && ok;
}
