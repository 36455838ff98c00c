/* Video packets to frames, through libavcodec. */
#ifndef RF_CODEC_VIDEO_H
#define RF_CODEC_VIDEO_H

#include "base/digest.h"
#include "codec/codecs.h"
#include "codec/video_frame.h"

/* What the container says of a stream. It has no padding, so that two can be compared. */
typedef struct rf_video_params {
    uint32_t codec; /* an AVCodecID */
    uint32_t codec_tag;
    uint32_t coded_bits; /* of a pixel, for the codecs that only their container tells */
    uint32_t width, height;
    uint32_t matrix, range; /* an AVColorSpace and an AVColorRange; the stream's own come first */
    uint32_t orientation;   /* see RF_MIRRORED */
    uint32_t setup_bytes;   /* of the codec's set-up data */
} rf_video_params;

typedef struct rf_video_decoder rf_video_decoder;

/* Stops FFmpeg from printing, unless the program has chosen a level of its own. */
void rf_ffmpeg_quiet(void);
/* "what: FFmpeg's words for the code". */
rf_status rf_ffmpeg_fail(int code, const char *what, rf_error *err);

const char *rf_video_codec_name(uint32_t codec);

/* Adds the versions of the libraries, which may round differently in another. */
void rf_video_identify_decoders(rf_digest *digest);
/* An estimate of what a decoder holds. */
uint64_t rf_video_decoder_bytes(const rf_video_params *params);

/* One of the thread's decoders, ready for a key frame. `stream` is an rf_unique_id. */
rf_status rf_video_begin(rf_codecs *codecs, const rf_video_params *params, const uint8_t *setup,
                         uint64_t stream, rf_video_decoder **out, rf_error *err);
/* The stamp of a frame that is shown before the key frame, and needs the GOP before it. */
#define RF_VIDEO_LEADING (-1)
/* For a stream without times: B-frames that come out before the first key frame get that stamp. */
void rf_video_expect_leading(rf_video_decoder *decoder);

typedef struct rf_video_packet {
    rf_bytes bytes;
    int64_t stamp; /* its frame will come out with it */
    bool is_key;   /* without this, PNG's decoder adds a frame to the one before */
    bool is_wanted;
} rf_video_packet;

/* A packet that is not wanted, and that no other refers to, is passed over with RF_DECLINED. */
rf_status rf_video_send(rf_video_decoder *decoder, rf_video_packet packet, rf_error *err);
/* Makes the frames that are held back come out. */
rf_status rf_video_drain(rf_video_decoder *decoder, rf_error *err);
/* RF_ABSENT if no frame is ready. Call until then after each of the two above. */
rf_status rf_video_receive(rf_video_decoder *decoder, int64_t *stamp, rf_error *err);

/* Whether the frame last received is made from others. */
bool rf_video_is_predicted(const rf_video_decoder *decoder);
/* Of the frame last received. */
void rf_video_frame_size(const rf_video_decoder *decoder, uint32_t *width, uint32_t *height);
/* The frame last received, which lasts until the next call on the decoder. */
rf_status rf_video_last_frame(const rf_video_decoder *decoder, rf_video_frame *out, rf_error *err);
/* Or gives deep grey as it is stored, upright. */
rf_status rf_video_to_grey(const rf_video_decoder *decoder, uint16_t *out, rf_error *err);
/* The bits of a pixel format that is grey with more than 8, and else 0. */
uint32_t rf_video_grey_bits(int format);
/* Or looks up each of its 12-bit brightnesses, for (H, W). */
#define RF_VIDEO_LEVELS 4096
rf_status rf_video_to_levels(rf_video_decoder *decoder, const float *levels, float *out,
                             rf_error *err);

void rf_video_decoders_free(struct rf_video_decoders *decoders);

#endif
