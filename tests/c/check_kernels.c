/* Checks this CPU's kernels, and their scalar twins, against the plain statement of what they do.
 */
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/machine.h"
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

int main(void)
{
    rf_kernels scalar = rf_kernels_for(0), best = rf_kernels_for(rf_cpu_flags());
    int failed = check_planar3("scalar planar3", scalar.planar3) +
                 check_planar3("planar3", best.planar3) +
                 check_planar3("planar3_streaming", best.planar3_streaming);
    if (rf_cpu_flags() && best.planar3 == scalar.planar3) {
        puts("the CPU has vector instructions, but the scalar kernel was chosen");
        failed++;
    }
    printf("CPU flags %u: %d kernels are wrong\n", rf_cpu_flags(), failed);
    return failed != 0;
}
