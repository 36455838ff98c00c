#ifndef RF_LAYOUT_WORLDMODEL_HDF5_PENDING_H
#define RF_LAYOUT_WORLDMODEL_HDF5_PENDING_H

#include "transaction/transaction.h"

/* Gives a staged file the place of an HDF5 file and of the episodes that wait for it. */
rf_status rf_pending_replace(const rf_stage *stage, const char *staged, rf_error *err);

/* As in rf_target_ops. */
rf_status rf_pending_merge(const rf_write_settings *settings, const rf_stage *stage, rf_error *err);
rf_status rf_pending_clear(const rf_stage *stage, rf_error *err);
rf_status rf_pending_check(const char *path, bool may_replace, rf_error *err);
rf_path rf_pending_beside(const char *path, size_t index);

#endif
