/* The PNGs that cameras' frames are: 8-bit RGB, not interlaced. libdeflate inflates those at once,
 * far faster than the zlib that PNG libraries stream through. Anything unusual, damage included, is
 * left to the library. */
#include <libdeflate.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "codec/image.h"

#define SIGNATURE_BYTES 8
#define PIXEL_BYTES 3

enum {
    FILTER_NONE,
    FILTER_SUB,
    FILTER_UP,
    FILTER_AVERAGE,
    FILTER_PAETH,
};

/* A pixel is in the first three lanes. The others hold whatever followed it. */
typedef uint8_t packed __attribute__((vector_size(8)));
typedef int16_t lanes __attribute__((vector_size(16)));

static inline lanes load(const uint8_t *pixel)
{
    packed bytes;
    memcpy(&bytes, pixel, sizeof bytes);
    return __builtin_convertvector(bytes, lanes);
}

static inline lanes magnitude(lanes value)
{
    return (value ^ (value >> 15)) - (value >> 15);
}

static inline lanes choose(lanes mask, lanes yes, lanes no)
{
    return no ^ (mask & (yes ^ no));
}

static inline lanes paeth(lanes left, lanes above, lanes corner)
{
    lanes to_left = magnitude(above - corner), to_above = magnitude(left - corner);
    lanes to_corner = magnitude(above - corner - corner + left);
    return choose((to_left > to_above) | (to_left > to_corner),
                  choose(to_above > to_corner, corner, above), left);
}

/* For the filters that go by the pixel to the left. All three lines have a `packed` to spare. */
static inline __attribute__((always_inline)) void
unfilter_pixels(int filter, const uint8_t *in, const uint8_t *before, uint8_t *out, size_t bytes)
{
    lanes left = {0}, corner = {0};
    for (size_t i = 0; i < bytes; i += PIXEL_BYTES) {
        lanes above = load(before + i);
        lanes guess = filter == FILTER_SUB       ? left
                      : filter == FILTER_AVERAGE ? (left + above) >> 1
                                                 : paeth(left, above, corner);
        left = (load(in + i) + guess) & 0xff;
        corner = above;
        packed pixel = __builtin_convertvector(left, packed);
        memcpy(out + i, &pixel, sizeof(uint32_t));
    }
}

static bool unfilter(int filter, const uint8_t *restrict in, const uint8_t *restrict before,
                     uint8_t *restrict out, size_t bytes)
{
    if (filter == FILTER_NONE)
        memcpy(out, in, bytes);
    else if (filter == FILTER_SUB)
        unfilter_pixels(FILTER_SUB, in, before, out, bytes);
    else if (filter == FILTER_AVERAGE)
        unfilter_pixels(FILTER_AVERAGE, in, before, out, bytes);
    else if (filter == FILTER_PAETH)
        unfilter_pixels(FILTER_PAETH, in, before, out, bytes);
    for (size_t i = 0; filter == FILTER_UP && i < bytes; i++)
        out[i] = (uint8_t)(in[i] + before[i]);
    return filter <= FILTER_PAETH;
}

/* Puts the chunks of image data end to end, and gives their size; or 0. */
static size_t gather(rf_bytes file, uint8_t *out)
{
    rf_cursor chunks = rf_cursor_over(file.data, file.size);
    rf_take(&chunks, SIGNATURE_BYTES);
    for (size_t size = 0;;) {
        size_t length = rf_take_be32(&chunks);
        const uint8_t *chunk = rf_take(&chunks, strlen("IDAT") + length);
        uint32_t crc = rf_take_be32(&chunks);
        if (chunks.failed || crc != libdeflate_crc32(0, chunk, strlen("IDAT") + length))
            return 0;
        if (memcmp(chunk, "IDAT", strlen("IDAT")) == 0) {
            memcpy(out + size, chunk + strlen("IDAT"), length);
            size += length;
        } else if (size) {
            return size;
        }
    }
}

bool rf_png_decode_plain(rf_codecs *codecs, rf_bytes file, rf_image_info info, uint8_t *out)
{
    size_t line = (size_t)info.width * PIXEL_BYTES, padded = line + sizeof(packed);
    size_t filtered_bytes = (line + 1) * info.height;
    size_t zeros = sizeof(packed) + 2 * padded;
    uint8_t *filtered = rf_malloc_for(RF_PURPOSE_SCRATCH, filtered_bytes + zeros + file.size);
    if (!filtered)
        return false;
    memset(filtered + filtered_bytes, 0, zeros);
    uint8_t *lines = filtered + filtered_bytes + sizeof(packed); /* this one and the one before */
    uint8_t *stream = lines + 2 * padded;
    rf_bytes deflated = {stream, gather(file, stream)};
    rf_error ignored;
    bool ok =
        rf_decompress_exact(codecs, RF_ZLIB, deflated, filtered, filtered_bytes, &ignored) == RF_OK;
    for (size_t y = 0; ok && y < info.height; y++) {
        const uint8_t *in = filtered + y * (line + 1);
        size_t own = y % 2;
        ok = unfilter(*in, in + 1, lines + !own * padded, lines + own * padded, line);
        memcpy(out + y * line, lines + own * padded, line);
    }
    rf_free(filtered);
    return ok;
}
