/* A table that the user gives, whose columns become episode data. */
#ifndef RF_LAYOUT_EPISODE_TABLE_H
#define RF_LAYOUT_EPISODE_TABLE_H

#include "layout/opener.h"

#define RF_NO_TABLE_ROW UINT64_MAX

typedef struct rf_episode_table {
    rf_dataset *columns; /* as one episode, which is not sealed */
    uint64_t rows;
    bool is_used;
} rf_episode_table;

/* CSV, JSON Lines or Parquet, by its suffix. It takes over the source. Free it also if this fails.
 */
rf_status rf_episode_table_read(rf_episode_table *table, rf_source *source, rf_error *err);
void rf_episode_table_free(rf_episode_table *table);

/* The row that names each of these files, or RF_NO_TABLE_ROW. A name is any end of the file's path,
 * with its suffix or without. */
rf_status rf_episode_table_match(const rf_episode_table *table, const rf_source *const *files,
                                 size_t count, uint64_t *rows, rf_error *err);

/* Gives each episode its row. The table's columns replace any of the same names, but for `kept`. */
rf_status rf_episode_table_add(rf_episode_table *table, rf_dataset *dataset, const uint64_t *rows,
                               const char *kept, rf_error *err);
/* The same for episodes that are no files: by a column of their numbers, or else in order. */
rf_status rf_episode_table_add_by_number(rf_episode_table *table, rf_dataset *dataset,
                                         bool has_all_episodes, rf_error *err);

#endif
