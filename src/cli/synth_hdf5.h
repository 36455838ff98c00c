#ifndef RF_CLI_SYNTH_HDF5_H
#define RF_CLI_SYNTH_HDF5_H

#include "cli/cli.h"

typedef struct synth_settings {
    uint64_t episodes, length, size, seed;
    bool blosc;
} synth_settings;

/* Writes stable-worldmodel's layout as its two writers have: a row a chunk with no filter, or
 * frames in Blosc chunks of 100 rows and the other columns in plain chunks of 1,000. */
bool synth_write_hdf5(const char *path, const synth_settings *settings, uint64_t *rows);

#endif
