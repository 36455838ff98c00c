/* A video file as a column of frames, in the order in which they are shown. */
#ifndef RF_FORMAT_VIDEO_H
#define RF_FORMAT_VIDEO_H

#include "codec/video.h"
#include "column/column.h"

/* A whole file, or else a row of a column of bytes that can say where its rows lie. */
typedef struct rf_video_file {
    rf_source *source;
    rf_column *blobs;
    uint64_t blob_row;
    uint64_t id; /* an rf_unique_id, which owns the file's table in the cache */
} rf_video_file;

typedef struct rf_video_info {
    rf_video_params params;
    uint64_t frames;
    uint64_t longest_gop, largest_gop_bytes;
    uint32_t grey_bits; /* if it is grey with more than 8, and else 0 */
    double fps;         /* 0 unless its frames come at a steady rate */
    double mean_fps;    /* 0 if they have no times */
} rf_video_info;

/* From the bytes of one. False unless it could be a video's. */
bool rf_video_info_take(rf_cursor *bytes, rf_video_info *out);

/* The height and the width of its frames, as they are shown. */
static inline void rf_video_upright_shape(const rf_video_params *params, uint64_t *shape)
{
    shape[params->orientation % 2] = params->height;
    shape[1 - params->orientation % 2] = params->width;
}

/* Whether the name is a video's, or the first bytes of a file are. */
bool rf_video_has_name(const char *name);
bool rf_video_has_signature(rf_cursor head);

/* Restartable. */
rf_status rf_video_describe(const rf_video_file *file, rf_plan *plan, rf_video_info *out,
                            rf_error *err);

/* The frame that is shown so long after the first, to within `tolerance` of a frame at this rate.
 * Restartable. */
rf_status rf_video_frame_at(const rf_video_file *file, rf_plan *plan, double seconds, double rate,
                            double tolerance, uint64_t *out, rf_error *err);

/* The file's first `rows` frames. It is not touched until they are wanted, and must then have
 * frames of the size that `like` has. With `levels`, which must outlast the column, each pixel is
 * the float for its brightness. Otherwise deep grey is uint16, and all else RGB. */
rf_status rf_video_column_create(const rf_video_file *file, uint64_t rows,
                                 const rf_video_info *like, const float *levels, rf_column **out,
                                 rf_error *err);

/* The seconds from the first frame of a whole file to each of its first `rows`. */
rf_status rf_video_times_column_create(const rf_video_file *file, uint64_t rows, rf_column **out,
                                       rf_error *err);

/* NULL for NULL, and for any other kind of column. */
const rf_video_file *rf_video_column_file(const rf_column *column);

/* The CRF that x264 or x265 noted in the stream, or -1. Restartable. */
rf_status rf_video_find_crf(const rf_video_file *file, rf_plan *plan, double *out, rf_error *err);

/* Where the whole video lies, once it is found to have the column's frames. Waits for reads. */
rf_status rf_video_column_bytes(const rf_column *column, rf_plan *plan, rf_range *out,
                                rf_error *err);

#endif
