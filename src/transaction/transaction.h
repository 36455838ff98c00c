/* Episodes on their way into a dataset, which gets all of them or none.
 *
 * The queue (queue.c) cuts each episode's columns into pieces. Workers read and encode them
 * (piece.c), and the calling thread hands them to the format's target in order. */
#ifndef RF_TRANSACTION_TRANSACTION_H
#define RF_TRANSACTION_TRANSACTION_H

#include "codec/image_encode.h"
#include "column/values.h"
#include "format/video/packets.h"
#include "transaction/target.h"

/* What a writer is given to add. */
typedef struct rf_intake {
    rf_dataset *const *sources;
    size_t source_count;
    const char *const *columns; /* NULL: all */
    const rf_episode_ref *episodes;
    size_t count;
} rf_intake;

/* How often each level comes in some of an image's pixels. */
typedef struct rf_level_counts {
    uint64_t by_channel[3][256];
} rf_level_counts;

struct rf_piece {
    size_t field;
    uint64_t episode; /* in the target, counted from the transaction's first */
    uint64_t first;   /* row in the episode */
    rf_values values;
    char *video;             /* or else a staged file with all the episode's frames */
    rf_packet_run *packets;  /* or else those, for a target that takes them */
    rf_level_counts *levels; /* of frames, for a target that rebuilds its statistics */
};

struct rf_transaction {
    const rf_write_settings *settings;
    const rf_stage *stage; /* NULL if nothing is staged */
    rf_fields *fields;
    rf_path path;
    rf_dataset *existing;     /* that it goes on from, or NULL */
    const rf_target_ops *ops; /* the format's, or those of the log that stands in for it */
    void *target;
    const rf_intake *intake; /* the first, while it begins */
    uint64_t episodes, rows; /* that have ended */
    bool replaces;           /* whatever is at the path */
    int64_t first_id;        /* by which its first episode is known in splits */
    json_t *metadata;        /* but for what rf_metadata_text adds */
    rf_text ended_log;       /* the id of a log that is no longer to be read with the dataset */

    /* These last from one of a recording's transactions to the next. */
    uint64_t episodes_before, rows_before;
    double fps;
    rf_task_list tasks; /* of a target that rebuilds them */
    uint32_t told_of;   /* the target's own: losses that it has announced */
};

/* Fits the fields to the dataset that it is to go on from, which it takes over and which may be
 * NULL. It changes nothing yet. Always end it. */
rf_status rf_transaction_plan(rf_transaction *t, const char *path, rf_dataset *existing,
                              rf_error *err);
rf_status rf_transaction_begin(rf_transaction *t, rf_error *err);
/* In place of those two, for fields that are fitted: other ops take the episodes, at this path. */
rf_status rf_transaction_divert(rf_transaction *t, const rf_target_ops *ops, const char *path,
                                rf_error *err);
void rf_transaction_end(rf_transaction *t);
/* After the last. */
void rf_transaction_free(rf_transaction *t);

/* Puts the existing rows of a field, for a target that must write it anew. */
rf_status rf_transaction_carry(rf_transaction *t, size_t field, rf_error *err);

/* Where a new dataset is staged. */
rf_path rf_staged_path(const rf_transaction *t);
rf_status rf_transaction_publish(const rf_transaction *t, const char *staged, rf_error *err);

/* metadata.c: works out what is stored beside the rows, and announces what is not. */
rf_status rf_metadata_plan(rf_transaction *t, const rf_intake *in, rf_error *err);
/* Once all episodes have ended. Free it also if this fails. It is NULL if there is nothing to
 * store. */
rf_status rf_metadata_text(const rf_transaction *t, char **out, rf_error *err);

/* queue.c: the episodes must have rows. */
rf_status rf_transaction_add(rf_transaction *t, const rf_episode_ref *episodes, size_t count,
                             rf_error *err);

/* frames.c */
/* Rows of a field of frames as 8-bit pixels, which last until the next call. */
struct rf_piece_work;
rf_status rf_piece_read_frames(struct rf_piece_work *work, const rf_field *field, uint64_t first,
                               uint64_t rows, const uint8_t **out, rf_error *err);
void rf_piece_count_levels(struct rf_piece_work *work, const rf_field *field, const uint8_t *frame);
/* Of a few frames of a piece that is copied. */
rf_status rf_piece_sample_levels(struct rf_piece_work *work, const rf_field *field, rf_error *err);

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
    rf_byte_vec bytes, pixels;
    RF_VEC(uint64_t) offsets;
} rf_piece_work;

rf_status rf_piece_make(const rf_transaction *t, rf_piece_work *work, rf_error *err);
/* Into the piece's values. */
rf_status rf_piece_read_rows(rf_piece_work *work, const rf_field *field, const rf_column *column,
                             uint64_t first, uint64_t rows, rf_error *err);
void rf_piece_free(rf_piece_work *work);

#endif
