#ifndef RF_CLI_EPISODE_FILTER_H
#define RF_CLI_EPISODE_FILTER_H

#include "cli/cli.h"

/* Clears the mark of each episode for which a condition such as "success" or "length>=50" does not
 * hold. */
bool cli_filter_episodes(rf_dataset *dataset, const char *condition, bool *marks, rf_error *err);

#endif
