/* reelfeed: shuffled batches of clips from recorded episodes. This header includes all others.
 *
 * Conventions:
 * - A call that can fail returns an rf_status and describes the failure in `err`, which may be
 *   NULL. Its outputs are set only on RF_OK.
 * - Handles with a release call are reference-counted. Each keeps alive what it was made from, so
 * they can be released in any order. Releasing NULL does nothing.
 * - In an options struct zero means the default, and a NULL pointer means all defaults. Build one
 *   with its RF_*_OPTS macro (in C++, zero it and set struct_size).
 * - Datasets, clips, batches, arrays and pools may be used from many threads at once. */
#ifndef REELFEED_H
#define REELFEED_H

#include <reelfeed/augment.h>
#include <reelfeed/batch.h>
#include <reelfeed/clips.h>
#include <reelfeed/core.h>
#include <reelfeed/dataset.h>
#include <reelfeed/loader.h>
#include <reelfeed/memory.h>
#include <reelfeed/order.h>
#include <reelfeed/page_file.h>
#include <reelfeed/pool.h>
#include <reelfeed/stats.h>
#include <reelfeed/views.h>
#include <reelfeed/writer.h>

#endif
