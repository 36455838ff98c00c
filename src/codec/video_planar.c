/* From YUV 4:2:0 straight to planes of RGB. libswscale makes interleaved pixels, which would then
 * be split, and it cannot leave out columns.
 *
 * Its vector code for x86 works in 16 bits: each sample gets three more bits, and is multiplied by
 * a factor with 13 bits after the point, of which product the top half counts. This does the same.
 * Other builds of it round otherwise, so the two are compared once for each matrix and range. */
#include <stdatomic.h>
#include <string.h>

#include <libswscale/swscale.h>

#include "base/checked.h"
#include "base/hash.h"
#include "codec/video_frame.h"
#include "os/machine.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define GROUP 32 /* pixels */

typedef struct factors {
    int16_t black, luma, v_to_red, u_to_green, v_to_green, u_to_blue;
} factors;

static bool is_full_range(const rf_video_form *form)
{
    return form->range == AVCOL_RANGE_JPEG || form->format == AV_PIX_FMT_YUVJ420P;
}

/* From 16 bits after the point to 13. */
static int16_t narrowed(int64_t factor)
{
    return (int16_t)((factor + 4) >> 3);
}

static factors factors_of(const rf_video_form *form)
{
    const int *matrix = sws_getCoefficients(form->matrix);
    bool is_full = is_full_range(form);
    int64_t chroma = is_full ? 224 : 255;
    return (factors){.black = is_full ? 0 : 16 << 3,
                     .luma = narrowed(is_full ? 1 << 16 : (255 << 16) / 219),
                     .v_to_red = narrowed(matrix[0] * chroma / 255),
                     .u_to_blue = narrowed(matrix[1] * chroma / 255),
                     .u_to_green = narrowed(-matrix[2] * chroma / 255),
                     .v_to_green = narrowed(-matrix[3] * chroma / 255)};
}

typedef struct line {
    const uint8_t *y, *u, *v;
    uint8_t *out;
    size_t plane_bytes;
} line;

static int scaled(int value, int16_t factor)
{
    return value * factor >> 16;
}

static uint8_t level(int value)
{
    return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
}

static void convert_pixels(const factors *f, line l, size_t first, size_t end)
{
    for (size_t x = first; x < end; x++) {
        int y = scaled(l.y[x] * 8 - f->black, f->luma), u = (l.u[x / 2] - 128) * 8,
            v = (l.v[x / 2] - 128) * 8;
        l.out[x] = level(y + scaled(v, f->v_to_red));
        l.out[l.plane_bytes + x] = level(y + scaled(u, f->u_to_green) + scaled(v, f->v_to_green));
        l.out[2 * l.plane_bytes + x] = level(y + scaled(u, f->u_to_blue));
    }
}

#if defined(__x86_64__)
#define KERNEL __attribute__((target("avx2"))) static inline

KERNEL __m256i load_chroma(const uint8_t *from)
{
    __m256i samples = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from));
    return _mm256_slli_epi16(_mm256_sub_epi16(samples, _mm256_set1_epi16(128)), 3);
}

KERNEL __m256i times(__m256i values, int16_t factor)
{
    return _mm256_mulhi_epi16(values, _mm256_set1_epi16(factor));
}

/* Unpacking and packing both work within halves, so a doubled sample meets its own two pixels. */
KERNEL void convert_group(factors f, line l, size_t x, bool streams)
{
    __m256i u = load_chroma(l.u + x / 2), v = load_chroma(l.v + x / 2);
    __m256i terms[3] = {times(v, f.v_to_red),
                        _mm256_add_epi16(times(u, f.u_to_green), times(v, f.v_to_green)),
                        times(u, f.u_to_blue)};
    __m256i y = _mm256_loadu_si256((const __m256i *)(l.y + x)), zero = _mm256_setzero_si256(),
            black = _mm256_set1_epi16(f.black);
    __m256i low =
        times(_mm256_sub_epi16(_mm256_slli_epi16(_mm256_unpacklo_epi8(y, zero), 3), black), f.luma);
    __m256i high =
        times(_mm256_sub_epi16(_mm256_slli_epi16(_mm256_unpackhi_epi8(y, zero), 3), black), f.luma);
    for (size_t c = 0; c < 3; c++) {
        __m256i levels =
            _mm256_packus_epi16(_mm256_add_epi16(low, _mm256_unpacklo_epi16(terms[c], terms[c])),
                                _mm256_add_epi16(high, _mm256_unpackhi_epi16(terms[c], terms[c])));
        __m256i *to = (__m256i *)(l.out + c * l.plane_bytes + x);
        if (streams)
            _mm256_stream_si256(to, levels);
        else
            _mm256_storeu_si256(to, levels);
    }
}

