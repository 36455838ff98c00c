/* Frames to an MP4 file, through libavcodec and libavformat. */
#ifndef RF_CODEC_VIDEO_ENCODE_H
#define RF_CODEC_VIDEO_ENCODE_H

#include "base/error.h"

typedef struct rf_video_recipe {
    const char *codec; /* "h264", "hevc", "av1" or "vp9" */
    uint32_t height, width, channels;
    uint32_t quality, gop;
    double fps;
    uint32_t threads;
} rf_video_recipe;

/* The quality that gives this CRF in H.264 or HEVC. */
uint32_t rf_video_quality_of(double crf);

typedef struct rf_video_encoder rf_video_encoder;

/* Free the encoder also if this fails. */
rf_status rf_video_encoder_open(const char *path, const rf_video_recipe *recipe,
                                rf_video_encoder **out, rf_error *err);

/* 8-bit (H, W, C). */
rf_status rf_video_encoder_add(rf_video_encoder *encoder, const uint8_t *pixels, rf_error *err);
rf_status rf_video_encoder_finish(rf_video_encoder *encoder, rf_error *err);
void rf_video_encoder_free(rf_video_encoder *encoder);

#endif
