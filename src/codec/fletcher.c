#include "codec/fletcher.h"

#include <string.h>

#include "base/checked.h"
#include "os/machine.h"

/* Each lane has two words, which are summed apart for as many steps as 32 bits hold. */
typedef uint32_t lanes __attribute__((vector_size(32)));
#define WORDS (sizeof(lanes) / 2)
#define MOST_STEPS 256

static uint64_t reduce(uint64_t sum)
{
    return sum ? (sum - 1) % 65535 + 1 : 0;
}

/* Modulo 65535, swapping a word's bytes multiplies it by 256, so that is left to the end. */
__attribute__((always_inline)) static inline uint32_t sum_up(const uint8_t *data, size_t size)
{
    uint64_t low = 0, high = 0;
    size_t at = 0;
    for (size_t steps; (steps = rf_min((size - at) / sizeof(lanes), MOST_STEPS));) {
        lanes even = {0}, odd = {0}, even_sums = {0}, odd_sums = {0}, words;
        for (size_t step = 0; step < steps; step++, at += sizeof words) {
            memcpy(&words, data + at, sizeof words);
            even_sums += even += words & 0xffff;
            odd_sums += odd += words >> 16;
        }
        high += low * steps * WORDS;
        for (size_t lane = 0; lane < WORDS / 2; lane++) {
            low += even[lane] + odd[lane];
            high += ((uint64_t)even_sums[lane] + odd_sums[lane]) * WORDS - 2 * lane * even[lane] -
                    (2 * lane + 1) * odd[lane];
        }
        low = reduce(low);
        high = reduce(high);
    }
    for (; at < size; at += 2) {
        low += data[at] | (at + 1 < size ? (unsigned)data[at + 1] << 8 : 0);
        high += low;
    }
    return (uint32_t)(reduce(high << 8) << 16 | reduce(low << 8));
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) static uint32_t sum_up_avx2(const uint8_t *data, size_t size)
{
    return sum_up(data, size);
}
#endif

uint32_t rf_fletcher32(const uint8_t *data, size_t size)
{
#if defined(__x86_64__)
    if (rf_cpu_flags() & RF_CPU_AVX2)
        return sum_up_avx2(data, size);
#endif
    return sum_up(data, size);
}
