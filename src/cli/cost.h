#ifndef RF_CLI_COST_H
#define RF_CLI_COST_H

#include "cli/cli.h"

/* What a shuffled sample costs, found by loading a few: an object for each column of images, and
 * one for all the rest. */
json_t *cli_measure_cost(rf_dataset *dataset, uint32_t num_steps, uint32_t frameskip);
void cli_print_cost(const json_t *costs);

#endif
