/* Tells the frame cache the future, by choosing the samples to come just as their jobs will. */
#include "engine/sizes.h"
#include "loader/loader.h"

/* It looks so many uses ahead at once, which takes some milliseconds, and then gains on the
 * batches. */
#define FIRST_USES ((uint64_t)1 << 17)
#define GAIN 16

static uint64_t slot_bytes(const rf_output *output)
{
    return rf_round_up(output->column ? rf_mul(output->rows, sizeof(uint64_t))
                                      : rf_sample_bytes(output),
                       sizeof(uint64_t));
}

rf_status rf_look_ahead_init(rf_loader *loader, rf_error *err)
{
    size_t count = loader->output_count;
    uint64_t bytes = rf_mul(rf_add(count, loader->needs.uses), sizeof(uint64_t));
    for (size_t k = 0; k < count; k++)
        bytes = rf_add(bytes, slot_bytes(&loader->outputs[k]));
    rf_look_ahead *a = &loader->ahead;
    if (!(a->slots = rf_malloc(bytes)))
        return rf_no_memory(err);
    a->keys = (uint64_t *)(a->slots + count);
    uint8_t *unused = (uint8_t *)(a->keys + loader->needs.uses);
    for (size_t k = 0; k < count; unused += slot_bytes(&loader->outputs[k++]))
        a->slots[k] = unused;
    return RF_OK;
}

void rf_look_ahead_restart(rf_loader *loader)
{
    if (loader->ahead.has_begun)
        rf_frame_cache_forget_future(loader->caches.frames);
    loader->ahead.has_begun = false;
}

/* False if the cache has no space for it. */
static bool expect_sample(rf_loader *loader, uint64_t sample)
{
    rf_look_ahead *a = &loader->ahead;
    rf_loader_choose(loader, &a->at.order, sample, 0, a->slots);
    size_t count = 0;
    for (size_t k = 0; k < loader->output_count; k++) {
        const rf_output *output = &loader->outputs[k];
        if (!output->is_cached)
            continue;
        const uint64_t *rows = a->slots[k];
        uint64_t base = rf_output_key_base(loader->outputs, output);
        for (uint64_t i = 0; i < output->rows; i++)
            if (rows[i] != RF_NO_ROW)
                a->keys[count++] = base + rows[i];
    }
    return rf_frame_cache_expect(loader->caches.frames, a->keys, count, a->time);
}

static bool is_known(const rf_loader *loader, const rf_epoch_order *order)
{
    const rf_sampled *sampled = &loader->sampled[order->epoch % 2];
    if (loader->fills_folder && order->epoch != loader->taken.order.epoch)
        return false;
    return order->steps &&
           (!loader->sampler || (sampled->is_filled && sampled->epoch == order->epoch));
}

void rf_look_ahead_for(rf_loader *loader, const rf_batch_group *group)
{
    rf_look_ahead *a = &loader->ahead;
    if (!loader->caches.frames)
        return;
    uint64_t samples = GAIN * group->batches * group->first.order.batch_size;
    if (!a->has_begun && !loader->follows) /* which may soon move, and begin again */
        samples = rf_max(samples, FIRST_USES / rf_max(loader->needs.uses, 1));
    if (!a->has_begun || a->time < group->time) {
        a->at = group->first;
        a->time = group->time;
        a->sample = 0;
    }
    for (a->has_begun = true; samples; samples--) {
        if (a->at.step == a->at.order.steps && a->at.order.steps)
            a->at = rf_loader_start_of(loader, a->at.order.epoch + 1);
        uint64_t sample = a->at.step * a->at.order.batch_size + a->sample;
        if (!is_known(loader, &a->at.order) || !expect_sample(loader, sample))
            return;
        if (++a->sample == a->at.order.batch_size || sample + 1 == a->at.order.samples) {
            a->sample = 0;
            a->at.step++;
            a->time++;
        }
    }
}
