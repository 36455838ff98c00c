#ifndef RF_LAYOUT_WORLDMODEL_LANCE_GUARDS_H
#define RF_LAYOUT_WORLDMODEL_LANCE_GUARDS_H

#include "transaction/guards.h"
#include "transaction/stage.h"

/* NAME.lance's side table with this ending; empty if the path is no table's. */
rf_path rf_side_table_path(const char *table, const char *ending);

/* The main table of a folder for tables. */
rf_path rf_table_in_folder(const char *folder);

/* Finishes moving a table's side tables out of it. */
rf_status rf_lance_settle_sides(const rf_stage *stage, const char *table, rf_error *err);

/* As in rf_target_ops. */
rf_status rf_lance_check_replaceable(const char *path, rf_error *err);
rf_status rf_guard_sides(const char *target, bool may_replace, rf_error *err);
/* For what has the name of one side table. Unless `may_go`, it is a dataset of its own. */
rf_status rf_guard_side(const char *table, const char *ending, bool *may_go, rf_error *err);
/* Fails in that case. */
rf_status rf_guard_side_name(const char *table, const char *ending, rf_error *err);

#endif
