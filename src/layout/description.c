#include "layout/description.h"

#include "os/files.h"
#include "os/path.h"
#include <ctype.h>

bool rf_is_description(const char *option)
{
    return option && (strpbrk(option, "{:") || rf_path_has_suffix(option, ".yaml") ||
                      rf_path_has_suffix(option, ".yml") || rf_path_has_suffix(option, ".json"));
}

rf_pixel_range rf_description_range(const json_t *value)
{
    double top = rf_json_number(value, 0);
    if (json_is_null(value))
        return RF_RANGE_NONE;
    if (top == 255)
        return RF_RANGE_LEVELS;
    return top == 1 ? RF_RANGE_UNIT : RF_RANGE_UNSETTLED;
}

static rf_status read_names(rf_option_input *in, void *field)
{
    RF_TRY(rf_option_names(in, field));
    return **(const char ***)field ? RF_OK : rf_option_expect(in, "at least one name");
}

static rf_status read_columns(rf_option_input *in, void *field)
{
    json_t *value = *(json_t **)field = in->value;
    if (!json_object_size(value))
        return read_names(in, &(const char **){NULL});
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!json_is_string(json_object_iter_value(at)))
            return rf_option_expect(in, "names, or a mapping of names");
    return RF_OK;
}

static rf_status read_ranges(rf_option_input *in, void *field)
{
    json_t *value = *(json_t **)field = in->value;
    bool ok = json_is_object(value);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        ok &= rf_description_range(json_object_iter_value(at)) != RF_RANGE_UNSETTLED;
    return ok ? RF_OK : rf_option_expect(in, "a mapping of columns to 255, 1 or null");
}

static rf_status read_missing_rule(rf_option_input *in, void *field)
{
    unsigned word;
    RF_TRY(rf_option_word(in, &word));
    *(rf_missing_rule *)field = word == 0 ? RF_MISSING_IS_FILL : RF_MISSING_IS_ERROR;
    return RF_OK;
}

static rf_status read_switch(rf_option_input *in, void *field)
{
    bool is_on;
    RF_TRY(rf_option_flag(in, &is_on));
    *(rf_switch *)field = is_on ? RF_ON : RF_OFF;
    return RF_OK;
}

static rf_status read_steps(rf_option_input *in, void *field)
{
    bool is_on;
    RF_TRY(rf_option_text(in, field));
    if (rf_parse_flag(in->text, &is_on))
        *(const char **)field = is_on ? NULL : "";
    return RF_OK;
}

static rf_status read_shapes(rf_option_input *in, void *field)
{
    json_t *value = *(json_t **)field = in->value;
    bool ok = json_is_object(value);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const json_t *shape = json_object_iter_value(at);
        ok &= json_is_array(shape) && json_array_size(shape) < RF_MAX_RANK;
        for (size_t d = 0; d < json_array_size(shape); d++)
            ok &= rf_json_count(json_array_get(shape, d)) != UINT64_MAX;
    }
    return ok ? RF_OK : rf_option_expect(in, "a mapping of columns to lists of up to 7 lengths");
}

#define KEY(field, ...)                                                                            \
    {                                                                                              \
        RF_OPTION(rf_description, field), .read = __VA_ARGS__                                      \
    }
static const rf_option_spec keys[] = {
    KEY(name, rf_option_text),
    KEY(lengths, rf_option_text),
    KEY(starts, rf_option_text),
    KEY(ends, rf_option_text),
    KEY(ids, rf_option_text),
    KEY(steps, read_steps),
    KEY(flags, read_names),
    KEY(first_flags, read_names),
    KEY(groups, rf_option_text),
    KEY(files, rf_option_text),
    KEY(columns, read_columns),
    KEY(videos, read_switch),
    KEY(check_episodes, read_switch),
    KEY(images, rf_option_names),
    KEY(shapes, read_shapes),
    KEY(grey_as_rgb, rf_option_flag),
    KEY(bgr, read_names),
    KEY(range, read_ranges),
    KEY(fps, rf_option_number, .least = 1e-9, .most = 1e9),
    KEY(depth_unit, rf_option_word,
        .words =
            (const char *const[]){
                [RF_MILLIMETRES] = "mm", [RF_METRES] = "m", [RF_AS_STORED] = "stored", NULL}),
    KEY(missing_chunks, read_missing_rule, .words = (const char *const[]){"fill", "error", NULL}),
    KEY(align, rf_option_text),
    KEY(joints, read_names),
    KEY(max_age, rf_option_number, .least = 1e-9, .most = 1e9),
    KEY(clock, rf_option_word,
        .words = (const char *const[]){[RF_LOG_TIME] = "log", [RF_PUBLISH_TIME] = "publish", NULL}),
    {0},
};

static rf_status read_keys(rf_description *l, rf_error *err)
{
    if (!json_is_object(l->tree))
        return rf_fail(err, RF_ERR_ARGUMENT, "it must be a mapping");
    RF_TRY(rf_options_read(keys, l->tree, "key", l, &l->lists, err));
    if (!!l->name + !!l->lengths + !!l->ends + !!l->ids + (l->flags || l->first_flags) +
                !!l->groups >
            1 ||
        (l->starts && !l->lengths))
        return rf_fail(
            err, RF_ERR_ARGUMENT,
            "give at most one of name, lengths (with starts or not), ends, ids, flags (with "
            "first_flags or not) and groups");
    if (l->files && !rf_path_stays_inside(l->files, strlen(l->files)))
        return rf_fail(err, RF_ERR_ARGUMENT, "'files' must stay inside the folder");
    return RF_OK;
}

rf_status rf_description_parse(const char *text, size_t size, rf_description *out, rf_error *err)
{
    rf_status status = rf_yaml_parse(text, size, &out->tree, err);
    if (status == RF_OK)
        status = read_keys(out, err);
    if (status != RF_OK)
        rf_error_prefix(err, "the layout");
    return status;
}

rf_status rf_description_from_option(const char *option, rf_description *out, rf_error *err)
{
    if (strchr(option, '{') || strstr(option, ": "))
        return rf_description_parse(option, strlen(option), out, err);
    char *text = NULL;
    rf_status status = rf_read_small_file(option, &text, err);
    if (status == RF_OK)
        status = rf_description_parse(text, strlen(text), out, err);
    rf_free(text);
    return status;
}

bool rf_description_is_bgr(const rf_description *layout, const char *column, bool by_default)
{
    if (!layout->bgr)
        return by_default;
    for (const char *const *name = layout->bgr; *name; name++) /* a camera may be named "1" */
        if (strcmp(*name, column) == 0 || (!isdigit((unsigned char)**name) && rf_is_true(*name)))
            return true;
    return false;
}
