/* A hidden folder beside a dataset, in which all new data is written before it is moved into place.
 * Its lock keeps other writers out, and whoever gets it next clears away what a dead one left. */
#ifndef RF_TRANSACTION_STAGE_H
#define RF_TRANSACTION_STAGE_H

#include "os/files.h"
#include "os/out_file.h"
#include "os/system.h"

typedef struct rf_stage {
    rf_path target; /* with its links resolved, so that they stay links */
    rf_path folder;
    rf_path work; /* inside it */
    rf_file_lock lock;
    bool is_open;
} rf_stage;

/* The path that a stage would have as its target. */
rf_status rf_stage_resolve(const char *path, rf_path *out, rf_error *err);
rf_status rf_stage_open(rf_stage *stage, const char *target, rf_error *err);
void rf_stage_close(rf_stage *stage);

/* Leaves the work folder empty. */
rf_status rf_stage_clear(const rf_stage *stage, rf_error *err);

/* Makes a file or a folder durable, and then gives it its place in one step. */
rf_status rf_stage_publish(const rf_stage *stage, const char *from, const char *to,
                           bool may_replace, rf_error *err);

/* Takes a file or a folder away in one step. It may be absent. */
rf_status rf_stage_discard(const rf_stage *stage, const char *path, rf_error *err);

#endif
