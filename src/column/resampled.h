#ifndef RF_COLUMN_RESAMPLED_H
#define RF_COLUMN_RESAMPLED_H

#include <reelfeed/geometry.h>

#include "column/column.h"
#include "column/ticks.h"

/* A row for each tick, from the rows of another column. `geometry` is the user's, or NULL. */
rf_status rf_resampled_column_create(rf_column *inner, rf_timeline *timeline, rf_between between,
                                     const rf_geometry_opts *geometry, rf_column **out,
                                     rf_error *err);

#endif
