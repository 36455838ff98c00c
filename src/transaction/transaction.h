/* Episodes on their way into a dataset, which gets all of them or none.
 *
 * The queue (queue.c) cuts each episode's columns into pieces. Workers read and encode them
 * (piece.c), and the calling thread hands them to the format's target in order. */
#ifndef RF_TRANSACTION_TRANSACTION_H
#define RF_TRANSACTION_TRANSACTION_H

#include "codec/image_encode.h"
#include "column/values.h"
#include "transaction/target.h"

struct rf_piece {
    size_t field;
    uint64_t episode; /* in the target, counted from the transaction's first */
    uint64_t first;   /* row in the episode */
    rf_values values;
    char *video; /* or else a staged file with all the episode's frames */
};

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

/* Fits the fields to the dataset that it is to go on from, which it takes over and which may be
 * NULL. It changes nothing yet. Always end it. */
rf_status rf_transaction_plan(rf_transaction *t, const char *path, rf_dataset *existing,
                              rf_error *err);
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

/* queue.c: the episodes must have rows. */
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

#endif
