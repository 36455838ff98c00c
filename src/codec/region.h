#ifndef RF_CODEC_REGION_H
#define RF_CODEC_REGION_H

#include <stdbool.h>
#include <stdint.h>

/* The part of an image that is wanted. A decoder may leave anything in the rest. */
typedef struct rf_region {
    uint32_t top, left, bottom, right;
} rf_region;

#define RF_WHOLE_IMAGE ((rf_region){0, 0, UINT32_MAX, UINT32_MAX})

static inline bool rf_region_is_whole(rf_region region)
{
    return !region.top && !region.left && region.bottom == UINT32_MAX && region.right == UINT32_MAX;
}

#endif
