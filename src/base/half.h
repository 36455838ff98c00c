/* The 16-bit floats. Both round to the nearest, and ties to even. */
#ifndef RF_BASE_HALF_H
#define RF_BASE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t rf_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float rf_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint16_t rf_to_bfloat16(float value)
{
    uint32_t bits = rf_float_bits(value);
    return (uint16_t)(value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fc0);
}

static inline uint16_t rf_to_float16(float value)
{
    uint32_t bits = rf_float_bits(value), size = bits & 0x7fffffff, half;
    if (size > 0x7f800000)
        half = 0x7e00;
    else if (size >= rf_float_bits(0x1p16f))
        half = 0x7c00;
    else if (size < rf_float_bits(0x1p-14f)) /* beside 0.5, a float's step is a subnormal half's */
        half = rf_float_bits(rf_float_of_bits(size) + 0.5f) - rf_float_bits(0.5f);
    else
        half = (size - ((127u - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

#endif
