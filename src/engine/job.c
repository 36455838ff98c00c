/* A job's arrays: getting them ready for the tasks, and finishing them. */
#include "column/sizes.h"
#include "engine/internal.h"
#include "engine/sizes.h"
#include "os/machine.h"

/* An array this large will have left the caches before anyone reads it. */
#define STREAMING_BYTES RF_MIB(8)

void rf_job_clear(rf_job *job)
{
    for (size_t b = 0; job->batches && b < job->batch_count; b++)
        rf_batch_release(job->batches[b]);
    for (size_t k = 0; job->requests && k < job->spec.output_count; k++)
        rf_row_requests_destroy(&job->requests[k]);
    rf_arena_free(&job->values);
    rf_free(job->batches);
    rf_free(job->requests);
    job->batches = NULL;
    job->requests = NULL;
}

static uint64_t samples_in(const rf_job *job, size_t batch)
{
    uint64_t capacity = rf_batch_capacity(&job->spec);
    return rf_min(capacity, job->spec.samples - batch * capacity);
}

static rf_status make_batch(rf_job *job, size_t b, rf_error *err)
{
    const rf_job_spec *spec = &job->spec;
    rf_batch *batch = job->batches[b] = rf_batch_create(spec->output_count);
    if (!batch)
        return rf_no_memory(err);
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        uint64_t shape[RF_MAX_DIMS] = {samples_in(job, b)};
        uint32_t lead = spec->batch_size != 0;
        memcpy(shape + lead, output->shape, output->ndim * sizeof *shape);
        batch->arrays[k] = rf_array_create(output->name, output->dtype, shape, lead + output->ndim);
        if (!batch->arrays[k])
            return rf_no_memory(err);
    }
    return RF_OK;
}

/* First all that can be reused: making space for a new buffer could free those. */
static rf_status get_buffers(rf_job *job, bool reuse_only, rf_error *err)
{
    for (size_t b = 0; b < job->batch_count; b++) {
        for (size_t k = 0; k < job->spec.output_count; k++) {
            const rf_output *output = &job->spec.outputs[k];
            rf_owned_array *array = job->batches[b]->arrays[k];
            if (rf_output_is_variable(output) || array->buffer)
                continue;
            uint64_t bytes = rf_array_buffer_bytes(&job->spec, output);
            rf_buffer *buffer = rf_pool_reuse(job->context->pool, bytes);
            if (!buffer && !reuse_only)
                RF_TRY(rf_context_buffer(job->context, bytes, &buffer, err));
            if (buffer)
                rf_array_attach(array, buffer, samples_in(job, b) * rf_sample_bytes(output));
        }
    }
    return RF_OK;
}

static rf_status make_arrays(rf_job *job, rf_error *err)
{
    const rf_job_spec *spec = &job->spec;
    job->batch_count = rf_count_batches(spec);
    job->batches = rf_calloc(job->batch_count, sizeof(rf_batch *));
    job->requests = rf_calloc(spec->output_count, sizeof *job->requests);
    if (!job->batches || !job->requests)
        return rf_no_memory(err);
    for (size_t b = 0; b < job->batch_count; b++)
        RF_TRY(make_batch(job, b, err));
    RF_TRY(get_buffers(job, true, err));
    RF_TRY(get_buffers(job, false, err));
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        rf_row_requests *requests = &job->requests[k];
        RF_TRY(rf_row_requests_init(requests, rf_mul(spec->samples, output->rows), err));
        if (rf_output_has_uses(output) &&
            !(requests->uses = rf_calloc(requests->count, sizeof *requests->uses)))
            return rf_no_memory(err);
        if (!rf_output_is_variable(output))
            continue;
        requests->values = rf_calloc(spec->samples, rf_sample_bytes(output));
        if (!requests->values)
            return rf_no_memory(err);
    }
    return RF_OK;
}

/* Where a batch's samples lie end to end while the tasks write them. */
static uint8_t *batch_memory(const rf_job *job, size_t b, size_t k)
{
    if (job->requests[k].values)
        return (uint8_t *)job->requests[k].values +
               b * rf_array_buffer_bytes(&job->spec, &job->spec.outputs[k]);
    return job->batches[b]->arrays[k]->array.data;
}

