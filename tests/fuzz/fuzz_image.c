#include <stdlib.h>

#include "codec/image.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rf_codecs codecs = {0};
    rf_bytes file = {data, size};
    rf_image_info info;
    rf_error err;
    if (rf_image_describe(&codecs, file, &info, &err) == RF_OK &&
        (uint64_t)info.height * info.width < 1 << 20) {
        uint8_t *pixels = malloc(rf_image_bytes(info));
        if (pixels)
            rf_image_decode(&codecs, file, info, pixels, &err);
        free(pixels);
    }
    rf_codecs_destroy(&codecs);
    return 0;
}
