#include "codec/crc32c.h"

#include <libavutil/crc.h>
#include <pthread.h>
#include <string.h>

static AVCRC table[1024];

static void fill_table(void)
{
    av_crc_init(table, 1, 32, 0x82f63b78, sizeof table);
}

bool rf_crc32c_passes(const uint8_t *data, size_t size, size_t unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t stored;
    if (size < sizeof stored)
        return false;
    pthread_once(&once, fill_table);
    memcpy(&stored, data + size - sizeof stored, sizeof stored);
    return ~av_crc(table, UINT32_MAX, data, size - sizeof stored) == stored;
}
