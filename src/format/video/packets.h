/* Frames as the packets that hold them, so that videos are cut and joined with no encoding. */
#ifndef RF_FORMAT_VIDEO_PACKETS_H
#define RF_FORMAT_VIDEO_PACKETS_H

#include "format/video/video.h"

typedef struct rf_placed_packet {
    uint64_t offset;
    uint32_t size;
    uint32_t frame; /* that it gives, counted from the run's first */
    bool is_key;
} rf_placed_packet;

/* Packets from a key frame on, which give consecutive frames and need no others. */
typedef struct rf_packet_run {
    rf_source *source;
    rf_video_params params;
    rf_byte_vec setup;
    uint32_t delay; /* the most places by which a packet comes after its frame is due */
    RF_VEC(rf_placed_packet) packets;
} rf_packet_run;

/* packets.c. These wait for their reads, and see through any view. */

/* The video that a row is a frame of. RF_DECLINED if it is none. */
rf_status rf_video_behind(const rf_column *column, uint64_t row, rf_plan *plan,
                          const rf_video_file **out, rf_error *err);
/* RF_DECLINED unless these rows are such a run, in a codec that MP4 holds. */
rf_status rf_packet_run_find(const rf_column *column, uint64_t first, uint64_t rows, rf_plan *plan,
                             rf_packet_run **out, rf_error *err);
rf_status rf_packet_run_of_file(const char *path, rf_plan *plan, rf_packet_run **out,
                                rf_error *err);
void rf_packet_run_free(rf_packet_run *run);

/* join.c: an MP4 file of runs, end to end at a steady rate. */
typedef struct rf_video_joiner rf_video_joiner;

/* It takes runs like this one. With `most_frames`, it leaves space in front for the table of so
 * many, and is then not written twice to get that there. Free it also if this fails. */
rf_status rf_video_joiner_open(const char *path, const rf_packet_run *like, double fps,
                               uint64_t most_frames, rf_video_joiner **out, rf_error *err);
/* RF_DECLINED, with nothing added, if the run cannot follow those before it. */
rf_status rf_video_joiner_add(rf_video_joiner *joiner, const rf_packet_run *run,
                              rf_index_reader *index, rf_error *err);
uint64_t rf_video_joiner_frames(const rf_video_joiner *joiner);
uint64_t rf_video_joiner_bytes(const rf_video_joiner *joiner);
rf_status rf_video_joiner_finish(rf_video_joiner *joiner, rf_error *err);
void rf_video_joiner_free(rf_video_joiner *joiner);

/* FFmpeg's name for the pixel format of a file that has been finished. */
const char *rf_mp4_pixel_format(const char *path);

#endif
