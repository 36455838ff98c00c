/* Packets of video that come with no container, as in robots' messages: H.264 and HEVC with start
 * codes, VP9 and AV1. Only their bytes say which are key frames. */
#ifndef RF_CODEC_VIDEO_PACKETS_H
#define RF_CODEC_VIDEO_PACKETS_H

#include "base/vec.h"
#include "codec/video.h"

enum rf_packet_marks {
    RF_PACKET_HAS_FRAME = 1,
    RF_PACKET_IS_KEY = 2,
    RF_PACKET_SETS_UP_ITSELF = 4, /* it has parameter sets before its frame, or needs none */
    RF_PACKET_HAS_SETUP = 8,      /* anywhere in it */
};

/* The AVCodecID for "h264", "h265", "hevc", "vp9" or "av1"; or else 0. */
uint32_t rf_video_codec_named(rf_bytes name);
/* For a stream of which nothing else is known. */
rf_video_params rf_bare_video_params(uint32_t codec, uint32_t width, uint32_t height);
unsigned rf_packet_marks_of(uint32_t codec, rf_bytes packet);
/* Adds a packet's parameter sets alone. False if memory ran out. */
bool rf_packet_copy_setup(uint32_t codec, rf_bytes packet, rf_byte_vec *out);

#endif
