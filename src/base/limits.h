/* Bounds on what a file may claim, well above real data. docs/limits.md lists them. */
#ifndef RF_BASE_LIMITS_H
#define RF_BASE_LIMITS_H

#include "base/checked.h"

#define RF_MAX_RANK 8                   /* axes of a stored array, rows included */
#define RF_MAX_DIMS (RF_MAX_RANK + 1)   /* axes of an output: batch, time and a row's */
#define RF_MAX_ROWS ((uint64_t)1 << 48) /* of an array, and of all episodes */
#define RF_MAX_EPISODES ((uint64_t)1 << 26)
#define RF_MAX_MARKED_ROWS ((uint64_t)1 << 32) /* of an array that is scanned for episodes */
#define RF_MAX_ROW_BYTES RF_GIB(1)
#define RF_MAX_CHUNK_BYTES RF_GIB(1)
#define RF_MAX_CHUNKS_PER_ROW ((uint64_t)1 << 20)
#define RF_MAX_VIDEO_FRAMES ((uint64_t)1 << 24) /* in one file */
#define RF_MAX_COLUMNS ((size_t)1 << 14)        /* of a table or a folder */
#define RF_MAX_TABLE_FIELDS ((uint64_t)1 << 26) /* of a table in text */
#define RF_MAX_CAMERAS 256                      /* in a table of videos */
#define RF_MAX_OBJECTS ((size_t)1 << 22)        /* groups and arrays in one file */
#define RF_MAX_NESTING 32                       /* of groups, of links and of index trees */
#define RF_MAX_PATH 4096                        /* of an object in a file */
#define RF_MAX_STORED_METADATA_BYTES RF_MIB(256)
#define RF_MAX_INDEX_BYTES RF_MIB(512) /* held at once while a file is opened */

#endif
