/* Finds substitutes for the samples of a batch that has failed. A sample is bad if it fails when it
 * is read alone, so the outcome does not depend on what it shared a decode with. */
#include <math.h>

#include "loader/loader.h"

#define PROBES_AT_ONCE 32
#define MOST_ATTEMPTS UINT8_MAX

/* The budget of an epoch, or of what is left of it since the position was set. */
static rf_status count_bad(rf_loader *loader, uint64_t sample, rf_error *fault, rf_error *err)
{
    rf_skipping *s = &loader->skipping;
    uint64_t most = (uint64_t)ceil(s->most_share * (double)loader->taken.order.samples);
    if (s->attempts[sample] == MOST_ATTEMPTS ||
        (!s->attempts[sample] && s->in_epoch + s->in_batch >= most)) {
        rf_error_prefix(fault, "too many samples are bad to skip this one too");
        return rf_error_copy(err, fault);
    }
    if (!s->attempts[sample]++ && !s->in_batch++)
        s->first_fault = *fault;
    return RF_OK;
}

/* Tries these of the batch's samples, and leaves in the list those that need another try. */
static rf_status probe(rf_loader *loader, uint64_t *samples, size_t *count, rf_error *err)
{
    rf_batch_group probes[PROBES_AT_ONCE];
    rf_status status = RF_OK;
    size_t submitted = 0, left = 0;
    while (status == RF_OK && submitted < *count) {
        probes[submitted] = (rf_batch_group){.loader = loader,
                                             .first = loader->taken,
                                             .batches = 1,
                                             .first_sample = samples[submitted],
                                             .attempts = loader->skipping.attempts};
        status = rf_loader_submit(loader, &probes[submitted], 1, 1, err);
        submitted += status == RF_OK;
    }
    for (size_t i = 0; i < submitted; i++) {
        rf_error fault;
        rf_blame blame;
        rf_status own =
            status == RF_OK ? rf_job_wait(probes[i].job, RF_NO_DEADLINE, &blame, &fault) : RF_OK;
        rf_job_release(probes[i].job);
        if (own == RF_OK)
            continue;
        rf_clips_blame(loader->clips, &blame, &fault);
        status = rf_is_lasting_fault(own) ? count_bad(loader, samples[i], &fault, err)
                                          : rf_error_copy(err, &fault);
        samples[left++] = samples[i];
    }
    *count = left;
    return status;
}

rf_status rf_loader_find_substitutes(rf_loader *loader, uint64_t samples, rf_error *err)
{
    rf_skipping *s = &loader->skipping;
    uint64_t open[PROBES_AT_ONCE];
    rf_status status = RF_OK;
    memset(s->attempts, 0, samples);
    s->in_batch = 0;
    for (size_t next = 0, count = 0; status == RF_OK && (next < samples || count);) {
        while (next < samples && count < PROBES_AT_ONCE)
            open[count++] = next++;
        status = probe(loader, open, &count, err);
    }
    s->in_batch = status == RF_OK ? s->in_batch : 0;
    return status;
}
