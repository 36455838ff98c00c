#include "dataset/layout.h"

#include <strings.h>

#include "base/choices.h"
#include "base/number.h"
#include "io/path.h"

bool rf_layout_is_described(const char *option)
{
    return option && (strpbrk(option, "{:") || rf_path_has_suffix(option, ".yaml") ||
                      rf_path_has_suffix(option, ".yml") || rf_path_has_suffix(option, ".json"));
}

static bool are_names(json_t *value, bool may_be_mapping)
{
    bool ok = json_is_string(value) || json_array_size(value) ||
              (may_be_mapping && json_object_size(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        ok &= json_is_string(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        ok &= json_is_string(json_object_iter_value(at));
    return ok;
}

rf_pixel_range rf_layout_range(const json_t *value)
{
    double top = rf_json_number(value, 0);
    if (json_is_null(value))
        return RF_RANGE_NONE;
    if (top == 255)
        return RF_RANGE_LEVELS;
    return top == 1 ? RF_RANGE_UNIT : RF_RANGE_UNSETTLED;
}

static rf_status read_ranges(rf_layout *l, json_t *value, rf_error *err)
{
    bool ok = json_is_object(l->ranges = value);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        ok &= rf_layout_range(json_object_iter_value(at)) != RF_RANGE_UNSETTLED;
    return ok ? RF_OK : rf_fail(err, RF_ERR_ARGUMENT, "'range' must map columns to 255, 1 or null");
}

static rf_status read_key(rf_layout *l, const char *key, json_t *value, rf_error *err)
{
    const struct {
        const char *key, **name;
        json_t **names;
    } keys[] = {{"lengths", &l->lengths},
                {"starts", &l->starts},
                {"ends", &l->ends},
                {"ids", &l->ids},
                {"flags", NULL, &l->flags},
                {"groups", &l->groups},
                {"files", &l->files},
                {"columns", NULL, &l->columns},
                {"bgr", NULL, &l->bgr},
                {"range"},
                {"fps"},
                {"depth_unit"},
                {"missing_chunks"}};
    const char *text = json_string_value(value);
    size_t i = 0;
    while (i < RF_COUNT_OF(keys) && strcasecmp(keys[i].key, key) != 0)
        i++;
    if (i == RF_COUNT_OF(keys)) {
        rf_choices choices = {key};
        for (i = 0; i < RF_COUNT_OF(keys); i++)
            rf_choices_add(&choices, keys[i].key);
        return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "key", err);
    }
    if (strcasecmp(key, "range") == 0)
        return read_ranges(l, value, err);
    bool ok = text;
    if (keys[i].names) {
        ok = are_names(*keys[i].names = value, keys[i].names == &l->columns);
    } else if (keys[i].name) {
        *keys[i].name = text;
    } else if (ok && strcasecmp(key, "fps") == 0) {
        ok = rf_parse_number(text, &l->fps) && l->fps > 0 && l->fps < 1e9;
    } else if (ok && strcasecmp(key, "missing_chunks") == 0) {
        l->missing_chunks =
            strcasecmp(text, "fill") == 0 ? RF_MISSING_IS_FILL : RF_MISSING_IS_ERROR;
        ok = l->missing_chunks == RF_MISSING_IS_FILL || strcasecmp(text, "error") == 0;
    } else if (ok) {
        l->depth_in_metres = strcasecmp(text, "m") == 0;
        ok = l->depth_in_metres || strcasecmp(text, "mm") == 0;
    }
    return ok ? RF_OK : rf_fail(err, RF_ERR_ARGUMENT, "'%s' cannot have that value", key);
}

static rf_status read_keys(rf_layout *l, rf_error *err)
{
    if (!json_is_object(l->tree))
        return rf_fail(err, RF_ERR_ARGUMENT, "it must be a mapping");
    for (void *at = json_object_iter(l->tree); at; at = json_object_iter_next(l->tree, at))
        RF_TRY(read_key(l, json_object_iter_key(at), json_object_iter_value(at), err));
    if (!!l->lengths + !!l->ends + !!l->ids + !!l->flags + !!l->groups > 1 ||
        (l->starts && !l->lengths))
        return rf_fail(
            err, RF_ERR_ARGUMENT,
            "give at most one of lengths (with starts or not), ends, ids, flags and groups");
    if (l->files && !rf_path_stays_inside(l->files, strlen(l->files)))
        return rf_fail(err, RF_ERR_ARGUMENT, "'files' must stay inside the folder");
    return RF_OK;
}

rf_status rf_layout_parse(const char *text, size_t size, rf_layout *out, rf_error *err)
{
    rf_status status = rf_yaml_parse(text, size, &out->tree, err);
    if (status == RF_OK)
        status = read_keys(out, err);
    if (status != RF_OK)
        rf_error_prefix(err, "the layout");
    return status;
}

rf_status rf_layout_from_option(const char *option, rf_layout *out, rf_error *err)
{
    if (strchr(option, '{') || strstr(option, ": "))
        return rf_layout_parse(option, strlen(option), out, err);
    char *text = NULL;
    rf_status status = rf_read_small_file(option, &text, err);
    if (status == RF_OK)
        status = rf_layout_parse(text, strlen(text), out, err);
    rf_free(text);
    return status;
}

bool rf_layout_is_bgr(const rf_layout *layout, const char *column, bool by_default)
{
    const char *name;
    for (size_t i = 0; (name = rf_layout_name(layout->bgr, i)); i++)
        if (strcasecmp(name, "true") == 0 || strcmp(name, column) == 0)
            return true;
    return by_default && !layout->bgr;
}
