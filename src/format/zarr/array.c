/* Where an array's chunks are. */
#include <inttypes.h>
#include <stdio.h>

#include "codec/crc32c.h"
#include "format/zarr/store.h"
#include "io/folder.h"

/* A source that is kept has its size known and its headers cached, for 300 bytes. */
#define MOST_SOURCES ((uint64_t)1 << 16)
/* That are listed. A server gives a thousand names a request. */
#define MOST_REMOTE_FILES 20000
#define MOST_LOCAL_FILES 1000000
#define ENTRY_BYTES 16

typedef struct zarr_chunks {
    rf_chunk_store chunks;
    rf_zarr_store *store;
    rf_zarr_array array;
    char *folder;
    uint64_t files[RF_MAX_RANK], file_count; /* the first along each axis */
    rf_source *_Atomic *sources;
} zarr_chunks;

static rf_status find_in_shard(const rf_zarr_array *array, rf_index_reader *index, uint64_t entry,
                               rf_zarr_file *file, rf_error *err)
{
    uint64_t size = rf_add(rf_mul(rf_product(array->per_file, array->spec.rank), ENTRY_BYTES),
                           array->index_has_crc ? 4 : 0);
    if (file->is_deflated)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "shards in a deflated zip are not supported: unzip it");
    if (size > file->size)
        return rf_fail(err, RF_ERR_TRUNCATED, "the shard is too short for its index");
    rf_cursor c;
    RF_TRY(rf_index_get_verified(
        index, file->source, file->offset + (array->index_is_first ? 0 : file->size - size), size,
        (rf_checksum){.passes = array->index_has_crc ? rf_crc32c_passes : NULL}, &c, err));
    rf_take(&c, entry * ENTRY_BYTES);
    uint64_t offset = rf_take_u64(&c), bytes = rf_take_u64(&c);
    if (offset == UINT64_MAX && bytes == UINT64_MAX)
        file->source = NULL;
    else if (!rf_within(offset, bytes, file->size))
        return rf_fail(err, RF_ERR_CORRUPT, "the shard's index is damaged");
    file->offset += offset;
    file->size = bytes;
    return RF_OK;
}

/* A file that is not there says nothing of its chunks once the whole array has gone. */
static rf_status check_array_is_there(const zarr_chunks *z, rf_index_reader *index, rf_error *err)
{
    char name[RF_MAX_PATH + 16];
    rf_zarr_file file;
    snprintf(name, sizeof name, "%s%s", z->folder, z->array.marker);
    RF_TRY(rf_zarr_find(z->store, index, name, NULL, &file, err));
    return file.source
               ? RF_OK
               : rf_fail(err, RF_ERR_IO,
                         "the store has been moved or removed while in use: %s has gone", name);
}

static rf_status zarr_survey(const rf_chunk_store *chunks, rf_io *io, rf_chunk_survey *out,
                             rf_error *err)
{
    const zarr_chunks *z = (const zarr_chunks *)chunks;
    const rf_source *root = z->store->source;
    /* On a disk, a folder for each chunk takes longer to list than the chunks do to look for. */
    bool is_cheap = chunks->is_remote ? z->file_count <= MOST_REMOTE_FILES
                                      : z->file_count <= MOST_LOCAL_FILES && !root->store &&
                                            z->array.separator != '/' && !z->array.is_sharded;
    *out = RF_CHUNKS_UNKNOWN;
    if (z->store->is_zip || !is_cheap)
        return RF_OK;
    rf_source *folder = rf_source_create(root, "%s%s%.*s", root->path, *z->folder ? "/" : "",
                                         (int)rf_sub(strlen(z->folder), 1), z->folder);
    rf_names names = {0};
    rf_status status = folder ? rf_folder_list_files(io, folder, &names, err) : rf_no_memory(err);
    uint64_t found = 0;
    for (size_t i = 0; i < names.count; i++)
        found += !names.items[i][strspn(names.items[i], "c./0123456789")];
    if (status == RF_OK)
        *out = found < z->file_count ? RF_CHUNKS_SOME_MISSING : RF_CHUNKS_ALL_THERE;
    rf_names_free(&names);
    rf_source_release(folder);
    return rf_is_lasting_fault(status) || status == RF_ERR_DENIED ? RF_OK : status;
}

