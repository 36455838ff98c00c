#include "codec/video_frame.h"

#include <string.h>

#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>

/* libswscale wants aligned lines, and reads a little past the last. */
#define LINE_ALIGN 16
#define SLACK_BYTES 64

uint64_t rf_video_packed_bytes(const rf_video_form *form)
{
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(form->format);
    if (!format || format->flags & ~(uint64_t)(AV_PIX_FMT_FLAG_PLANAR | AV_PIX_FMT_FLAG_BE))
        return 0;
    int bytes =
        av_image_get_buffer_size(form->format, (int)form->width, (int)form->height, LINE_ALIGN);
    return bytes > 0 ? (uint64_t)bytes + SLACK_BYTES : 0;
}

rf_video_frame rf_video_unpack(const rf_video_form *form, const uint8_t *data)
{
    rf_video_frame frame = {.form = *form};
    av_image_fill_arrays((uint8_t **)frame.planes, frame.strides, data, form->format,
                         (int)form->width, (int)form->height, LINE_ALIGN);
    return frame;
}

void rf_video_pack(const rf_video_frame *frame, uint8_t *data)
{
    const rf_video_form *form = &frame->form;
    size_t bytes = rf_video_packed_bytes(form);
    /* The gaps go to disk too, and must not carry what the memory held before. */
    bool has_gaps =
        form->width % ((uint32_t)LINE_ALIGN << av_pix_fmt_desc_get(form->format)->log2_chroma_w);
    size_t cleared = has_gaps ? bytes : SLACK_BYTES;
    memset(data + bytes - cleared, 0, cleared);
    av_image_copy_to_buffer(data, (int)bytes, frame->planes, frame->strides, form->format,
                            (int)form->width, (int)form->height, LINE_ALIGN);
}
