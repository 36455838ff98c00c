/* The settings of `reelfeed bench`, in the form of stable-worldmodel's benchmark file. */
#ifndef RF_CLI_BENCH_CONFIG_H
#define RF_CLI_BENCH_CONFIG_H

#include "cli/cli.h"
#include "config/options.h"

#define BENCH_ALL_CORES UINT64_MAX

typedef struct bench_settings {
    uint64_t num_steps, frameskip, batch_size, num_workers, warmup, steps, seed, memory,
        frame_cache;
    rf_shuffle shuffle;
    bool has_order; /* that was asked for */
} bench_settings;

/* The texts point into the tree. */
typedef struct bench_entry {
    const char *name, *source, *path;
    const char *format; /* NULL: whatever is there */
    const char *aws_region, *aws_access_key_id, *aws_secret_access_key;
    const char **keys_to_load, **keys_to_cache; /* each NULL, or ending with NULL */
    json_t *transforms, *offsets;
    rf_key_offsets *windows; /* of the offsets, or NULL */
    char *transforms_text;   /* the same as JSON, or NULL */
    rf_arena lists;
    char *own_name;
} bench_entry;

/* Reads the `benchmark` section over the defaults. */
bool bench_read_settings(json_t *root, bool shuffle, bench_settings *out, rf_error *err);
/* Reads one item of `datasets`. Free the entry, whatever the result. */
bool bench_read_entry(json_t *item, bench_entry *out, rf_error *err);
void bench_entry_free(bench_entry *entry);

#endif
