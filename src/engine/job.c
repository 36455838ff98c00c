/* A job's arrays: what they cost, getting them ready for the tasks, and finishing them. */
#include "os/machine.h"
#include "engine/internal.h"

/* An array's handle, with its share of the batch's and of the allocator's padding. */
#define ARRAY_BYTES 512
/* What the smallest budget allows for each string. Longer ones need more, if it is there. */
#define USUAL_VALUE_BYTES 256
/* An array this large will have left the caches before anyone reads it. */
#define STREAMING_BYTES RF_MIB(8)

static uint64_t batch_capacity(const rf_job_spec *spec)
{
    return rf_max(spec->batch_size, 1);
}

static uint64_t count_batches(const rf_job_spec *spec)
{
    return rf_max(rf_ceil_div(spec->samples, batch_capacity(spec)), 1);
}

static uint64_t sample_elements(const rf_output *output)
{
    return rf_product(output->shape, output->ndim);
}

static bool is_variable(const rf_output *output)
{
    return output->column && output->column->is_variable;
}

static bool has_uses(const rf_output *output)
{
    return output->column && output->column->room_bytes;
}

static uint64_t sample_bytes(const rf_output *output)
{
    return rf_mul(sample_elements(output),
                  is_variable(output) ? sizeof(rf_value) : rf_dtype_size(output->dtype));
}

/* A short batch gets a full buffer, so that all are of one size and can be reused. */
static uint64_t buffer_bytes(const rf_job_spec *spec, const rf_output *output)
{
    return rf_mul(batch_capacity(spec), sample_bytes(output));
}

uint64_t rf_job_bytes(const rf_job_spec *spec)
{
    uint64_t per_batch = 0;
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        uint64_t array = buffer_bytes(spec, output);
        if (is_variable(output)) /* the rf_values, and then the offsets and nulls */
            array = rf_add(array, rf_size_class(array));
        uint64_t wants = rf_mul(rf_mul(batch_capacity(spec), output->rows),
                                RF_WANT_BYTES + has_uses(output) * sizeof(rf_use));
        per_batch = rf_add(rf_add(per_batch, array), rf_add(wants, ARRAY_BYTES));
    }
    return rf_mul(per_batch, count_batches(spec));
}

uint64_t rf_job_batch_bytes(const rf_job_spec *spec)
{
    uint64_t bytes = 0;
    for (size_t k = 0; k < spec->output_count; k++)
        bytes += is_variable(&spec->outputs[k]) ? 0 : buffer_bytes(spec, &spec->outputs[k]);
    return bytes;
}

uint64_t rf_job_reserve(const rf_job_spec *spec)
{
    uint64_t task = RF_TASK_BYTES, values = 0;
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        if (output->column)
            task = rf_max(task, rf_add(output->column->unit_bytes, RF_TASK_GAP_BYTES));
        if (is_variable(output) && !spec->outside_budget)
            values = rf_add(values, rf_mul(sample_elements(output), spec->samples));
    }
    return rf_add(rf_add(rf_size_class(task), RF_SLICE_MIN_BYTES),
                  rf_mul(values, (uint64_t)2 * USUAL_VALUE_BYTES));
}

uint64_t rf_job_thread_bytes(const rf_job_spec *spec)
{
    uint64_t bytes = RF_CODECS_BYTES, room = 0;
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_column *column = spec->outputs[k].column;
        bytes = rf_add(bytes, column ? column->decoder_bytes : 0);
        room = rf_max(room, column ? column->room_bytes : 0);
    }
    return rf_add(bytes, room);
}

uint64_t rf_job_min_memory(const rf_job_spec *spec, uint32_t threads)
{
    return rf_add(rf_add(spec->outside_budget ? 0 : rf_job_bytes(spec), rf_job_reserve(spec)),
                  rf_mul(rf_max(threads, 1), rf_job_thread_bytes(spec)));
}

void rf_job_clear(rf_job *job)
{
    for (size_t b = 0; job->batches && b < job->batch_count; b++)
        rf_batch_release(job->batches[b]);
    for (size_t k = 0; job->wants && k < job->spec.output_count; k++)
        rf_wants_destroy(&job->wants[k]);
    rf_arena_free(&job->values);
    rf_free(job->batches);
    rf_free(job->wants);
    job->batches = NULL;
    job->wants = NULL;
}

