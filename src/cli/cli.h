/* What the commands share. They load data through the public headers alone. */
#ifndef RF_CLI_H
#define RF_CLI_H

#include <getopt.h>
#include <jansson.h>
#include <stdio.h>

#include <reelfeed/reelfeed.h>

enum {
    CLI_OK = 0,
    CLI_FAILED = 1, /* some or all of the work could not be done */
    CLI_USAGE = 2,
};

#define CLI_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define CLI_COUNT(array) (sizeof(array) / sizeof(array)[0])

int cli_bench(int argc, char **argv);
int cli_cache(int argc, char **argv);
int cli_convert(int argc, char **argv);
int cli_inspect(int argc, char **argv);
int cli_preview(int argc, char **argv);
int cli_index(int argc, char **argv);
int cli_stats(int argc, char **argv);
int cli_synth(int argc, char **argv);
int cli_verify(int argc, char **argv);

/* Prints "reelfeed: message" on stderr and returns the exit status. */
int cli_fail(int status, const char *format, ...) CLI_PRINTF(2);
/* For what getopt_long refused. */
int cli_bad_option(char **argv, int code, const struct option *options);
/* Fills in the message and returns false. */
bool cli_refuse(rf_error *err, const char *format, ...) CLI_PRINTF(2);

/* A whole number from `least` to `most`, and nothing else. */
/* Tells of an outage. */
rf_wait_fn cli_on_wait;

bool cli_parse_count(const char *name, const char *text, uint64_t least, uint64_t most,
                     uint64_t *out, rf_error *err);

#define CLI_STORAGE_USAGE                                                                          \
    "  --storage NAME=VALUE  a storage option for URLs, such as anonymous=true; may be repeated\n"

typedef struct cli_storage {
    rf_option options[32];
    size_t count;
} cli_storage;

/* Cuts the text up. */
bool cli_add_storage_option(cli_storage *storage, char *text, rf_error *err);

/* Seconds, from some moment. */
double cli_now(void);

/* A bar on stderr, if that is a terminal. Zero it to begin. */
typedef struct cli_progress {
    bool is_shown;
    double began;
} cli_progress;

void cli_progress_show(cli_progress *bar, uint64_t done, uint64_t total);
void cli_progress_clear(const cli_progress *bar);

/* "2.99 GB" */
typedef struct cli_size {
    char text[24];
} cli_size;

cli_size cli_format_size(uint64_t bytes);

/* A JSON string of any bytes: what is not UTF-8 becomes '?'. */
json_t *cli_string(const char *text);
json_t *cli_format(const char *format, ...) CLI_PRINTF(1);
/* Both release the value. */
void cli_print_json(json_t *value);
/* Rows of strings as a Markdown table, headed by the first. `align` has 'l' or 'r' a column. */
void cli_print_table(json_t *rows, const char *align);
/* Control characters become '?', so that names from a file cannot drive the terminal. */
void cli_print_plain(FILE *stream, const char *text);

#endif
