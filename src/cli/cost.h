#ifndef RF_CLI_COST_H
#define RF_CLI_COST_H

#include "cli/cli.h"

/* What a shuffled sample costs, found by loading a few: an object for each column of images, and
 * one for all the rest. */
json_t *cli_measure_cost(rf_dataset *dataset, uint32_t num_steps, uint32_t frameskip);
void cli_print_cost(const json_t *costs);

/* What each way of decoding less would leave of that, with this budget; 0 is the default one. */
json_t *cli_estimate_caches(rf_dataset *dataset, const rf_clips_opts *opts, uint32_t batch_size,
                            uint64_t memory);
void cli_print_caches(const json_t *estimate);

#endif
