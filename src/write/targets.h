/* The formats that can be written, and what takes all of them to decide. */
#ifndef RF_WRITE_TARGETS_H
#define RF_WRITE_TARGETS_H

#include "transaction/guards.h"
#include "transaction/target.h"

/* `asked` and `found`, the format of the dataset that is appended to, may be NULL. */
rf_status rf_choose_target(const char *asked, const char *found, const char *path,
                           const rf_target **out, rf_error *err);

/* Fails if the mode does not allow for what is there, or if replacing it would remove anything
 * that is not shown to be a part of the dataset. */
rf_status rf_guard_target(const char *path, bool may_replace, rf_error *err);
/* Fails if writing to the path would change the source. */
rf_status rf_guard_source(const char *path, const rf_dataset *source, rf_error *err);

/* Each calls every target's op of that name. */
rf_status rf_targets_recover(const rf_stage *stage, rf_error *err);
rf_status rf_targets_clear_replaced(const rf_stage *stage, rf_error *err);

#endif
