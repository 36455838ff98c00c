/* JSON and YAML from files, as Jansson's trees. */
#ifndef RF_CONFIG_JSON_H
#define RF_CONFIG_JSON_H

#include <jansson.h>

#include "base/error.h"

/* As Python writes it: NaN and the infinities become null. */
rf_status rf_json_parse(const void *text, size_t size, json_t **out, rf_error *err);

/* Scalars stay strings, so a quoted number is as good as a bare one. An empty document is a null.
 */
rf_status rf_yaml_parse(const char *text, size_t size, json_t **out, rf_error *err);

/* "" unless it is a string. */
static inline const char *rf_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* It may be quoted. */
double rf_json_number(const json_t *value, double otherwise);

/* UINT64_MAX unless it is a whole number from 0 to 2^53. */
static inline uint64_t rf_json_count(const json_t *value)
{
    double number = rf_json_number(value, -1);
    return number >= 0 && number <= 0x1p53 && number == (double)(uint64_t)number ? (uint64_t)number
                                                                                 : UINT64_MAX;
}

#endif
