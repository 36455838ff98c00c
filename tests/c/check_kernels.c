/* Checks this CPU's kernels against their scalar twins, or the plain statement of what they do. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/half.h"
#include "base/hash.h"
#include "os/machine.h"
#include "transform/kernels.h"

enum {
    MOST_PIXELS = 330,
    ROOM = 3 * (MOST_PIXELS + 64) + 64
};

static int check_planar3(const char *name, rf_planar3_fn *kernel)
{
    static _Alignas(64) uint8_t in[ROOM], want[ROOM], got[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        in[i] = (uint8_t)rf_mix64(i + 1);
    for (size_t pixels = 0; pixels <= MOST_PIXELS; pixels++) {
        /* Whole cache lines, which take the streaming path, and then anything else. */
        for (size_t odd = 0; odd < 3; odd++) {
            size_t stride = odd == 1 ? pixels : (pixels + 63) / 64 * 64, start = odd == 2 ? 5 : 0;
            const uint8_t *from = in + pixels % 7;
            memset(want, 0xa5, ROOM);
            memset(got, 0xa5, ROOM);
            for (size_t i = 0; i < 3 * pixels; i++)
                want[start + i % 3 * stride + i / 3] = from[i];
            kernel(got + start, stride, from, pixels);
            if (memcmp(want, got, ROOM) != 0) {
                printf("%s is wrong for %zu pixels, stride %zu, start %zu\n", name, pixels, stride,
                       start);
                return 1;
            }
        }
    }
    return 0;
}

enum {
    LINE = 100,
    PITCH = LINE + 2 * RF_KERNEL_SLACK,
    TAPS = 16,
    KINDS = 14
};

/* What a kernel works on, and leaves its results in. */
typedef struct work {
    float planes[4][PITCH];
    int16_t blends[3 * PITCH], out[3][PITCH], weights[PITCH * TAPS];
    uint32_t starts[PITCH];
    uint8_t bytes[TAPS * PITCH];
} work;

static void fill(work *w, uint64_t seed, bool is_levels, bool is_wild)
{
    memset(w, 0, sizeof *w);
    for (size_t i = 0; i < RF_COUNT_OF(w->planes) * PITCH; i++) {
        uint64_t bits = rf_mix64(++seed);
        float level = (float)(bits >> 40 & 1 ? bits % 256 : bits % 2 * 255);
        float wild = rf_float_of_bits((uint32_t)bits & (i % 2 ? 0xc7fff000 : 0xffffffff));
        w->planes[i / PITCH][i % PITCH] = is_wild     ? (wild == wild ? wild : NAN)
                                          : is_levels ? level
                                                      : level / 255;
    }
    for (size_t i = 0; i < RF_COUNT_OF(w->bytes); i++) {
        w->bytes[i] = (uint8_t)rf_mix64(++seed);
        w->weights[i] = (int16_t)(rf_mix64(++seed) % ((1 << RF_WEIGHT_BITS) / TAPS));
        w->blends[i % RF_COUNT_OF(w->blends)] =
            (int16_t)(rf_mix64(++seed) % (255 << RF_BLEND_BITS));
        w->starts[i % PITCH] = (uint32_t)(rf_mix64(++seed) % PITCH);
    }
}

static void run(const rf_kernels *k, int kind, size_t count, work *w)
{
    bool cuts = count % 2 || kind == 3;
    fill(w, count << 32, cuts, kind == 4 || kind == 5);
    float *out = w->planes[3];
    rf_line line = {{w->planes[0], w->planes[1], w->planes[2]}, 3, count};
    rf_bounds bounds = {0, cuts ? 255 : 1, cuts};
    size_t made = count; /* of `out` */
    switch (kind) {
    case 0:
        k->blend_rows(w->out[0], w->bytes + 1, LINE, w->weights, count % TAPS + 1, count);
        break;
    case 1:
        k->split_blends(w->out[0], PITCH, w->blends, count);
        break;
    case 2:
        k->blend_columns(out, w->blends, w->starts, w->weights, cuts ? 8 : TAPS, count);
        break;
    case 3:
        k->to_bytes(w->out[0], out, made = count / 2 * 2);
        made /= 2;
        break;
    case 4:
        k->to_float16(w->out[0], out, count);
        break;
    case 5:
        k->to_bfloat16(w->out[0], out, count);
        break;
    case 6:
        k->widen(out, w->bytes + 3, count);
        break;
    case 7:
        k->scale(out, count, 1.37f, -0.1f, bounds);
        break;
    case 8:
        k->grey(out, &line, cuts);
        break;
    case 9:
        k->saturate(&line, 1.6f, bounds);
        break;
    case 10:
        k->turn_hue(&line, (float)count / LINE - 0.5f, cuts);
        break;
    case 11:
        k->sharpen(out, (const float *const *)line.of, count, 1.8f, bounds);
        break;
    case 12:
        k->reverse(out, w->planes[0], count);
        break;
    default:
        k->add_noise(out, count, rf_mix64(count), 0.1f, bounds.high / 9, bounds);
    }
    for (size_t plane = 0; plane < 4; plane++) /* the slack may hold anything */
        memset(w->planes[plane] + count, 0, RF_KERNEL_SLACK * sizeof(float));
    for (size_t plane = 0; plane < 3; plane++)
        memset(w->out[plane] + made, 0, RF_KERNEL_SLACK * sizeof(int16_t));
}

static int check_twins(const rf_kernels *best, int kind)
{
    static work want, got;
    for (size_t count = 0; count <= LINE; count++) {
        run(&rf_kernels_scalar, kind, count, &want);
        run(best, kind, count, &got);
        if (memcmp((uint8_t *)&want, (uint8_t *)&got, sizeof want) != 0) {
            printf("kernel %d differs from its twin for %zu pixels\n", kind, count);
            return 1;
        }
    }
    return 0;
}

static int check_copy(const rf_kernels *best)
{
    static _Alignas(64) uint8_t in[ROOM], out[ROOM];
    int failed = 0;
    for (size_t bytes = 0; bytes < LINE; bytes++) {
        uint8_t *to = (uint8_t *)memset(out, 0, ROOM) + bytes % 2;
        for (size_t i = 0; i < ROOM; i++)
            in[i] = (uint8_t)(i | 128);
        best->copy_streaming(to, in + 1, bytes);
        best->publish();
        failed |= memcmp(to, in + 1, bytes) != 0 || to[bytes];
    }
    return failed;
}

int main(void)
{
    const rf_kernels *best = rf_kernels_for(rf_cpu_flags());
    int failed = check_planar3("scalar planar3", rf_kernels_scalar.planar3) +
                 check_planar3("planar3", best->planar3) +
                 check_planar3("planar3_streaming", best->planar3_streaming) + check_copy(best);
    for (int kind = 0; kind < KINDS; kind++)
        failed += check_twins(best, kind);
    if (rf_cpu_flags() && best == &rf_kernels_scalar) {
        puts("the CPU has vector instructions, but the scalar kernels were chosen");
        failed++;
    }
    printf("CPU flags %u: %d kernels are wrong\n", rf_cpu_flags(), failed);
    return failed != 0;
}
