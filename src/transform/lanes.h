/* Vectors of LANES numbers, for line_kernels.h. */
#ifndef RF_TRANSFORM_LANES_H
#define RF_TRANSFORM_LANES_H

#include <string.h>

#include "transform/kernels.h"

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

KERNEL floats all(float value)
{
    return value - (floats){0};
}

KERNEL floats load(const float *from)
{
    floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

KERNEL void store(float *to, floats values)
{
    memcpy(to, &values, sizeof values);
}

KERNEL floats either(ints is_first, floats first, floats second)
{
    return (floats)(((ints)first & is_first) | ((ints)second & ~is_first));
}

KERNEL floats floats_of(ints values)
{
    return __builtin_convertvector(values, floats);
}

KERNEL ints ints_of(floats values)
{
    return __builtin_convertvector(values, ints);
}

#endif
