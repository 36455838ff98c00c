/* Which outputs the frame cache serves, and how much of the budget it gets. */
#include "config/options.h"
#include "loader/loader.h"
#include "os/machine.h"

/* Rows that are no images count as frames from this size on. */
#define LEAST_FRAME_BYTES RF_KIB(4)
/* Rows on their way to disk wait in the cache, which has space for so many at the least. */
#define LEAST_FRAMES_FOR_DISK 16
#define MOST_WAITING_BYTES RF_MIB(256)
/* A cache of 2% of a shuffle keeps the rows that are wanted within ten times its size. */
#define USES_A_FRAME 32
#define MOST_USES ((uint64_t)1 << 22)
/* The cache is sized once, so for data that grows it is sized for at least so much. */
#define LEAST_FOLLOWED_ROWS ((uint64_t)1 << 17)
#define INDEX_BYTES_A_FRAME 32
#define MOST_OUTPUTS (INT64_MAX / RF_MAX_ROWS) /* that keys can tell apart */

static bool is_sized(const rf_loader_opts *opts)
{
    return opts->frame_cache && opts->frame_cache < RF_FRAME_CACHE_OFF;
}

static bool is_forced(const rf_loader_opts *opts)
{
    return opts->frame_cache && opts->frame_cache != RF_FRAME_CACHE_OFF;
}

static const char *folder_of(const rf_loader_opts *opts)
{
    if (opts->frame_cache == RF_FRAME_CACHE_OFF)
        return NULL;
    return opts->frame_folder ? opts->frame_folder : rf_getenv("REELFEED_FRAME_CACHE");
}

static bool is_served(const rf_loader *loader, const rf_column *column, const rf_loader_opts *opts)
{
    if (!column || column->is_variable || !column->row_bytes)
        return false;
    if (rf_column_has_frames(column) && is_forced(opts))
        return true;
    return (rf_column_has_frames(column) || column->row_bytes >= LEAST_FRAME_BYTES) &&
           !column->delivers_inline && (column->is_costly || loader->clips->is_remote);
}

static uint64_t as_it_may_grow(const rf_loader *loader, uint64_t count)
{
    return loader->follows ? rf_max(rf_mul(count, 2), LEAST_FOLLOWED_ROWS) : count;
}

void rf_loader_choose_cached(rf_loader *loader, const rf_loader_opts *opts)
{
    rf_frame_needs *needs = &loader->needs;
    *needs = (rf_frame_needs){.least_cost = UINT64_MAX};
    for (size_t k = 0; k < rf_min(loader->output_count, MOST_OUTPUTS); k++) {
        rf_output *output = &loader->outputs[k];
        const rf_column *column = output->column;
        if (!(output->is_cached = is_served(loader, column, opts)))
            continue;
        needs->uses = rf_add(needs->uses, output->rows);
        if (rf_output_key_base(loader->outputs, output) != k * RF_MAX_ROWS)
            continue;
        uint64_t cost = rf_frame_cache_cost(rf_column_cached_bytes(column)),
                 most = rf_frame_cache_cost(rf_column_most_cached_bytes(column));
        uint64_t rows = as_it_may_grow(loader, column->rows);
        needs->rows = rf_add(needs->rows, rows);
        needs->bytes = rf_add(needs->bytes, rf_mul(rows, cost));
        needs->most_bytes = rf_add(needs->most_bytes, rf_mul(rows, most));
        needs->least_cost = rf_min(needs->least_cost, cost);
        needs->most_cost = rf_max(needs->most_cost, most);
    }
}

uint64_t rf_loader_least_cache(const rf_loader *loader, const rf_loader_opts *opts)
{
    if (is_sized(opts))
        return opts->frame_cache;
    return folder_of(opts) ? rf_mul(loader->needs.most_cost, LEAST_FRAMES_FOR_DISK) : 0;
}

