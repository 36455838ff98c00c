#ifndef RF_WRITE_MERGE_H
#define RF_WRITE_MERGE_H

#include "transaction/target.h"

/* Appends the episodes of the log beside the stage's dataset, each exactly once however often this
 * is cut short, and removes the log. */
rf_status rf_merge_log(const rf_write_settings *settings, const rf_stage *stage, rf_error *err);

#endif
