/* A video's table: where its packets are, and which one gives each frame. */
#ifndef RF_FORMAT_VIDEO_TABLE_H
#define RF_FORMAT_VIDEO_TABLE_H

#include "format/video/video.h"

#define RF_NO_KEY UINT32_MAX
/* In an offset: the packet is not contiguous in the file, so the table holds a copy. */
#define RF_PACKET_HELD ((uint64_t)1 << 63)

/* In place of a time. */
#define RF_NOT_SHOWN INT64_MAX

typedef struct rf_packet {
    uint64_t offset; /* from the video's start */
    int64_t time;    /* when it is shown */
    uint32_t size;
    /* Where decoding must start: the last key frame that comes, and is shown, no later. A reader
     * of a container sets it to a key frame's own number, and else to RF_NO_KEY. */
    uint32_t key;
} rf_packet;

/* The frames that are shown from `from` up to `to`. */
typedef struct rf_edit {
    int64_t from, to;
} rf_edit;

/* What a container's reader fills in. */
typedef struct rf_video_draft {
    rf_video_params params;
    RF_VEC(uint8_t) setup, held;
    RF_VEC(rf_packet) packets; /* in the order of decoding */
    RF_VEC(rf_edit) edits;
    uint32_t grey_bits;
    double tick; /* in seconds; 0 if the times only give the order */
} rf_video_draft;

/* The bytes of one video. */
typedef struct rf_video_bytes {
    const rf_source *source;
    uint64_t offset, size;
} rf_video_bytes;

/* The MP4 reader. RF_DECLINED if the file is for libavformat. Restartable. */
rf_status rf_mp4_read(rf_index_reader *index, rf_video_bytes file, rf_video_draft *draft,
                      rf_error *err);
/* Reads all of any container, and leaves the edits empty. The index must allow blocking. */
rf_status rf_video_scan(rf_plan *plan, rf_video_bytes file, rf_video_draft *draft, rf_error *err);
/* The same, unless the user's index folder has the result, where it is left. Restartable. */
rf_status rf_video_scan_once(rf_plan *plan, rf_video_bytes file, rf_video_draft *draft,
                             rf_error *err);
/* Of what rf_video_scan_once has stored. */
rf_status rf_video_draft_parse(rf_cursor bytes, rf_video_draft *draft, rf_error *err);
void rf_video_draft_clear(rf_video_draft *draft);

/* A display matrix takes (x, y) to (a x + c y, b x + d y). */
typedef struct rf_display_matrix {
    double a, b, c, d;
} rf_display_matrix;

uint32_t rf_orientation_of(rf_display_matrix m);

/* An object in the cache. The pointers lead to later parts of it. */
typedef struct rf_video_table {
    rf_video_info info;
    uint64_t packet_count;
    double tick;
    const rf_packet *packets;
    const uint32_t *frames; /* each one's packet */
    const uint8_t *setup, *held;
} rf_video_table;

/* In seconds from the first frame. The rate serves if it has no times. */
double rf_video_time_of(const rf_video_table *table, uint64_t frame, double rate);

/* The result is pinned. Restartable. */
rf_status rf_video_table_get(const rf_video_file *file, rf_plan *plan, rf_video_bytes *bytes,
                             const rf_video_table **out, rf_error *err);

#endif