static void add_uses(rf_row_requests *requests, uint64_t first, uint64_t rows, uint64_t seed)
{
    for (uint64_t i = first; i < first + rows; i++) {
        requests->uses[i] = (rf_use){requests->dests[i].memory, seed, i - first};
        requests->dests[i].use = &requests->uses[i];
    }
}

static void choose_rows(rf_job *job, size_t b, void **slots, size_t *steps)
{
    const rf_job_spec *spec = &job->spec;
    uint64_t first = b * rf_batch_capacity(spec), samples = samples_in(job, b);
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        uint8_t *memory = batch_memory(job, b, k);
        slots[k] = output->column ? (void *)(job->requests[k].ids + first * output->rows) : memory;
        steps[k] = output->column ? output->rows * sizeof(uint64_t) : rf_sample_bytes(output);
        rf_dest *dests = job->requests[k].dests + first * output->rows;
        for (uint64_t i = 0; output->column && i < samples * output->rows; i++)
            dests[i].memory = memory + i * output->column->row_bytes;
    }
    for (uint64_t s = 0; s < samples; s++) {
        uint64_t seed = spec->choose(spec->user, first + s, slots);
        for (size_t k = 0; k < spec->output_count; k++) {
            slots[k] = (uint8_t *)slots[k] + steps[k];
            if (job->requests[k].uses)
                add_uses(&job->requests[k], (first + s) * spec->outputs[k].rows,
                         spec->outputs[k].rows, seed);
        }
    }
}

static void fill_blanks(rf_row_requests *requests, size_t row_bytes)
{
    size_t count = 0;
    for (size_t i = 0; i < requests->count; i++) {
        if (requests->ids[i] == RF_NO_ROW) {
            memset(requests->uses ? requests->uses[i].memory : requests->dests[i].memory, 0,
                   row_bytes);
            continue;
        }
        requests->ids[count] = requests->ids[i];
        requests->dests[count++] = requests->dests[i];
    }
    requests->count = count;
}

static rf_batch_sink sink_for(const rf_job *job, const rf_output *output,
                              const rf_row_requests *requests, rf_caching caching)
{
    const rf_kernels *kernels = rf_kernels_for(rf_cpu_flags());
    rf_batch_sink sink = {
        .sink = {.ops = caching.cache ? &rf_caching_sink_ops : &rf_batch_sink_ops},
        .caching = caching,
        .ids = requests->ids,
        .first_dest = requests->first_dest,
        .dests = requests->dests,
        .row_bytes = output->column->row_bytes,
        .width = rf_dtype_size(output->dtype),
        .has_uses = rf_output_has_uses(output),
        .streams = rf_array_buffer_bytes(&job->spec, output) >= STREAMING_BYTES,
        .rgb_bytes = output->column->rgb_bytes};
    if (output->planar && !rf_column_is_plain_image(output->column))
        sink.split = rf_column_image_shape(output->column);
    else if (output->planar && output->column->shape[2] == 3)
        sink.planar = sink.streams ? kernels->planar3_streaming : kernels->planar3;
    return sink;
}

static rf_status add_planners(rf_job *job, const rf_output *output, rf_row_requests *requests,
                              rf_list *next, rf_error *err)
{
    const rf_column *column = output->column;
    rf_caching caching = rf_caching_of(&job->spec, output);
    rf_count(&job->context->rows_written, requests->count);
    if (rf_column_has_frames(column))
        rf_count(&job->context->frames_written, requests->count);
    if (caching.cache)
        rf_frame_cache_mark(caching.cache, caching.key_base, requests->ids, requests->count,
                            RF_CACHED_MARK);
    rf_row_requests_group(requests);
    requests->sink = sink_for(job, output, requests, caching);
    size_t unmarked = rf_first_above(requests->ids, requests->count, RF_CACHED_MARK - 1);
    rf_rows rows = rf_rows_of_output(output, requests->ids, unmarked);
    rf_rows cached =
        rf_rows_of_output(output, requests->ids + unmarked, requests->count - unmarked);
    if (rows.count)
        RF_TRY(rf_planner_add(job, output, column, rows, job->planner_bytes, next, err));
    if (cached.count)
        RF_TRY(rf_planner_add(job, output, &rf_cached_rows_column, cached, job->planner_bytes, next,
                              err));
    return RF_OK;
}

