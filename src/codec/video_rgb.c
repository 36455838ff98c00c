/* Converts as torchcodec does: libswscale, bicubic, with the stream's matrix and range. */
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "base/checked.h"
#include "codec/video_decoder.h"

/* libswscale's vector loops need space for whole groups of pixels, or leave the last ones out. */
static size_t stride_of(const rf_video_params *params)
{
    return 3 * rf_round_up(params->width, 32);
}

static size_t picture_bytes(const rf_video_params *params)
{
    return rf_round_up(stride_of(params) * params->height + 128, 64);
}

uint64_t rf_video_rgb_bytes(const rf_video_params *params)
{
    return picture_bytes(params) * (params->quarter_turns ? 2 : 1);
}

static rf_status make_converter(rf_video_decoder *decoder, rf_video_colour colour, rf_error *err)
{
    int width = decoder->frame->width, height = decoder->frame->height;
    int flags = SWS_BICUBIC | (width % 2 ? SWS_FULL_CHR_H_INT : 0);
    sws_freeContext(decoder->converter);
    decoder->converter = sws_getContext(width, height, colour.format, width, height,
                                        AV_PIX_FMT_RGB24, flags, NULL, NULL, NULL);
    if (!decoder->converter)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "pixels of the format %s cannot be made RGB",
                       av_get_pix_fmt_name(colour.format));
    decoder->colour = colour;
    int *from, *to, is_full, to_full, brightness, contrast, saturation;
    if (sws_getColorspaceDetails(decoder->converter, &from, &is_full, &to, &to_full, &brightness,
                                 &contrast, &saturation) >= 0) {
        const int *matrix = sws_getCoefficients(colour.matrix);
        sws_setColorspaceDetails(decoder->converter, matrix,
                                 is_full || colour.range == AVCOL_RANGE_JPEG, matrix, to_full,
                                 brightness, contrast, saturation);
    }
    return RF_OK;
}

static void turn(uint8_t *out, const uint8_t *in, const rf_video_params *params)
{
    size_t width = params->width, height = params->height, turns = params->quarter_turns;
    for (size_t y = 0; y < height; y++) {
        for (size_t x = 0; x < width; x++) {
            size_t to = turns == 1   ? x * height + (height - 1 - y)
                        : turns == 2 ? (height - 1 - y) * width + (width - 1 - x)
                                     : (width - 1 - x) * height + y;
            memcpy(out + 3 * to, in + y * stride_of(params) + 3 * x, 3);
        }
    }
}

static rf_status check_size(const rf_video_params *params, const AVFrame *frame, rf_error *err)
{
    if ((uint32_t)frame->width != params->width || (uint32_t)frame->height != params->height)
        return rf_fail(err, RF_ERR_CORRUPT, "the frame is %dx%d, but the video's header says %ux%u",
                       frame->width, frame->height, params->width, params->height);
    return RF_OK;
}

rf_status rf_video_to_levels(rf_video_decoder *decoder, const float *levels, float *out,
                             rf_error *err)
{
    const AVFrame *frame = decoder->frame;
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);
    RF_TRY(check_size(&decoder->params, frame, err));
    if (!format || format->flags & (AV_PIX_FMT_FLAG_BE | AV_PIX_FMT_FLAG_RGB) ||
        format->comp[0].depth != 12 || format->comp[0].step != 2 || format->comp[0].shift ||
        decoder->params.quarter_turns)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "a video of depth must be upright, with 12 bits of brightness");
    for (ptrdiff_t y = 0; y < frame->height; y++) {
        const uint16_t *line = (const uint16_t *)(frame->data[0] + y * frame->linesize[0]);
        for (int x = 0; x < frame->width; x++)
            *out++ = levels[line[x] % RF_VIDEO_LEVELS];
    }
    return RF_OK;
}

/* For the usual format, libswscale takes each pair of lines alone, so it can be given some as if
 * they were the first. Where it does otherwise it holds lines back, and this returns false. */
static bool convert_lines(rf_video_decoder *decoder, rf_region region, uint8_t *out, int stride)
{
    const AVFrame *frame = decoder->frame;
    int top = (int)region.top / 2 * 2;
    int lines = (int)rf_min(rf_round_up(region.bottom, 2), (uint64_t)frame->height) - top;
    if (frame->format != AV_PIX_FMT_YUV420P || frame->width % 2 || frame->height % 2 ||
        decoder->params.quarter_turns || lines == frame->height)
        return false;
    const uint8_t *from[4] = {0};
    for (int plane = 0; plane < 3; plane++)
        from[plane] =
            frame->data[plane] + (ptrdiff_t)(plane ? top / 2 : top) * frame->linesize[plane];
    return sws_scale(decoder->converter, from, frame->linesize, 0, lines,
                     (uint8_t *[4]){out + (ptrdiff_t)top * stride}, (int[4]){stride}) == lines;
}

rf_status rf_video_to_rgb(rf_video_decoder *decoder, rf_region region, uint8_t *scratch,
                          rf_error *err)
{
    const rf_video_params *params = &decoder->params;
    const AVFrame *frame = decoder->frame;
    RF_TRY(check_size(params, frame, err));
    rf_video_colour colour = {frame->format, (int)frame->colorspace, (int)frame->color_range};
    if (!decoder->converter || memcmp(&colour, &decoder->colour, sizeof colour) != 0)
        RF_TRY(make_converter(decoder, colour, err));

    size_t stride = stride_of(params), line = (size_t)3 * params->width;
    uint8_t *planes[4] = {scratch + (params->quarter_turns ? picture_bytes(params) : 0)};
    int strides[4] = {(int)stride};
    int lines = convert_lines(decoder, region, *planes, *strides)
                    ? frame->height
                    : sws_scale(decoder->converter, (const uint8_t *const *)frame->data,
                                frame->linesize, 0, frame->height, planes, strides);
    if (lines != frame->height)
        return rf_ffmpeg_fail(lines, "the frame cannot be made RGB", err);
    if (params->quarter_turns)
        turn(scratch, planes[0], params);
    else if (stride != line)
        for (size_t y = 1; y < params->height; y++)
            memmove(scratch + y * line, scratch + y * stride, line);
    return RF_OK;
}
