/* The steps by which every view is made. */
#ifndef RF_DATASET_VIEW_H
#define RF_DATASET_VIEW_H

#include "dataset/dataset.h"

/* With all of the parent but its columns. NULL episodes are all. End it also if this fails. */
rf_status rf_view_begin_like(rf_dataset *parent, const uint64_t *episodes, size_t count,
                             rf_dataset **out, rf_error *err);
/* Adds a column that has the values of a part's. */
rf_status rf_view_add_from(rf_dataset *view, const char *name, rf_column *column, size_t part,
                           const rf_named_column *from, rf_error *err);
/* Seals the view and gives it out, or releases it. */
rf_status rf_view_end(rf_dataset *view, rf_status status, rf_dataset **out, rf_error *err);

#endif