static uint64_t samples_in(const rf_job *job, size_t batch)
{
    uint64_t capacity = batch_capacity(&job->spec);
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

/* First all that can be reused: making room for a new buffer could free those. */
static rf_status get_buffers(rf_job *job, bool reuse_only, rf_error *err)
{
    for (size_t b = 0; b < job->batch_count; b++) {
        for (size_t k = 0; k < job->spec.output_count; k++) {
            const rf_output *output = &job->spec.outputs[k];
            rf_owned_array *array = job->batches[b]->arrays[k];
            if (is_variable(output) || array->buffer)
                continue;
            uint64_t bytes = buffer_bytes(&job->spec, output);
            rf_buffer *buffer = rf_pool_reuse(job->context->pool, bytes);
            if (!buffer && !reuse_only)
                RF_TRY(rf_context_buffer(job->context, bytes, &buffer, err));
            if (buffer)
                rf_array_attach(array, buffer, samples_in(job, b) * sample_bytes(output));
        }
    }
    return RF_OK;
}

static rf_status make_arrays(rf_job *job, rf_error *err)
{
    const rf_job_spec *spec = &job->spec;
    job->batch_count = count_batches(spec);
    job->batches = rf_calloc(job->batch_count, sizeof(rf_batch *));
    job->wants = rf_calloc(spec->output_count, sizeof *job->wants);
    if (!job->batches || !job->wants)
        return rf_no_memory(err);
    for (size_t b = 0; b < job->batch_count; b++)
        RF_TRY(make_batch(job, b, err));
    RF_TRY(get_buffers(job, true, err));
    RF_TRY(get_buffers(job, false, err));
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        rf_wants *wants = &job->wants[k];
        RF_TRY(rf_wants_init(wants, rf_mul(spec->samples, output->rows), err));
        if (has_uses(output) && !(wants->uses = rf_calloc(wants->count, sizeof *wants->uses)))
            return rf_no_memory(err);
        if (!is_variable(output))
            continue;
        wants->values = rf_calloc(spec->samples, sample_bytes(output));
        if (!wants->values)
            return rf_no_memory(err);
    }
    return RF_OK;
}

/* Where a batch's samples lie end to end while the tasks write them. */
static uint8_t *batch_memory(const rf_job *job, size_t b, size_t k)
{
    if (job->wants[k].values)
        return (uint8_t *)job->wants[k].values +
               b * buffer_bytes(&job->spec, &job->spec.outputs[k]);
    return job->batches[b]->arrays[k]->array.data;
}

static void add_uses(rf_wants *wants, uint64_t first, uint64_t rows, uint64_t seed)
{
    for (uint64_t i = first; i < first + rows; i++) {
        wants->uses[i] = (rf_use){wants->dests[i], seed, i - first};
        wants->dests[i] = (uint8_t *)&wants->uses[i];
    }
}

static void choose_rows(rf_job *job, size_t b, void **slots, size_t *steps)
{
    const rf_job_spec *spec = &job->spec;
    uint64_t first = b * batch_capacity(spec), samples = samples_in(job, b);
    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        uint8_t *memory = batch_memory(job, b, k);
        slots[k] = output->column ? (void *)(job->wants[k].ids + first * output->rows) : memory;
        steps[k] = output->column ? output->rows * sizeof(uint64_t) : sample_bytes(output);
        uint8_t **dests = job->wants[k].dests + first * output->rows;
        for (uint64_t i = 0; output->column && i < samples * output->rows; i++)
            dests[i] = memory + i * output->column->row_bytes;
    }
    for (uint64_t s = 0; s < samples; s++) {
        uint64_t seed = spec->choose(spec->user, first + s, slots);
        for (size_t k = 0; k < spec->output_count; k++) {
            slots[k] = (uint8_t *)slots[k] + steps[k];
            if (job->wants[k].uses)
                add_uses(&job->wants[k], (first + s) * spec->outputs[k].rows, spec->outputs[k].rows,
                         seed);
        }
    }
}

