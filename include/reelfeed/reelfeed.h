/* reelfeed: shuffled batches of clips from recorded episodes. This header includes all others.
 *
 *     rf_dataset_open(path, NULL, &dataset, &err);
 *     rf_clips_create(dataset, &RF_CLIPS_OPTS(.num_steps = 4), &clips, &err);
 *     rf_loader_create(clips, &RF_LOADER_OPTS(.batch_size = 64), &loader, &err);
 *     rf_clips_release(clips);
 *     rf_dataset_release(dataset);
 *     while (rf_loader_next(loader, RF_WAIT_FOREVER, &batch, &err) == RF_OK) {
 *         train(rf_batch_get(batch, "pixels"));
 *         rf_batch_release(batch);
 *     }
 *     rf_loader_release(loader);
 *
 * Ownership:
 * - What a call gives through `out` is the caller's, and its comment names the call that ends it. A
 *   pointer that a call returns is borrowed from its argument, but for a retain's.
 * - Arguments are borrowed for the call, and whatever is needed later is copied. The exceptions are
 *   callbacks with their `user` pointers, and the data of rf_dataset_from_arrays.
 * - Handles with a release call are reference-counted. Each keeps alive what it was made from, so
 *   they can be released in any order. Releasing NULL does nothing.
 *
 * Failure:
 * - A call that can fail returns an rf_status and describes the failure in `err`, which may be
 *   NULL. Its outputs are set only on RF_OK, so there is then nothing to free.
 * - Any such call may give RF_ERR_NOMEM, and RF_ERR_ARGUMENT for options that make no sense.
 * - Any that is said to *read* may also give RF_ERR_NOT_FOUND, _DENIED, _IO, _TRUNCATED, _CORRUPT,
 *   _UNSUPPORTED and _BUDGET, and _CANCELLED through rf_on_wait. Other errors are named at the
 * call.
 * - The library never exits, aborts or prints.
 *
 * In an options struct zero means the default, and a NULL pointer means all defaults. Build one
 * with its RF_*_OPTS macro (in C++, zero it and set struct_size).
 *
 * Datasets, clips, batches, arrays and pools may be used from many threads at once. */
#ifndef REELFEED_H
#define REELFEED_H

#include <reelfeed/augment.h>
#include <reelfeed/batch.h>
#include <reelfeed/buffer.h>
#include <reelfeed/clips.h>
#include <reelfeed/core.h>
#include <reelfeed/dataset.h>
#include <reelfeed/frame_cache.h>
#include <reelfeed/geometry.h>
#include <reelfeed/loader.h>
#include <reelfeed/memory.h>
#include <reelfeed/order.h>
#include <reelfeed/page_file.h>
#include <reelfeed/pool.h>
#include <reelfeed/preview.h>
#include <reelfeed/stats.h>
#include <reelfeed/views.h>
#include <reelfeed/writer.h>

#endif
