/* What storage options and the environment say. It is all copied at once, since other threads
 * cannot safely read the environment later. */
#ifndef RF_IO_HTTP_SETTINGS_H
#define RF_IO_HTTP_SETTINGS_H

#include "config/options.h"

/* Those of every store. A store numbers its own from RF_COMMON_SETTINGS on. */
enum {
    RF_SET_ENDPOINT,
    RF_SET_ANONYMOUS,
    RF_SET_TOKEN,
    RF_SET_CA_BUNDLE,
    RF_SET_ATTEMPTS,
    RF_SET_OUTAGE,
    RF_SET_TIMEOUT,
    RF_SET_CONNECTIONS,
    RF_SET_HEDGE,
    RF_SET_CACHE_DIR,
    RF_SET_CACHE_SIZE,
    RF_SET_ALLOW_HTTP, /* which the endpoint's scheme says already */
    RF_SET_ENV_CA_BUNDLE,
    RF_SET_ENV_ENDPOINT,
    RF_COMMON_SETTINGS,
    RF_MOST_SETTINGS = 48,
};

/* Where a setting comes from: an option, or else the first variable that is set. */
typedef struct rf_setting_source {
    const char *options[3]; /* ours, and then the names that fsspec and Lance have for it */
    const char *variables[3];
    bool is_unlisted; /* it is taken from other libraries' users, but not offered to them */
} rf_setting_source;

typedef rf_setting_source rf_setting_table[RF_MOST_SETTINGS];

typedef struct rf_store_settings {
    char *of[RF_MOST_SETTINGS]; /* NULL if it is not set, or empty */
    uint32_t attempts, connections;
    uint64_t outage_ns;  /* for which an open dataset's requests are tried beyond `attempts` */
    uint64_t timeout_ns; /* with no byte coming */
    bool hedges;         /* a straggler gets a second request */
} rf_store_settings;

/* RF_MOST_SETTINGS if the table has no such option. */
size_t rf_setting_find(const rf_setting_table table, const char *option);
/* Fills in the table's settings, and passes over all other options. */
rf_status rf_settings_read(rf_store_settings *settings, const rf_setting_table table,
                           const rf_option *options, rf_error *err);
/* Then works out the numbers. */
rf_status rf_settings_parse(rf_store_settings *settings, rf_error *err);
/* Sets one that is not set, if `value` is not NULL. */
rf_status rf_setting_default(rf_store_settings *settings, size_t setting, const char *value,
                             rf_error *err);
void rf_settings_free(rf_store_settings *settings);

#endif
