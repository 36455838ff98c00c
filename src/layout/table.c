#include "base/table.h"
#include "layout/layout.h"

/* Lengths and groups outrank ids, and those flags. The plain arrays come last, since that layout
 * takes any. */
#define LAYOUTS(ROW)                                                                               \
    ROW(rf_worldmodel_arrays_layout)                                                               \
    ROW(rf_worldmodel_lance_layout)                                                                \
    ROW(rf_worldmodel_folder_layout)                                                               \
    ROW(rf_log_layout)                                                                             \
    ROW(rf_lerobot_layout)                                                                         \
    ROW(rf_rlds_layout)                                                                            \
    ROW(rf_mcap_layout)                                                                            \
    ROW(rf_archive_layout)                                                                         \
    ROW(rf_replay_buffer_layout)                                                                   \
    ROW(rf_episode_groups_layout)                                                                  \
    ROW(rf_imitation_layout)                                                                       \
    ROW(rf_episode_ids_layout)                                                                     \
    ROW(rf_terminal_flags_layout)                                                                  \
    ROW(rf_aloha_layout)                                                                           \
    ROW(rf_robotwin_layout)                                                                        \
    ROW(rf_numbered_arrays_layout)                                                                 \
    ROW(rf_video_files_layout)                                                                     \
    ROW(rf_plain_arrays_layout)

RF_TABLE(rf_layout, layouts, LAYOUTS);

const rf_layout *rf_layout_at(size_t index)
{
    return index < RF_COUNT_OF(layouts) ? layouts[index] : NULL;
}
