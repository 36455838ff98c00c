/* Names that these layouts' readers and writers agree on. docs/writing.md describes those with a
 * version, which are reelfeed's own. */
#ifndef RF_LAYOUT_WORLDMODEL_NAMES_H
#define RF_LAYOUT_WORLDMODEL_NAMES_H

#include <stdbool.h>
#include <string.h>

#define RF_WORLDMODEL "stable-worldmodel"

/* In an HDF5 file or a folder. */
static inline bool rf_is_episode_mark(const char *name)
{
    return strcmp(name, "ep_len") == 0 || strcmp(name, "ep_offset") == 0;
}

#define RF_EPISODES_ENDING "_episodes"
#define RF_VIDEOS_ENDING "_videos"

/* Beside an HDF5 file: recorded episodes that are not yet in it. */
#define RF_PENDING_SUFFIX ".pending-v1"

/* In a Lance table: its side tables, named by their endings, until they are moved out beside it.
 * An empty folder says that it has none of that kind, whatever is beside it. */
#define RF_INCOMING_FOLDER "_incoming.v1"

#endif
