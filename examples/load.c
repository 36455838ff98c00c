/* Reads one shuffled epoch of clips. Usage: load pusht.h5 */
#include <inttypes.h>
#include <stdio.h>

#include <reelfeed/reelfeed.h>

int main(int argc, char **argv)
{
    rf_error err;
    rf_dataset *dataset = NULL;
    rf_clips *clips = NULL;
    rf_loader *loader = NULL;
    uint64_t samples = 0;

    rf_status status = rf_dataset_open(argc > 1 ? argv[1] : "pusht.h5", NULL, &dataset, &err);
    if (status == RF_OK)
        status =
            rf_clips_create(dataset, &RF_CLIPS_OPTS(.num_steps = 4, .frameskip = 5), &clips, &err);
    if (status == RF_OK)
        status = rf_loader_create(clips, &RF_LOADER_OPTS(.batch_size = 64), &loader, &err);

    rf_batch *batch;
    while (status == RF_OK &&
           (status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, &err)) == RF_OK) {
        const rf_array *pixels = rf_batch_get(batch, "pixels"); /* (batch, 4, 3, H, W) */
        samples += pixels ? pixels->shape[0] : 0;
        rf_batch_release(batch);
    }
    if (status == RF_END)
        printf("%" PRIu64 " of %" PRIu64 " clips\n", samples, rf_clips_count(clips));
    else
        fprintf(stderr, "%s\n", err.message);

    rf_loader_release(loader);
    rf_clips_release(clips);
    rf_dataset_release(dataset);
    return status != RF_END;
}
