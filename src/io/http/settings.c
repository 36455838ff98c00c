#include "io/http/settings.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/checked.h"

rf_status rf_setting_default(rf_store_settings *settings, size_t setting, const char *value,
                             rf_error *err)
{
    if (settings->of[setting] || !value || !*value)
        return RF_OK;
    settings->of[setting] = rf_strdup(value);
    return settings->of[setting] ? RF_OK : rf_no_memory(err);
}

size_t rf_setting_find(const rf_setting_table table, const char *option)
{
    const char *name = option + (strncasecmp(option, "aws_", 4) == 0 ? 4 : 0); /* as Lance has it */
    for (size_t s = 0; s < RF_MOST_SETTINGS; s++)
        for (size_t i = 0; i < RF_COUNT_OF(table[s].options) && table[s].options[i]; i++)
            if (strcasecmp(name, table[s].options[i]) == 0)
                return s;
    return RF_MOST_SETTINGS;
}

rf_status rf_settings_read(rf_store_settings *settings, const rf_setting_table table,
                           const rf_option *options, rf_error *err)
{
    for (; options && options->name; options++) {
        size_t setting = rf_setting_find(table, options->name);
        if (setting < RF_MOST_SETTINGS)
            RF_TRY(rf_setting_default(settings, setting, options->value, err));
    }
    for (size_t s = 0; s < RF_MOST_SETTINGS; s++)
        for (size_t i = 0; i < RF_COUNT_OF(table[s].variables); i++)
            RF_TRY(rf_setting_default(settings, s, rf_getenv(table[s].variables[i]), err));
    return RF_OK;
}

static rf_status read_number(const char *name, const char *text, double least, double most,
                             double *value, rf_error *err)
{
    rf_option_spec spec = {.name = name, .read = rf_option_number, .least = least, .most = most};
    return rf_option_read_text(&spec, text, value, err);
}

/* Lance's durations are like "30s". Gives the unit in seconds. */
static double cut_unit(char *text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    char *end = text ? text + strspn(text, "0123456789.") : NULL;
    for (size_t i = 0; end && i < RF_COUNT_OF(units); i++) {
        if (strcmp(end + (*end == ' '), units[i].name) == 0) {
            *end = '\0';
            return units[i].seconds;
        }
    }
    return 1;
}

rf_status rf_settings_parse(rf_store_settings *settings, rf_error *err)
{
    char *const *of = settings->of;
    double attempts = 10, connections = 256, timeout = 20, outage = of[RF_SET_ATTEMPTS] ? 0 : 900;
    double unit = cut_unit(of[RF_SET_TIMEOUT]);
    RF_TRY(read_number("max_attempts", of[RF_SET_ATTEMPTS], 1, 1000, &attempts, err));
    RF_TRY(read_number("max_outage", of[RF_SET_OUTAGE], 0, 1e9, &outage, err));
    RF_TRY(read_number("connections", of[RF_SET_CONNECTIONS], 1, 4096, &connections, err));
    RF_TRY(read_number("timeout", of[RF_SET_TIMEOUT], 0.01 / unit, 86400 / unit, &timeout, err));
    settings->attempts = (uint32_t)attempts;
    settings->connections = (uint32_t)connections;
    settings->outage_ns = (uint64_t)(outage * 1e9);
    settings->timeout_ns = (uint64_t)(timeout * unit * 1e9);
    settings->hedges = !of[RF_SET_HEDGE] || rf_is_true(of[RF_SET_HEDGE]);
    return RF_OK;
}

void rf_settings_free(rf_store_settings *settings)
{
    for (size_t s = 0; s < RF_MOST_SETTINGS; s++)
        rf_free(settings->of[s]);
}