static rf_status zarr_find(const rf_chunk_store *chunks, rf_index_reader *index,
                           const uint64_t *cell, rf_chunk_memo *memo, rf_chunk *out, rf_error *err)
{
    const zarr_chunks *z = (const zarr_chunks *)chunks;
    const rf_zarr_array *array = &z->array;
    char name[RF_MAX_PATH + 24 * RF_MAX_RANK];
    char *end = stpcpy(stpcpy(name, z->folder), array->has_key_prefix ? "c" : "");
    uint64_t number = 0, entry = 0;
    for (uint32_t d = 0; d < array->spec.rank - (array->is_scalar && array->has_key_prefix); d++) {
        if (d || array->has_key_prefix)
            *end++ = array->separator;
        end += sprintf(end, "%" PRIu64, cell[d] / array->per_file[d]);
        number = number * z->files[d] + cell[d] / array->per_file[d];
        entry = entry * array->per_file[d] + cell[d] % array->per_file[d];
    }
    rf_zarr_file file;
    rf_status status =
        rf_zarr_find(z->store, index, name, z->sources ? &z->sources[number] : NULL, &file, err);
    if (status == RF_OK && !file.source && !z->store->is_zip)
        status = check_array_is_there(z, index, err);
    if (status == RF_OK && file.source && array->is_sharded)
        status = find_in_shard(array, index, entry, &file, err);
    if (status < 0)
        rf_error_prefix(err, "%s", name);
    bool skips_deflate = z->store->has_deflated && !file.is_deflated;
    *out = (rf_chunk){file.source, file.offset, file.size,
                      (uint32_t)skips_deflate << array->spec.filters.count, file.may_be_elsewhere};
    return status;
}

static void zarr_destroy(rf_chunk_store *chunks)
{
    zarr_chunks *z = (zarr_chunks *)chunks;
    for (uint64_t i = 0; z->sources && i < z->file_count; i++)
        rf_source_release(z->sources[i]);
    rf_zarr_store_release(z->store);
    rf_free((void *)z->sources);
    rf_free(z->folder);
    rf_free(z);
}

rf_status rf_zarr_column_create(rf_zarr_store *store, const char *folder,
                                const rf_zarr_array *array, rf_column **out, rf_error *err)
{
    if (strlen(folder) >= RF_MAX_PATH)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "its name is too long");
    zarr_chunks *z = rf_malloc(sizeof *z);
    if (!z)
        return rf_no_memory(err);
    rf_ref(&store->refs);
    *z = (zarr_chunks){.chunks = {.find = zarr_find,
                                  .destroy = zarr_destroy,
                                  .survey = zarr_survey,
                                  .is_remote = rf_source_is_remote(store->source),
                                  .omits_fill = true},
                       .store = store,
                       .array = *array,
                       .folder = rf_strdup(folder)};
    rf_chunked_spec spec = array->spec;
    for (uint32_t d = 0; d < spec.rank; d++)
        z->files[d] = rf_ceil_div(spec.shape[d], spec.chunk[d] * array->per_file[d]);
    z->file_count = rf_product(z->files, spec.rank);
    if (!store->is_zip && z->file_count <= MOST_SOURCES)
        z->sources = rf_calloc(z->file_count, sizeof *z->sources);
    z->chunks.needs_pins = !store->is_zip && !z->sources;
    if (!z->folder) {
        zarr_destroy(&z->chunks);
        return rf_no_memory(err);
    }
    if (store->has_deflated)
        spec.filters.items[spec.filters.count++] = (rf_filter){.kind = RF_FILTER_DEFLATE};
    if (array->is_variable)
        return rf_zarr_texts_column_create(&spec, array->fill_text, &z->chunks, out, err);
    spec.fill = spec.element.dtype == RF_STRING ? NULL : (const uint8_t *)&array->fill;
    return rf_chunked_column_create(&spec, &z->chunks, out, err);
}
