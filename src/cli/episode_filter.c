#include "cli/episode_filter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "base/number.h"
#include "os/path.h"

typedef struct condition {
    rf_path name;
    bool if_below, if_equal, if_above;
    const char *value; /* NULL: it must not be zero, or empty */
} condition;

static bool parse(const char *text, condition *out, rf_error *err)
{
    size_t length = strcspn(text, "=!<>");
    const char *sign = text + length;
    bool has_equals = *sign && sign[1] == '=';
    *out = (condition){.name = rf_path_of("%.*s", (int)length, text),
                       .if_below = !*sign || *sign == '<' || *sign == '!',
                       .if_equal = *sign == '=' || (has_equals && *sign != '!'),
                       .if_above = !*sign || *sign == '>' || *sign == '!',
                       .value = *sign ? sign + 1 + has_equals : NULL};
    return (length && (*sign != '!' || has_equals)) ||
           cli_refuse(err, "a filter is NAME, or NAME then one of = != < <= > >= and a value");
}

static bool read_number(const condition *c, double *out, rf_error *err)
{
    char *end;
    *out = c->value && strcasecmp(c->value, "true") == 0;
    if (!c->value || *out != 0 || strcasecmp(c->value, "false") == 0)
        return true;
    *out = strtod(c->value, &end);
    return (end > c->value && !*end) ||
           cli_refuse(err, "'%s' holds numbers, and '%s' is none", c->name.chars, c->value);
}

static bool holds(const condition *c, double order)
{
    return order < 0 ? c->if_below : order > 0 ? c->if_above : !isnan(order) && c->if_equal;
}

static double compare_text(const rf_array *texts, uint64_t e, const char *value)
{
    size_t size = texts->offsets[e + 1] - texts->offsets[e], other = strlen(value);
    int order =
        size ? strncmp((const char *)texts->data + texts->offsets[e], value, rf_min(size, other))
             : 0;
    return order ? order : (double)size - (double)other;
}

static bool filter_by_values(const condition *c, const rf_array *values, bool *marks, rf_error *err)
{
    bool is_text = values->dtype == RF_STRING || values->dtype == RF_BYTES;
    double number = 0;
    if (values->ndim != 1 || !values->offsets == is_text)
        return cli_refuse(err, "'%s' is not one number or text for each episode", c->name.chars);
    if (!is_text && !read_number(c, &number, err))
        return false;
    number = values->dtype == RF_FLOAT32 ? (float)number : number;
    for (uint64_t e = 0; e < values->shape[0]; e++)
        marks[e] &= !(values->nulls && values->nulls[e]) &&
                    holds(c, is_text ? compare_text(values, e, c->value ? c->value : "")
                                     : rf_number_at(values->dtype, values->data, e) - number);
    return true;
}

bool cli_filter_episodes(rf_dataset *dataset, const char *text, bool *marks, rf_error *err)
{
    const rf_dataset_info *info = rf_dataset_describe(dataset);
    condition c;
    rf_batch *values;
    if (!parse(text, &c, err))
        return false;
    if (strcmp(c.name.chars, "length") == 0)
        return filter_by_values(&c,
                                &(rf_array){.dtype = RF_UINT64,
                                            .ndim = 1,
                                            .shape = &info->episodes,
                                            .data = (void *)info->lengths},
                                marks, err);
    if (rf_dataset_episode_values(dataset, c.name.chars, &values, err) != RF_OK)
        return false;
    bool ok = filter_by_values(&c, rf_batch_at(values, 0), marks, err);
    rf_batch_release(values);
    return ok;
}
