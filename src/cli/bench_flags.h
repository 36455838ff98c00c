/* The flags of `reelfeed bench`. Most are short forms of a config's keys. */
#ifndef RF_CLI_BENCH_FLAGS_H
#define RF_CLI_BENCH_FLAGS_H

#include <limits.h>

#include "cli/cli.h"

typedef struct bench_flags {
    char config[PATH_MAX];
    const char *original;
    bool as_json;
    json_t *settings, *entry; /* objects, for `benchmark` and for each of `datasets` */
} bench_flags;

extern const struct option bench_options[];

/* Cuts the text up. */
bool bench_take_flag(bench_flags *flags, int code, char *text, rf_error *err);
void bench_apply_flags(const bench_flags *flags, json_t *root);

#endif
