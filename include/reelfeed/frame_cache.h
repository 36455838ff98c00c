/* A folder in which loaders keep decoded frames: see `frame_folder` in loader.h. Each user has a
 * part of it that no other can read, and these calls touch only that. They are safe beside running
 * loaders. */
#ifndef REELFEED_FRAME_CACHE_H
#define REELFEED_FRAME_CACHE_H

#include <reelfeed/core.h>

typedef struct rf_frame_folder_usage {
    uint64_t struct_size; /* set by the caller */
    uint64_t files, bytes;
} rf_frame_folder_usage;

#define RF_FRAME_FOLDER_USAGE_INIT                                                                 \
    ((rf_frame_folder_usage){.struct_size = sizeof(rf_frame_folder_usage)})

/* A folder that is not there is empty. RF_ERR_IO or RF_ERR_DENIED if the system refuses. */
RF_API rf_status rf_frame_folder_measure(const char *folder, rf_frame_folder_usage *usage,
                                         rf_error *err);
/* Removes the frames, and no other file. It fails in the same way. */
RF_API rf_status rf_frame_folder_clear(const char *folder, rf_error *err);

#endif
