/* What a job takes of the budget. */
#include "engine/internal.h"
#include "engine/sizes.h"

/* An array's handle, with its share of the batch's and of the allocator's padding. */
#define ARRAY_BYTES 512
/* What the smallest budget allows for each string. Longer ones need more, if it is there. */
#define USUAL_VALUE_BYTES 256
uint64_t rf_job_bytes(const rf_job_spec *spec)
{
    uint64_t per_batch = 0;
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        uint64_t array = rf_array_buffer_bytes(spec, output);
        if (rf_output_is_variable(output)) /* the rf_values, and then the offsets and nulls */
            array = rf_add(array, rf_size_class(array));
        uint64_t requests = rf_mul(rf_mul(rf_batch_capacity(spec), output->rows),
                                   RF_REQUEST_BYTES + rf_output_has_uses(output) * sizeof(rf_use));
        per_batch = rf_add(rf_add(per_batch, array), rf_add(requests, ARRAY_BYTES));
    }
    return rf_mul(per_batch, rf_count_batches(spec));
}

uint64_t rf_job_batch_bytes(const rf_job_spec *spec)
{
    uint64_t bytes = 0;
    for (size_t k = 0; k < spec->output_count; k++)
        bytes += rf_output_is_variable(&spec->outputs[k])
                     ? 0
                     : rf_array_buffer_bytes(spec, &spec->outputs[k]);
    return bytes;
}

uint64_t rf_job_reserve(const rf_job_spec *spec)
{
    uint64_t task = RF_TASK_BYTES, values = 0;
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        if (output->column)
            task = rf_max(task, rf_add(output->column->unit_bytes, RF_TASK_GAP_BYTES));
        if (rf_output_is_variable(output) && !spec->outside_budget)
            values = rf_add(values, rf_mul(rf_sample_elements(output), spec->samples));
    }
    return rf_add(rf_add(rf_size_class(task), RF_PLANNER_MIN_BYTES),
                  rf_mul(values, (uint64_t)2 * USUAL_VALUE_BYTES));
}

uint64_t rf_job_thread_bytes(const rf_job_spec *spec)
{
    uint64_t bytes = RF_CODECS_BYTES, scratch = 0;
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_column *column = spec->outputs[k].column;
        bytes = rf_add(bytes, column ? column->decoder_bytes : 0);
        scratch = rf_max(scratch, column ? column->transform_scratch_bytes : 0);
    }
    return rf_add(bytes, scratch);
}

uint64_t rf_job_min_memory(const rf_job_spec *spec, uint32_t threads)
{
    return rf_add(rf_add(spec->outside_budget ? 0 : rf_job_bytes(spec), rf_job_reserve(spec)),
                  rf_mul(rf_max(threads, 1), rf_job_thread_bytes(spec)));
}