/* What stays with the context for plans, reads, indexes and small columns. */
static uint64_t bytes_for_the_rest(const rf_loader *loader, uint64_t spare)
{
    uint64_t bytes = rf_mul(loader->needs.rows, INDEX_BYTES_A_FRAME);
    for (const rf_output *o = loader->outputs; o < loader->outputs + loader->output_count; o++)
        if (o->column && !o->is_cached && rf_column_is_small(o->column, spare / 4))
            bytes = rf_add(bytes, rf_mul(o->column->rows, 2 * o->column->row_bytes));
    /* Remote batches spend their time waiting, so more must be under way. */
    uint64_t working = loader->clips->is_remote
                           ? rf_min(spare / 4, RF_MIB(768))
                           : rf_min(spare / 16, RF_MIB(16) * rf_max(loader->threads, 1));
    /* The batch that the consumer holds is outside the budget, but a full cache must leave space
     * for it. */
    rf_job_spec batch = rf_loader_job_spec(loader, loader->largest_batch, loader->largest_batch);
    return rf_min(working + rf_min(rf_job_bytes(&batch), spare / 2) + rf_min(bytes, spare / 2),
                  spare);
}

static uint64_t most_frames_in(const rf_frame_needs *needs, uint64_t bytes)
{
    return bytes / rf_max(needs->least_cost, 1);
}

static uint64_t uses_for(const rf_loader *loader, uint64_t bytes)
{
    const rf_frame_needs *needs = &loader->needs;
    uint64_t for_cache = rf_mul(most_frames_in(needs, bytes), USES_A_FRAME);
    uint64_t for_two_epochs =
        rf_mul(rf_mul(as_it_may_grow(loader, loader->order.partition.clips), 2), needs->uses);
    return rf_min(rf_min(for_cache, for_two_epochs),
                  rf_min(bytes / 16 / rf_future_bytes(1), MOST_USES));
}

static rf_status open_folder(rf_loader *loader, const rf_loader_opts *opts, uint64_t cache_bytes,
                             rf_error *err)
{
    const char *size_text = rf_getenv("REELFEED_FRAME_CACHE_SIZE");
    uint64_t size = opts->frame_folder_size;
    rf_frame_store *store = NULL;
    rf_status status = !size && size_text ? rf_parse_bytes(size_text, &size, err) : RF_OK;
    if (status == RF_OK)
        status = rf_frame_store_open(folder_of(opts), size, &store, err);
    if (status != RF_OK)
        rf_error_prefix(err,
                        opts->frame_folder ? "the frame cache's folder" : "REELFEED_FRAME_CACHE");
    if (!store)
        return status;
    /* Rows that wait crowd out no others if all fit. */
    uint64_t waiting = loader->needs.most_bytes <= cache_bytes
                           ? cache_bytes
                           : rf_min(cache_bytes / 2, MOST_WAITING_BYTES);
    return rf_frame_writer_create(store, loader->caches.frames, waiting,
                                  opts->flags & RF_LOADER_FILLS_FOLDER, &loader->caches.writer,
                                  err);
}

rf_status rf_loader_add_caches(rf_loader *loader, const rf_loader_opts *opts, uint64_t spare,
                               rf_context_opts *context, rf_error *err)
{
    rf_frame_needs *needs = &loader->needs;
    if (!needs->rows)
        return RF_OK;
    uint64_t bytes = rf_loader_least_cache(loader, opts);
    if (!is_sized(opts))
        bytes = rf_max(bytes, spare - bytes_for_the_rest(loader, spare));
    bytes = needs->capacity =
        rf_min(bytes, rf_add(needs->most_bytes, needs->most_bytes / 8 + needs->most_cost));
    if (opts->frame_cache == RF_FRAME_CACHE_OFF || bytes < needs->least_cost)
        return RF_OK;
    /* A mix's smaller frames are not known one by one, so more may fit than seem to. */
    rf_frame_cache_opts cache = {
        .bytes = bytes,
        .most_rows = rf_min(rf_mul(most_frames_in(needs, bytes), 4), rf_mul(needs->rows, 2)),
        .most_uses = (uint32_t)uses_for(loader, bytes),
        .is_ample = needs->bytes / 4 <= bytes || is_forced(opts) || loader->follows};
    if (!opts->memory && !is_sized(opts))
        RF_TRY(rf_default_memory(opts->local_ranks, &cache.shared_bytes, err));
    RF_TRY(rf_frame_cache_create(&cache, &loader->caches.frames, err));
    loader->caches.is_forced = is_forced(opts);
    context->memory -= bytes;
    context->small_bytes = is_sized(opts) ? 0 : spare / 4;
    context->frame_cache = loader->caches.frames;
    RF_TRY(rf_look_ahead_init(loader, err));
    return folder_of(opts) ? open_folder(loader, opts, bytes, err) : RF_OK;
}