static void fill_blanks(rf_wants *wants, size_t row_bytes)
{
    size_t kept = 0;
    for (size_t i = 0; i < wants->count; i++) {
        if (wants->ids[i] == RF_NO_ROW) {
            memset(wants->uses ? wants->uses[i].memory : wants->dests[i], 0, row_bytes);
            continue;
        }
        wants->ids[kept] = wants->ids[i];
        wants->dests[kept++] = wants->dests[i];
    }
    wants->count = kept;
}

static rf_sink sink_for(const rf_job *job, const rf_output *output, const rf_wants *wants)
{
    const rf_kernels *kernels = rf_kernels_for(rf_cpu_flags());
    rf_sink sink = {.ids = wants->ids,
                    .first_dest = wants->first_dest,
                    .dests = wants->dests,
                    .row_bytes = output->column->row_bytes,
                    .width = rf_dtype_size(output->dtype),
                    .has_uses = has_uses(output),
                    .streams = buffer_bytes(&job->spec, output) >= STREAMING_BYTES,
                    .column = output->column};
    if (output->planar && output->column->shape[2] == 3)
        sink.planar = sink.streams ? kernels->planar3_streaming : kernels->planar3;
    if (rf_row_cache_takes(job->spec.row_cache, output->column))
        sink.cache = job->spec.row_cache;
    return sink;
}

static rf_status add_slices(rf_job *job, const rf_output *output, rf_wants *wants, rf_list *next,
                            rf_error *err)
{
    const rf_column *column = output->column;
    rf_row_cache *cache = job->spec.row_cache;
    rf_count(&job->context->rows_written, wants->count);
    if (rf_column_has_frames(column))
        rf_count(&job->context->frames_written, wants->count);
    bool has_kept = rf_row_cache_takes(cache, column) && rf_mark_kept(wants, cache, column);
    rf_wants_group(wants);
    wants->sink = sink_for(job, output, wants);
    rf_rows kept = has_kept ? rf_kept_rows(wants) : (rf_rows){0};
    rf_rows rows = {wants->ids, wants->count - kept.count, 0};
    RF_TRY(rows.count ? rf_slice_add(job, output, column, rows, job->slice_bytes, next, err)
                      : RF_OK);
    return kept.count
               ? rf_slice_add(job, output, &rf_kept_column, kept, job->slice_bytes, next, err)
               : RF_OK;
}

static rf_status prepare(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err)
{
    rf_job *job = work->job;
    const rf_job_spec *spec = &job->spec;
    RF_TRY(make_arrays(job, err));
    void **slots = rf_calloc(spec->output_count, sizeof(void *) + sizeof(size_t));
    if (!slots)
        return rf_no_memory(err);
    for (size_t b = 0; b < job->batch_count; b++)
        choose_rows(job, b, slots, (size_t *)(slots + spec->output_count));
    rf_free(slots);

    for (size_t k = 0; k < spec->output_count; k++) {
        const rf_output *output = &spec->outputs[k];
        rf_wants *wants = &job->wants[k];
        if (wants->count)
            fill_blanks(wants, output->column->row_bytes);
        if (wants->count && output->column->row_bytes)
            RF_TRY(add_slices(job, output, wants, next, err));
    }
    return RF_OK;
}

static uint64_t end_prepare(rf_work *work)
{
    rf_job *job = work->job;
    job->charge += work->admitted ? work->charge : 0;
    for (size_t k = 0; k < job->spec.output_count; k++)
        job->needs_finish |= is_variable(&job->spec.outputs[k]);
    return 0;
}

const rf_work_ops rf_prepare_ops = {RF_QUEUE_PLAN, prepare, end_prepare};

/* The tasks have already been charged for this buffer. */
static rf_status pack_values(rf_job *job, size_t b, size_t k, rf_error *err)
{
    rf_owned_array *array = job->batches[b]->arrays[k];
    const rf_value *values = (const rf_value *)batch_memory(job, b, k);
    uint64_t count = samples_in(job, b) * sample_elements(&job->spec.outputs[k]), total = 0;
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
        for (size_t b = 0; is_variable(&job->spec.outputs[k]) && b < job->batch_count; b++)
            RF_TRY(pack_values(job, b, k, err));
    return RF_OK;
}

static uint64_t end_finish(rf_work *work)
{
    return 0;
}

const rf_work_ops rf_finish_ops = {RF_QUEUE_FILL, finish, end_finish};
