/* RLDS, as TensorFlow Datasets stores it: TFRecord shards in which a record is an episode, and each
 * key under "steps" holds all of that episode's steps. */
#ifndef RF_LAYOUT_RLDS_RLDS_H
#define RF_LAYOUT_RLDS_RLDS_H

#include "format/tfrecord/tfrecord.h"
#include "layout/scans.h"

#define RF_RLDS_FEATURES "features.json"
#define RF_RLDS_INFO "dataset_info.json"

typedef enum rf_rlds_encoding {
    RF_RLDS_PLAIN, /* a value of the list for each element */
    RF_RLDS_RAW,   /* one value of bytes for the tensor */
    RF_RLDS_ZLIB,
} rf_rlds_encoding;

typedef struct rf_rlds_feature {
    char *name;
    char *key, *lengths_key; /* in a record; the second if it is a sequence inside the steps */
    bool per_episode, is_optional;
    bool is_ragged; /* its rows differ in length, and each is a multiple of `shape` */
    rf_rlds_encoding encoding;
    rf_dtype dtype;
    uint32_t ndim;
    uint64_t shape[RF_MAX_RANK - 1];
    rf_image_info image; /* the declared channels and type, if it has RF_BYTES */
} rf_rlds_feature;

typedef RF_VEC(rf_rlds_feature) rf_rlds_features;

/* features.c: by their keys. Those that cannot be read become the dataset's skipped columns. Free
 * them also if this fails. */
rf_status rf_rlds_read_features(const rf_opener *o, json_t *root, rf_rlds_features *out);
void rf_rlds_features_free(rf_rlds_features *features);

/* Of the list, for a row or for each element of a ragged one. */
static inline uint64_t rf_rlds_values(const rf_rlds_feature *feature)
{
    return feature->encoding == RF_RLDS_PLAIN ? rf_product(feature->shape, feature->ndim) : 1;
}

typedef struct rf_rlds_shard {
    char *name;
    uint64_t episodes;
} rf_rlds_shard;

typedef RF_VEC(rf_rlds_shard) rf_rlds_shards;

/* info.c: lists the shards of all splits, and gives the dataset its splits and as many episodes.
 * Free them also if this fails. */
rf_status rf_rlds_read_info(const rf_opener *o, const json_t *root, rf_rlds_shards *out);
void rf_rlds_shards_free(rf_rlds_shards *shards);

/* The records of the shards that are read, end to end. The columns share it. */
typedef struct rf_rlds_records {
    rf_refs refs;
    rf_names keys;
    RF_VEC(rf_indexed_file) files;
    rf_tf_index *indexes;
    uint64_t *file_ends; /* in records */
    uint64_t *step_ends; /* of each record */
    uint64_t count;
} rf_rlds_records;

/* column.c */
void rf_rlds_records_release(rf_rlds_records *records);
/* The list of a feature in a record, if that has it as the feature is declared; or else NULL. */
const rf_tf_list *rf_rlds_find_list(const rf_rlds_records *records, const rf_rlds_feature *feature,
                                    uint64_t record);
/* RF_ERR_UNSUPPORTED, with the reason, if some record does not have it as it is declared. */
rf_status rf_rlds_column_create(rf_rlds_records *records, const rf_rlds_feature *feature,
                                rf_column **out, rf_error *err);

/* values.c: gives the sink the row that the next `count` values make. The scratch has room for it,
 * unless it is ragged and encoded. */
rf_status rf_rlds_decode_row(const rf_decode *work, const rf_rlds_feature *feature,
                             const uint64_t *id, uint64_t count, rf_cursor *values, rf_error *err);
void rf_rlds_skip_values(const rf_rlds_feature *feature, uint64_t count, rf_cursor *values);
/* The row of an optional feature that a record lacks. */
rf_status rf_rlds_decode_absent(const rf_decode *work, const rf_rlds_feature *feature,
                                const uint64_t *id, rf_error *err);
rf_tf_kind rf_rlds_stored_kind(const rf_rlds_feature *feature);

#endif
