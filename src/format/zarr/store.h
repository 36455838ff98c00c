#ifndef RF_FORMAT_ZARR_STORE_H
#define RF_FORMAT_ZARR_STORE_H

#include "column/chunked.h"
#include "config/json.h"
#include "format/format.h"
#include "format/wire/zip.h"

typedef struct rf_zarr_store {
    rf_refs refs;
    rf_source *source;
    bool is_zip, has_deflated;
    rf_zip_entries entries; /* by name, each once */
} rf_zarr_store;

/* store.c */
rf_status rf_zarr_store_open(rf_index_reader *index, rf_source *source, bool is_zip,
                             rf_zarr_store **out, rf_error *err);
void rf_zarr_store_release(rf_zarr_store *store);
/* Notes where the members lie, so that more may be added while it is read. */
rf_status rf_zarr_watch_zip(const rf_zarr_store *store, rf_error *err);

typedef struct rf_zarr_file {
    const rf_source *source; /* NULL if there is none */
    uint64_t offset, size, plain_size;
    bool is_deflated;
    bool may_be_elsewhere; /* as in rf_chunk */
} rf_zarr_file;

/* In a folder, its source lasts as long as a pin, unless there is a place to keep it. Restartable.
 */
rf_status rf_zarr_find(const rf_zarr_store *store, rf_index_reader *index, const char *name,
                       rf_source *_Atomic *slot, rf_zarr_file *out, rf_error *err);

/* NULL if there is no such file. Restartable. */
rf_status rf_zarr_read_json(const rf_zarr_store *store, rf_plan *plan, const char *name,
                            json_t **out, rf_error *err);

/* metadata.c */
typedef struct rf_zarr_array {
    rf_chunked_spec spec;
    uint64_t fill;
    const char *marker; /* the name of its metadata's file */
    bool is_scalar, has_key_prefix;
    bool is_variable;      /* of strings or bytes, which each chunk lists with their lengths */
    const char *fill_text; /* of those, as long as the metadata lasts */
    char separator;
    /* A shard is a file of many chunks, with an index of them. */
    bool is_sharded, index_is_first, index_has_crc;
    uint64_t per_file[RF_MAX_RANK]; /* chunks along each axis */
} rf_zarr_array;

rf_status rf_zarr_read_array(const json_t *metadata, rf_zarr_array *out, rf_error *err);

/* array.c: `folder` is empty, or ends with a slash. */
rf_status rf_zarr_column_create(rf_zarr_store *store, const char *folder,
                                const rf_zarr_array *array, rf_column **out, rf_error *err);

/* texts.c: for an array of a variable length. Takes over the store, also when it fails. */
rf_status rf_zarr_texts_column_create(const rf_chunked_spec *spec, const char *fill,
                                      rf_chunk_store *chunks, rf_column **out, rf_error *err);

/* attributes.c: those that a column could hold, from an object's mapping of them. */
rf_status rf_zarr_add_attributes(json_t *mapping, rf_attributes *out, rf_error *err);

#endif
