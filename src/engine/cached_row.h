/* A row as the caches hold it, in memory and on disk. */
#ifndef RF_ENGINE_CACHED_ROW_H
#define RF_ENGINE_CACHED_ROW_H

#include "base/digest.h"
#include "base/list.h"
#include "codec/video_frame.h"
#include "transform/pipeline.h"

/* The numbers are stored. */
typedef enum rf_row_form {
    RF_ROW_PLAIN = 1, /* as its column has it, in native byte order */
    RF_ROW_VIDEO = 2, /* packed, as in codec/video_frame.h */
    RF_ROW_FIXED = 3, /* after its pipeline's fixed steps */
} rf_row_form;

/* It has no padding. With the bytes that follow it, it is a record of the frame store. */
typedef struct rf_row_header {
    uint64_t bytes;
    uint32_t form; /* an rf_row_form */
    rf_video_form video;
    uint32_t zeros[3];
} rf_row_header;

_Static_assert(sizeof(rf_row_header) % 16 == 0, "the bytes after it are aligned");

#define RF_NO_KEY_IN_CACHE UINT64_MAX

typedef struct rf_cached_row {
    /* The frame cache's own. */
    struct rf_cached_row *next;
    uint64_t next_use;
    uint32_t place, pins; /* the first in its heap */
    bool is_listed;       /* under its key, so that no second one is made */
    bool is_ready;        /* it has been filled, and can be found */

    uint64_t key; /* RF_NO_KEY_IN_CACHE if it is only on its way to disk */
    const rf_pipeline *pipeline;
    rf_link link; /* among a task's new rows, and then those that wait to be written */
    bool goes_to_disk;
    rf_digest identity; /* of its unit */
    uint64_t stored_row;

    _Alignas(16) rf_row_header header;
    uint8_t data[];
} rf_cached_row;

#endif
