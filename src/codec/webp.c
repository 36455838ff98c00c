#include "codec/image.h"

#include <webp/decode.h>

rf_status rf_webp_read(rf_codecs *codecs, rf_bytes file, rf_image_info *info, uint8_t *out,
                       rf_error *err)
{
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(file.data, file.size, &features) != VP8_STATUS_OK)
        return rf_fail(err, RF_ERR_CORRUPT, "the WebP's header is damaged");
    if (features.has_animation)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "an animated WebP is not supported");
    rf_image_info found = {.format = RF_IMAGE_WEBP,
                           .height = (uint32_t)features.height,
                           .width = (uint32_t)features.width,
                           .channels = 3,
                           .dtype = RF_UINT8};
    if (!out) {
        *info = found;
        return RF_OK;
    }
    RF_TRY(rf_image_check(found, *info, err));
    if (!WebPDecodeRGBInto(file.data, file.size, out, rf_image_bytes(found), 3 * features.width))
        return rf_fail(err, RF_ERR_CORRUPT, "the WebP is damaged");
    return RF_OK;
}

uint32_t rf_webp_version(void)
{
    return (uint32_t)WebPGetDecoderVersion();
}
