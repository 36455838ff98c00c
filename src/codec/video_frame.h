/* A decoded video frame in its decoder's own planes, which is exact at half the size of RGB, and
 * its ways to RGB. All give what torchcodec does: libswscale, bicubic, with the stream's matrix and
 * range. */
#ifndef RF_CODEC_VIDEO_FRAME_H
#define RF_CODEC_VIDEO_FRAME_H

#include "codec/codecs.h"
#include "codec/region.h"

/* An orientation says how a frame is made upright: with this bit it is mirrored left to right, and
 * then it is turned clockwise by as many quarters as the lower two bits say. */
#define RF_MIRRORED 4U
#define RF_ORIENTATIONS 8U

/* Where among the upright frame's pixels this one goes. */
static inline size_t rf_upright_place(size_t x, size_t y, size_t width, size_t height,
                                      uint32_t orientation)
{
    x = orientation & RF_MIRRORED ? width - 1 - x : x;
    switch (orientation % 4) {
    case 1:
        return x * height + (height - 1 - y);
    case 2:
        return (height - 1 - y) * width + (width - 1 - x);
    case 3:
        return (width - 1 - x) * height + y;
    default:
        return y * width + x;
    }
}

/* It has no padding, so that two can be compared, and is stored as it is. */
typedef struct rf_video_form {
    uint32_t width, height, orientation;
    int32_t format, matrix, range; /* an AVPixelFormat, an AVColorSpace and an AVColorRange */
} rf_video_form;

typedef struct rf_video_frame {
    rf_video_form form;
    const uint8_t *planes[4];
    int strides[4];
} rf_video_frame;

/* video_rgb.c */

uint64_t rf_video_rgb_bytes(uint32_t width, uint32_t height, uint32_t orientation);
/* Makes upright (H, W, 3), with which `scratch`, of rf_video_rgb_bytes, then begins. */
rf_status rf_video_to_rgb(rf_codecs *codecs, const rf_video_frame *frame, rf_region region,
                          uint8_t *scratch, rf_error *err);
void rf_video_converters_free(struct rf_video_converters *converters);

/* video_planar.c */

/* Whether rf_video_to_planar takes it, which it does only where it gives libswscale's bytes. */
bool rf_video_has_planar_path(rf_codecs *codecs, const rf_video_form *form);
/* Makes (3, H, W) in one pass. With `streams`, it may write past the processor's caches. */
void rf_video_to_planar(const rf_video_frame *frame, rf_region region, uint8_t *out, bool streams);

/* video_frame.c */

/* Of its planes end to end; 0 for a format that is not worth keeping so. */
uint64_t rf_video_packed_bytes(const rf_video_form *form);
/* `data` is 16-byte aligned. */
void rf_video_pack(const rf_video_frame *frame, uint8_t *data);
rf_video_frame rf_video_unpack(const rf_video_form *form, const uint8_t *data);

#endif
