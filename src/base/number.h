/* Numbers whose type is known only at run time. */
#ifndef RF_BASE_NUMBER_H
#define RF_BASE_NUMBER_H

#include <reelfeed/core.h>

static inline bool rf_dtype_is_float(rf_dtype dtype)
{
    return (dtype >= RF_FLOAT16 && dtype <= RF_FLOAT64) || dtype == RF_BFLOAT16;
}

/* NaN for text. Integers above 2^53 are rounded. */
double rf_number_at(rf_dtype dtype, const void *numbers, size_t index);

/* An integer gets the nearest that it can hold, and 0 for NaN. */
void rf_set_number(rf_dtype dtype, void *numbers, size_t index, double value);

/* What the type makes of it. */
double rf_number_as(rf_dtype dtype, double value);
/* A number and nothing else, whatever the locale. Only the first takes NaN and the infinities. */
bool rf_parse_float(const char *text, double *out);
bool rf_parse_number(const char *text, double *out);

/* The same type, or else float32, float64 or int64, whichever holds both. */
rf_dtype rf_dtype_for_both(rf_dtype a, rf_dtype b);

/* False if the type has no NaN. */
bool rf_fill_nan(rf_dtype dtype, uint8_t *out, uint64_t bytes);

/* From NumPy's letter and size, as in "f4". 0 if it is no number that we have. */
rf_dtype rf_dtype_of_numpy(char kind, uint64_t bytes);

#endif
