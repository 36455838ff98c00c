#include "base/number.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "base/half.h"

static double half_to_double(uint16_t bits)
{
    int exponent = bits >> 10 & 31, mantissa = bits & 1023;
    double size = exponent == 31 ? (mantissa ? NAN : INFINITY)
                  : exponent     ? ldexp(mantissa + 1024, exponent - 25)
                                 : ldexp(mantissa, -24);
    return bits >> 15 ? -size : size;
}

double rf_number_at(rf_dtype dtype, const void *numbers, size_t index)
{
#define ELEMENT(type) ((const type *)numbers)[index]
    switch (dtype) {
    case RF_BOOL:
    case RF_UINT8:
        return ELEMENT(uint8_t);
    case RF_INT8:
        return ELEMENT(int8_t);
    case RF_INT16:
        return ELEMENT(int16_t);
    case RF_UINT16:
        return ELEMENT(uint16_t);
    case RF_INT32:
        return ELEMENT(int32_t);
    case RF_UINT32:
        return ELEMENT(uint32_t);
    case RF_INT64:
        return (double)ELEMENT(int64_t);
    case RF_UINT64:
        return (double)ELEMENT(uint64_t);
    case RF_FLOAT16:
        return half_to_double(ELEMENT(uint16_t));
    case RF_BFLOAT16:
        return rf_float_of_bits((uint32_t)ELEMENT(uint16_t) << 16);
    case RF_FLOAT32:
        return ELEMENT(float);
    case RF_FLOAT64:
        return ELEMENT(double);
    default:
        return NAN;
    }
#undef ELEMENT
}

bool rf_fill_nan(rf_dtype dtype, uint8_t *out, uint64_t bytes)
{
    if (!rf_dtype_is_float(dtype))
        return false;
    uint64_t nan = dtype == RF_FLOAT16   ? 0x7e00
                   : dtype == RF_FLOAT32 ? 0x7fc00000
                                         : 0x7ff8ull << 48;
    for (size_t at = 0, width = rf_dtype_size(dtype); at + width <= bytes; at += width)
        memcpy(out + at, &nan, width);
    return true;
}

rf_dtype rf_dtype_of_numpy(char kind, uint64_t bytes)
{
    for (rf_dtype number = RF_BOOL; number <= RF_FLOAT64; number++)
        if (*rf_dtype_name(number) == kind && rf_dtype_size(number) == bytes)
            return number;
    return 0;
}

static uint64_t nearest_integer(rf_dtype dtype, double value)
{
    bool is_signed = *rf_dtype_name(dtype) == 'i';
    uint64_t most = UINT64_MAX >> (64 - 8 * rf_dtype_size(dtype) + is_signed);
    value = isnan(value) ? 0 : rint(value);
    if (dtype == RF_BOOL || value >= (double)most)
        return dtype == RF_BOOL ? value != 0 : most;
    if (value >= 0 || !is_signed)
        return value > 0 ? (uint64_t)value : 0;
    return value < -(double)most || value == -0x1p63 ? ~most : (uint64_t)(int64_t)value;
}

void rf_set_number(rf_dtype dtype, void *numbers, size_t index, double value)
{
    if (dtype == RF_FLOAT32)
        ((float *)numbers)[index] = (float)value;
    else if (dtype == RF_FLOAT64)
        ((double *)numbers)[index] = value;
    else if (rf_dtype_is_float(dtype))
        ((uint16_t *)numbers)[index] =
            (dtype == RF_FLOAT16 ? rf_to_float16 : rf_to_bfloat16)((float)value);
    else
        memcpy((uint8_t *)numbers + index * rf_dtype_size(dtype),
               &(uint64_t){nearest_integer(dtype, value)}, rf_dtype_size(dtype));
}

double rf_number_as(rf_dtype dtype, double value)
{
    uint64_t stored;
    rf_set_number(dtype, &stored, 0, value);
    return rf_number_at(dtype, &stored, 0);
}

bool rf_parse_float(const char *text, double *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return false;
    char *end;
    locale_t before = uselocale(plain);
    *out = strtod(text, &end);
    uselocale(before);
    freelocale(plain);
    return end != text && !*end;
}

bool rf_parse_number(const char *text, double *out)
{
    return rf_parse_float(text, out) && isfinite(*out);
}

static bool fits_float32(rf_dtype dtype)
{
    return dtype == RF_FLOAT32 || rf_dtype_size(dtype) <= 2;
}

rf_dtype rf_dtype_for_both(rf_dtype a, rf_dtype b)
{
    if (a == b)
        return a;
    if (a < RF_UINT64 && b < RF_UINT64)
        return RF_INT64;
    return fits_float32(a) && fits_float32(b) ? RF_FLOAT32 : RF_FLOAT64;
}