rf_status rf_outputs_check_sizes(const rf_output *outputs, size_t count, rf_error *err)
{
    for (const rf_output *output = outputs; output < outputs + count; output++) {
        if (output->column && rf_column_check_one_size(output->column, err) != RF_OK) {
            rf_error_prefix(err, "'%s'", output->name);
            return RF_ERR_ARGUMENT;
        }
    }
    return RF_OK;
}

static rf_status prepare(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err)
{
    rf_job *job = work->job;
    const rf_job_spec *spec = &job->spec;
    RF_TRY(rf_outputs_check_sizes(spec->outputs, spec->output_count, err));
    RF_TRY(make_arrays(job, err));
    void **slots = rf_calloc(spec->output_count, sizeof(void *) + sizeof(size_t));
    if (!slots)
        return rf_no_memory(err);
    for (size_t b = 0; b < job->batch_count; b++)
        choose_rows(job, b, slots, (size_t *)(slots + spec->output_count));
    rf_free(slots);

    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        rf_row_requests *requests = &job->requests[k];
        if (requests->count)
            fill_blanks(requests, output->column->row_bytes);
        if (requests->count && output->column->row_bytes)
            RF_TRY(add_planners(job, output, requests, next, err));
    }
    return RF_OK;
}

static uint64_t end_prepare(rf_work *work)
{
    rf_job *job = work->job;
    job->charge += work->admitted ? work->charge : 0;
    for (size_t k = 0; k < job->spec.output_count; k++)
        job->needs_finish |= rf_output_is_variable(&job->spec.outputs[k]);
    return 0;
}

const rf_work_ops rf_prepare_ops = {.queue = RF_QUEUE_PLAN, .run = prepare, .end = end_prepare};

/* The tasks have already been charged for this buffer. */
static rf_status pack_values(rf_job *job, size_t b, size_t k, rf_error *err)
{
    rf_owned_array *array = job->batches[b]->arrays[k];
    const rf_value *values = (const rf_value *)batch_memory(job, b, k);
    uint64_t count = samples_in(job, b) * rf_sample_elements(&job->spec.outputs[k]), total = 0;
    for (uint64_t i = 0; i < count; i++)
        total = rf_add(total, values[i].size);
    uint64_t offsets_at = rf_round_up(total, sizeof(uint64_t));
    rf_buffer *buffer;
    RF_TRY(rf_context_buffer(
        job->context, rf_size_class(rf_add(offsets_at, (count + 1) * sizeof(uint64_t) + count)),
        &buffer, err));
    rf_array_attach(array, buffer, total);

    uint8_t *data = array->array.data;
    uint64_t *offsets = (uint64_t *)(data + offsets_at);
    uint8_t *nulls = (uint8_t *)(offsets + count + 1);
    offsets[0] = 0;
    for (uint64_t i = 0; i < count; i++) {
        nulls[i] = !values[i].data;
        if (nulls[i])
            array->array.nulls = nulls;
        else
            memcpy(data + offsets[i], values[i].data, values[i].size);
        offsets[i + 1] = offsets[i] + values[i].size;
    }
    array->array.offsets = offsets;
    return RF_OK;
}

static rf_status finish(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err)
{
    rf_job *job = work->job;
    for (size_t k = 0; k < job->spec.output_count; k++)
        for (size_t b = 0; rf_output_is_variable(&job->spec.outputs[k]) && b < job->batch_count;
             b++)
            RF_TRY(pack_values(job, b, k, err));
    return RF_OK;
}

static uint64_t end_finish(rf_work *work)
{
    return 0;
}

const rf_work_ops rf_finish_ops = {.queue = RF_QUEUE_FILL, .run = finish, .end = end_finish};
