#include <string.h>

#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "codec/video.h"

#define RECENT_CONVERTERS 4

typedef struct converter {
    rf_video_form form;
    struct SwsContext *context;
} converter;

typedef struct rf_video_converters {
    converter recent[RECENT_CONVERTERS]; /* the last used first */
} rf_video_converters;

/* libswscale's vector loops need space for whole groups of pixels, or leave the last ones out. */
static size_t stride_of(uint32_t width)
{
    return 3 * rf_round_up(width, 32);
}

static size_t picture_bytes(uint32_t width, uint32_t height)
{
    return rf_round_up(stride_of(width) * height + 128, 64);
}

uint64_t rf_video_rgb_bytes(uint32_t width, uint32_t height, uint32_t orientation)
{
    return picture_bytes(width, height) * (orientation ? 2 : 1);
}

static struct SwsContext *make_context(const rf_video_form *form)
{
    int width = (int)form->width, height = (int)form->height;
    int flags = SWS_BICUBIC | (width % 2 ? SWS_FULL_CHR_H_INT : 0);
    rf_ffmpeg_quiet();
    struct SwsContext *context = sws_getContext(width, height, form->format, width, height,
                                                AV_PIX_FMT_RGB24, flags, NULL, NULL, NULL);
    int *from, *to, is_full, to_full, brightness, contrast, saturation;
    if (context && sws_getColorspaceDetails(context, &from, &is_full, &to, &to_full, &brightness,
                                            &contrast, &saturation) >= 0) {
        const int *matrix = sws_getCoefficients(form->matrix);
        sws_setColorspaceDetails(context, matrix, is_full || form->range == AVCOL_RANGE_JPEG,
                                 matrix, to_full, brightness, contrast, saturation);
    }
    return context;
}

static rf_status get_context(rf_codecs *codecs, const rf_video_form *form, struct SwsContext **out,
                             rf_error *err)
{
    if (!codecs->converters && !(codecs->converters = rf_calloc(1, sizeof *codecs->converters)))
        return rf_no_memory(err);
    converter *recent = codecs->converters->recent;
    size_t at = 0;
    while (at + 1 < RECENT_CONVERTERS && memcmp(&recent[at].form, form, sizeof *form) != 0)
        at++;
    converter found = recent[at];
    memmove(recent + 1, recent, at * sizeof *recent);
    if (!found.context || memcmp(&found.form, form, sizeof *form) != 0) {
        sws_freeContext(found.context);
        found = (converter){*form, make_context(form)};
    }
    recent[0] = found;
    if (!(*out = found.context))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "pixels of the format %s cannot be made RGB",
                       av_get_pix_fmt_name(form->format));
    return RF_OK;
}

void rf_video_converters_free(rf_video_converters *converters)
{
    for (size_t i = 0; converters && i < RECENT_CONVERTERS; i++)
        sws_freeContext(converters->recent[i].context);
    rf_free(converters);
}

static void turn(uint8_t *out, const uint8_t *in, const rf_video_form *form)
{
    for (size_t y = 0; y < form->height; y++)
        for (size_t x = 0; x < form->width; x++)
            memcpy(out + 3 * rf_upright_place(x, y, form->width, form->height, form->orientation),
                   in + y * stride_of(form->width) + 3 * x, 3);
}

/* For the usual format, libswscale takes each pair of lines alone, so it can be given some as if
 * they were the first. Where it does otherwise it holds lines back, and this returns false. */
static bool convert_lines(struct SwsContext *context, const rf_video_frame *frame, rf_region region,
                          uint8_t *out, int stride)
{
    const rf_video_form *form = &frame->form;
    int top = (int)region.top / 2 * 2;
    int lines = (int)rf_min(rf_round_up(region.bottom, 2), form->height) - top;
    if (form->format != AV_PIX_FMT_YUV420P || form->width % 2 || form->height % 2 ||
        form->orientation || lines == (int)form->height)
        return false;
    const uint8_t *from[4] = {0};
    for (int plane = 0; plane < 3; plane++)
        from[plane] =
            frame->planes[plane] + (ptrdiff_t)(plane ? top / 2 : top) * frame->strides[plane];
    return sws_scale(context, from, frame->strides, 0, lines,
                     (uint8_t *[4]){out + (ptrdiff_t)top * stride}, (int[4]){stride}) == lines;
}

rf_status rf_video_to_rgb(rf_codecs *codecs, const rf_video_frame *frame, rf_region region,
                          uint8_t *scratch, rf_error *err)
{
    const rf_video_form *form = &frame->form;
    struct SwsContext *context;
    RF_TRY(get_context(codecs, form, &context, err));
    size_t stride = stride_of(form->width), line = (size_t)3 * form->width;
    uint8_t *planes[4] = {scratch +
                          (form->orientation ? picture_bytes(form->width, form->height) : 0)};
    int strides[4] = {(int)stride}, height = (int)form->height;
    int lines = convert_lines(context, frame, region, *planes, *strides)
                    ? height
                    : sws_scale(context, frame->planes, frame->strides, 0, height, planes, strides);
    if (lines != height)
        return rf_ffmpeg_fail(lines, "the frame cannot be made RGB", err);
    if (form->orientation)
        turn(scratch, planes[0], form);
    else if (stride != line)
        for (size_t y = 1; y < form->height; y++)
            memmove(scratch + y * line, scratch + y * stride, line);
    return RF_OK;
}