/* `first` and `end` are even. */
KERNEL void convert_line(const factors *f, line l, size_t first, size_t end, bool streams)
{
    if (end - first < GROUP) {
        convert_pixels(f, l, first, end);
        return;
    }
    factors own = *f;
    for (size_t x = first; x < end; x += GROUP)
        convert_group(own, l, rf_min(x, end - GROUP), streams);
}

static void publish(void)
{
    _mm_sfence();
}
#else
static void convert_line(const factors *f, line l, size_t first, size_t end, bool streams)
{
    convert_pixels(f, l, first, end);
}

static void publish(void)
{
}
#endif

void rf_video_to_planar(const rf_video_frame *frame, rf_region region, uint8_t *out, bool streams)
{
    size_t width = frame->form.width, height = frame->form.height;
    size_t end = rf_min(rf_round_up(region.right, 2), width),
           first = rf_min((size_t)region.left / 2 * 2, end);
    factors f = factors_of(&frame->form);
    streams &= end - first == width && width % GROUP == 0 && (uintptr_t)out % GROUP == 0;
    for (size_t y = region.top; y < rf_min(region.bottom, height); y++) {
        line l = {.y = frame->planes[0] + (ptrdiff_t)y * frame->strides[0],
                  .u = frame->planes[1] + (ptrdiff_t)(y / 2) * frame->strides[1],
                  .v = frame->planes[2] + (ptrdiff_t)(y / 2) * frame->strides[2],
                  .out = out + y * width,
                  .plane_bytes = width * height};
        convert_line(&f, l, first, end, streams);
    }
    if (streams)
        publish();
}

enum {
    TRIAL_WIDTH = 64,
    TRIAL_HEIGHT = 32,
    TRIAL_PIXELS = TRIAL_WIDTH * TRIAL_HEIGHT
};

typedef enum agreement {
    UNKNOWN,
    AGREES,
    DIFFERS
} agreement;

static agreement try_on_noise(rf_codecs *codecs, rf_video_form form)
{
    _Alignas(64) uint8_t noise[2 * TRIAL_PIXELS], theirs[4 * TRIAL_PIXELS], ours[3 * TRIAL_PIXELS];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)rf_mix64(i);
    form.width = TRIAL_WIDTH;
    form.height = TRIAL_HEIGHT;
    rf_video_frame frame = rf_video_unpack(&form, noise);
    if (rf_video_to_rgb(codecs, &frame, RF_WHOLE_IMAGE, theirs, NULL) != RF_OK)
        return UNKNOWN;
    rf_video_to_planar(&frame, RF_WHOLE_IMAGE, ours, false);
    for (size_t i = 0; i < sizeof ours; i++)
        if (theirs[i] != ours[i % 3 * TRIAL_PIXELS + i / 3])
            return DIFFERS;
    return AGREES;
}

bool rf_video_has_planar_path(rf_codecs *codecs, const rf_video_form *form)
{
    static _Atomic agreement found[AVCOL_SPC_NB][2];
    bool is_usual = form->format == AV_PIX_FMT_YUV420P || form->format == AV_PIX_FMT_YUVJ420P;
    if (!is_usual || form->width % 2 || form->height % 2 || form->orientation ||
        (uint32_t)form->matrix >= AVCOL_SPC_NB || !(rf_cpu_flags() & RF_CPU_AVX2))
        return false;
    _Atomic agreement *known = &found[form->matrix][is_full_range(form)];
    if (*known == UNKNOWN)
        *known = try_on_noise(codecs, *form);
    return *known == AGREES;
}
