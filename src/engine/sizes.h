/* The sizes of a job's arrays, which both its cost and its work go by. */
#ifndef RF_ENGINE_SIZES_H
#define RF_ENGINE_SIZES_H

#include "engine/engine.h"

static inline uint64_t rf_batch_capacity(const rf_job_spec *spec)
{
    return rf_max(spec->batch_size, 1);
}

static inline uint64_t rf_count_batches(const rf_job_spec *spec)
{
    return rf_max(rf_ceil_div(spec->samples, rf_batch_capacity(spec)), 1);
}

static inline uint64_t rf_sample_elements(const rf_output *output)
{
    return rf_product(output->shape, output->ndim);
}

static inline bool rf_output_is_variable(const rf_output *output)
{
    return output->column && output->column->is_variable;
}

static inline bool rf_output_has_uses(const rf_output *output)
{
    return output->column && output->column->transform_scratch_bytes;
}

static inline uint64_t rf_sample_bytes(const rf_output *output)
{
    return rf_mul(rf_sample_elements(output),
                  rf_output_is_variable(output) ? sizeof(rf_value) : rf_dtype_size(output->dtype));
}

/* A short batch gets a full buffer, so that all are of one size and can be reused. */
static inline uint64_t rf_array_buffer_bytes(const rf_job_spec *spec, const rf_output *output)
{
    return rf_mul(rf_batch_capacity(spec), rf_sample_bytes(output));
}

#endif
