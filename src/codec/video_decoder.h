/* What video.c and video_nal.c share. */
#ifndef RF_CODEC_VIDEO_DECODER_H
#define RF_CODEC_VIDEO_DECODER_H

#include <libavcodec/avcodec.h>

#include "codec/video.h"

struct rf_video_decoder {
    rf_video_params params;
    uint8_t *setup;
    AVCodecContext *context;
    AVFrame *frame;
    AVPacket *packet;
    uint64_t stream;
    bool is_tied; /* the stream has changed its set-up, so no other can follow it */
    bool has_given_frame, may_have_leading;
    bool had_damage; /* what it remembers cannot be trusted */
};

typedef struct rf_packet_traits {
    bool is_unreferenced; /* certainly */
    bool changes_setup;   /* possibly */
} rf_packet_traits;

rf_packet_traits rf_video_packet_traits(const rf_video_decoder *decoder, rf_bytes packet);

#endif
