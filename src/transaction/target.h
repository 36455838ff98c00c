/* What a layout's writer is. It lies beside its reader in layout/, and has a row in
 * write/targets.c. */
#ifndef RF_TRANSACTION_TARGET_H
#define RF_TRANSACTION_TARGET_H

#include "transaction/schema.h"
#include "transaction/stage.h"

typedef struct rf_transaction rf_transaction;
typedef struct rf_piece rf_piece;

typedef struct rf_episode_ref {
    rf_dataset *dataset;
    uint64_t episode;
} rf_episode_ref;

/* Formats that share their ops can be appended to each other. */
typedef struct rf_target_ops {
    const char *layout; /* of the datasets that it can append to, but for a version */
    bool holds_nulls;   /* outside frames */
    bool flattens_grey; /* images of one channel lose their last axis, and are not made RGB */
    bool lists_columns; /* in its metadata, to tell its files from whatever else is put there */

    bool may_lack_texts; /* its other writers leave them out, and so does an append to their data */
    bool holds_images;   /* though its frames are videos by default */
    bool takes_packets;  /* of its videos, in place of files, so that it can cut and join them */
    bool rebuilds_metadata; /* tasks and statistics, from the rows */
    bool has_own_names;     /* and shapes, from which readers go back to those that were given */

    /* What becomes of a field. */
    bool (*is_reserved)(const rf_field *field);
    /* Optional: changes the characters of its name that cannot be stored. */
    void (*rename)(rf_field *field);
    /* Of one that is not encoded as frames. It may change `stored`, which begins as it was given.
     */
    rf_treatment (*fit)(rf_field *field);
    /* Optional: whether a column, or something skipped, was only found there. An append leaves it
     * be. */
    bool (*is_bystander)(const rf_dataset *existing, const char *name);

    /* Optional, for a format with columns of its own. The first adds their fields, which are
     * RF_MADE, and the second puts an episode's rows of them, after all others. */
    rf_status (*add_fields)(rf_fields *fields, rf_error *err);
    rf_status (*make_rows)(rf_transaction *t, const rf_episode_ref *from, rf_error *err);
    /* Optional, on any thread: whether it needs no levels counted in frames that are copied. */
    bool (*knows_levels)(const rf_transaction *t, const rf_piece *piece);

    /* A transaction. The first sets its `target`, also if it fails. */
    rf_status (*begin)(rf_transaction *t, rf_error *err);
    rf_status (*put)(rf_transaction *t, const rf_piece *piece, rf_error *err);
    rf_status (*end_episode)(rf_transaction *t, uint64_t rows, rf_error *err);
    rf_status (*commit)(rf_transaction *t, rf_error *err);
    void (*destroy)(rf_transaction *t);

    /* Optional, for a recording, which commits each episode. */
    /* Once the dataset is there: a path inside it that further episodes are appended to, or "". */
    rf_path (*move_on)(const char *target);
    /* Appends episodes that wait beside it in a form of its own, each exactly once however often
     * this is cut short. */
    rf_status (*merge)(const rf_write_settings *settings, const rf_stage *stage, rf_error *err);

    /* Whatever is to be written, a dataset of this kind may be at the path. So every target's are
     * called. All but the first are optional. */
    /* Fails if replacing it would remove anything that is not shown to be a part of the dataset.
     * RF_DECLINED if it is not of this kind. */
    rf_status (*check_replaceable)(const char *path, rf_error *err);
    /* The same for what such a dataset has beside its path, which without `may_replace` is in the
     * way. */
    rf_status (*check_beside)(const char *path, bool may_replace, rf_error *err);
    /* Those paths, and "" after the last. */
    rf_path (*beside)(const char *path, size_t index);
    /* Finishes what a writer that was cut short has left. */
    rf_status (*recover)(const rf_stage *stage, rf_error *err);
    /* After the path has been replaced. */
    rf_status (*clear_replaced)(const rf_stage *stage, rf_error *err);
} rf_target_ops;

#endif
