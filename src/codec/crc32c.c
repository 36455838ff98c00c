#include "codec/crc32c.h"

#include <libavutil/crc.h>
#include <pthread.h>
#include <string.h>

#include "os/machine.h"

#ifdef __x86_64__
#include <nmmintrin.h>

/* A scan checks every byte of a dataset, and the table is slower than a fast disk. */
__attribute__((target("sse4.2"))) static uint32_t by_instruction(const uint8_t *data, size_t words)
{
    uint64_t crc = UINT32_MAX, word;
    for (size_t i = 0; i < words; i++) {
        memcpy(&word, data + i * sizeof word, sizeof word);
        crc = _mm_crc32_u64(crc, word);
    }
    return (uint32_t)crc;
}
#endif

static AVCRC table[1024];

static void fill_table(void)
{
    av_crc_init(table, 1, 32, 0x82f63b78, sizeof table);
}

uint32_t rf_crc32c(const uint8_t *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t crc = UINT32_MAX;
    size_t done = 0;
#ifdef __x86_64__
    if (rf_cpu_flags() & RF_CPU_AVX2) {
        crc = by_instruction(data, size / sizeof(uint64_t));
        done = size - size % sizeof(uint64_t);
    }
#endif
    pthread_once(&once, fill_table);
    return ~av_crc(table, crc, data + done, size - done);
}

bool rf_crc32c_passes(const uint8_t *data, size_t size, size_t unused)
{
    uint32_t stored;
    if (size < sizeof stored)
        return false;
    memcpy(&stored, data + size - sizeof stored, sizeof stored);
    return rf_crc32c(data, size - sizeof stored) == stored;
}
