/* Episodes on their way into a dataset, which gets all of them or none.
 *
 * The pipeline cuts each episode's columns into pieces. Workers read and encode them (piece.c), and
 * the calling thread hands them to the format's target in order. */
#ifndef RF_WRITE_TRANSACTION_H
#define RF_WRITE_TRANSACTION_H

#include "codec/image_encode.h"
#include "write/schema.h"
#include "write/stage.h"

/* Rows as a target takes them. The last two are as in rf_array. */
typedef struct rf_values {
    uint64_t rows;
    const uint8_t *data;
    uint64_t bytes;
    const uint64_t *offsets;
    const uint8_t *nulls;
} rf_values;

typedef struct rf_piece {
    size_t field;
    uint64_t episode; /* in the target, counted from the transaction's first */
    uint64_t first;   /* row in the episode */
    rf_values values;
    char *video; /* or else a staged file with all the episode's frames */
} rf_piece;

typedef struct rf_transaction rf_transaction;

typedef struct rf_target_ops {
    /* Sets `target`, also if it fails. */
    rf_status (*begin)(rf_transaction *t, rf_error *err);
    rf_status (*put)(rf_transaction *t, const rf_piece *piece, rf_error *err);
    rf_status (*end_episode)(rf_transaction *t, uint64_t rows, rf_error *err);
    rf_status (*commit)(rf_transaction *t, rf_error *err);
    void (*destroy)(rf_transaction *t);
} rf_target_ops;

extern const rf_target_ops rf_hdf5_target, rf_lance_target, rf_folder_target;

struct rf_transaction {
    const rf_write_settings *settings;
    const rf_stage *stage;
    rf_fields *fields;
    rf_path path;
    rf_dataset *existing; /* that it goes on from, or NULL */
    const rf_target_ops *ops;
    void *target;
    uint64_t episodes; /* that have ended */
    bool replaces;     /* whatever is at the path */
    int64_t first_id;  /* by which its first episode is known in splits */
    json_t *metadata;  /* but for what rf_metadata_text adds */
};

/* Fits the fields to `base`, which may be NULL, and changes nothing yet. Always end it. */
rf_status rf_transaction_plan(rf_transaction *t, const char *path, const char *base, rf_error *err);
rf_status rf_transaction_begin(rf_transaction *t, rf_error *err);
void rf_transaction_end(rf_transaction *t);

/* Puts the existing rows of a field, for a target that must write it anew. */
rf_status rf_transaction_carry(rf_transaction *t, size_t field, rf_error *err);

/* Where a new dataset is staged. */
rf_path rf_staged_path(const rf_transaction *t);
rf_status rf_transaction_publish(const rf_transaction *t, const char *staged, rf_error *err);

typedef struct rf_episode_ref {
    rf_dataset *dataset;
    uint64_t episode;
} rf_episode_ref;

/* What a writer is given to add. */
typedef struct rf_intake {
    rf_dataset *const *sources;
    size_t source_count;
    const char *const *columns; /* NULL: all */
    const rf_episode_ref *episodes;
    size_t count;
} rf_intake;

/* metadata.c: works out what is stored beside the rows, and announces what is not. */
rf_status rf_metadata_plan(rf_transaction *t, const rf_intake *in, rf_error *err);
/* Once all episodes have ended. Free it also if this fails. It is NULL if there is nothing to
 * store. */
rf_status rf_metadata_text(const rf_transaction *t, char **out, rf_error *err);

/* pending.c: gives a staged file the place of an HDF5 file and of the episodes that wait for it. */
rf_status rf_pending_replace(const rf_stage *stage, const char *staged, rf_error *err);

/* pipeline.c: the episodes must have rows. */
rf_status rf_transaction_add(rf_transaction *t, const rf_episode_ref *episodes, size_t count,
                             rf_error *err);

/* piece.c */

typedef struct rf_piece_work {
    rf_piece piece;
    rf_episode_ref from;
    uint64_t rows, window_rows; /* a video is read a window at a time */
    bool is_copied;
    uint32_t encoder_threads;
    const atomic_bool *stopping;
    _Atomic uint64_t *progress; /* counts its rows, if set */
    rf_batch *batch;            /* what the values may point into */
    rf_byte_vec bytes;
    RF_VEC(uint64_t) offsets;
} rf_piece_work;

rf_status rf_piece_make(const rf_transaction *t, rf_piece_work *work, rf_error *err);
void rf_piece_free(rf_piece_work *work);
rf_values rf_values_of(const rf_array *array, uint64_t rows);

/* lance_target.c: finishes moving a table's side tables out of it, after a writer was cut short. */
rf_status rf_lance_settle_sides(const rf_stage *stage, const char *table, rf_error *err);

#endif
