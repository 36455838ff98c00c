#include "codec/jpegxl.h"

#include <jxl/decode.h>

#include "base/checked.h"

static rf_status read_frames(JxlDecoder *decoder, size_t width, uint8_t *out, size_t *size,
                             rf_error *err)
{
    JxlPixelFormat format = {.data_type = width == 1   ? JXL_TYPE_UINT8
                                          : width == 2 ? JXL_TYPE_UINT16
                                                       : JXL_TYPE_FLOAT};
    JxlBasicInfo info;
    for (size_t done = 0, frame_bytes = 0;;) {
        JxlDecoderStatus event = JxlDecoderProcessInput(decoder);
        if (event == JXL_DEC_BASIC_INFO &&
            JxlDecoderGetBasicInfo(decoder, &info) == JXL_DEC_SUCCESS) {
            /* Fewer bits would be stretched to fill the type. */
            if (info.bits_per_sample != 8 * width || (info.exponent_bits_per_sample && width < 4))
                return rf_fail(err, RF_ERR_UNSUPPORTED,
                               "JPEG XL with %u-bit samples in %zu bytes is not supported",
                               info.bits_per_sample, width);
            format.num_channels = info.num_color_channels + (info.alpha_bits != 0);
            frame_bytes = rf_mul((uint64_t)info.xsize * info.ysize, format.num_channels * width);
            if (frame_bytes > *size)
                break;
        } else if (event == JXL_DEC_NEED_IMAGE_OUT_BUFFER) {
            if (frame_bytes > *size - done ||
                JxlDecoderSetImageOutBuffer(decoder, &format, out + done, frame_bytes) !=
                    JXL_DEC_SUCCESS)
                break;
        } else if (event == JXL_DEC_FULL_IMAGE) {
            done += frame_bytes;
        } else if (event == JXL_DEC_SUCCESS) {
            *size = done;
            return RF_OK;
        } else {
            break;
        }
    }
    return rf_fail(err, RF_ERR_CORRUPT,
                   "the JPEG XL data is damaged, or is not of its chunk's size");
}

rf_status rf_jpegxl_decode(rf_bytes file, size_t width, uint8_t *out, size_t *size, rf_error *err)
{
    JxlDecoder *decoder = JxlDecoderCreate(NULL);
    if (!decoder)
        return rf_no_memory(err);
    JxlDecoderSubscribeEvents(decoder, JXL_DEC_BASIC_INFO | JXL_DEC_FULL_IMAGE);
    /* The input is left open: Debian's libjxl would print on finding that it ends early. */
    JxlDecoderSetInput(decoder, file.data, file.size);
    rf_status status = read_frames(decoder, width, out, size, err);
    JxlDecoderDestroy(decoder);
    return status;
}

uint32_t rf_jpegxl_version(void)
{
    return JxlDecoderVersion();
}
