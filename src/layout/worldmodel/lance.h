/* stable-worldmodel's Lance layouts: NAME.lance, with NAME_episodes.lance and NAME_videos.lance. */
#ifndef RF_LAYOUT_WORLDMODEL_LANCE_H
#define RF_LAYOUT_WORLDMODEL_LANCE_H

#include "format/lance/lance.h"
#include "layout/layout.h"

/* Each episode's episode_idx, ascending. */
typedef RF_VEC(int64_t) rf_episode_ids;

/* The table's column episode_idx, checked to hold integers. */
rf_status rf_lance_episode_column(const rf_opener *o, rf_lance_table *table, rf_column **out);
/* lance_sides.c: adds what the other two tables hold, if they are there. */
rf_status rf_lance_add_side_tables(const rf_opener *o, const rf_episode_ids *ids,
                                   bool has_incoming);
/* Whether a table that is named like a side table is a dataset of its own. */
bool rf_lance_is_namesake(const rf_lance_table *table, const char *ending);

#endif
