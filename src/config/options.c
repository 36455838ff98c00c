#include "config/options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/checked.h"
#include "base/number.h"
#include "config/choices.h"

bool rf_parse_flag(const char *text, bool *out)
{
    static const char *const pairs[][2] = {
        {"false", "true"}, {"no", "yes"}, {"off", "on"}, {"0", "1"}};
    for (size_t i = 0; i < RF_COUNT_OF(pairs); i++) {
        bool is_on = strcasecmp(text, pairs[i][1]) == 0;
        if (is_on || strcasecmp(text, pairs[i][0]) == 0) {
            *out = is_on;
            return true;
        }
    }
    return false;
}

bool rf_is_true(const char *text)
{
    bool is_on;
    return text && rf_parse_flag(text, &is_on) && is_on;
}

const char *rf_getenv(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

rf_status rf_option_flag(rf_option_input *in, void *field)
{
    return rf_parse_flag(in->text, field) ? RF_OK : rf_option_expect(in, "true or false");
}

rf_status rf_option_number(rf_option_input *in, void *field)
{
    double *number = field, least = in->spec->least, most = in->spec->most;
    if (!rf_parse_number(in->text, number) || *number < least || *number > most)
        return rf_option_expect(in, "a number from %g to %g", least, most);
    return RF_OK;
}

rf_status rf_option_count(rf_option_input *in, void *field)
{
    uint64_t *count = field, least = (uint64_t)in->spec->least;
    uint64_t most = in->spec->most < 0x1p64 ? (uint64_t)in->spec->most : UINT64_MAX;
    char *end = NULL;
    errno = 0;
    if (*in->text >= '0' && *in->text <= '9')
        *count = strtoull(in->text, &end, 10);
    if (!end || *end || errno || *count < least || *count > most)
        return rf_option_expect(in, "a whole number from %" PRIu64 " to %" PRIu64, least, most);
    return RF_OK;
}

rf_status rf_option_size(rf_option_input *in, void *field)
{
    if (rf_parse_bytes(in->text, field, NULL) != RF_OK)
        return rf_option_expect(in, "a size, such as 512MiB or 2GB");
    return RF_OK;
}

rf_status rf_option_word(rf_option_input *in, void *field)
{
    const char *const *words = in->spec->words;
    size_t place;
    if (rf_choose_word(words, in->text, "", &place, NULL) == RF_OK) {
        *(unsigned *)field = (unsigned)place;
        return RF_OK;
    }
    rf_text_add(&in->expected, "%s", words[0]);
    for (size_t i = 1; words[i]; i++)
        rf_text_add(&in->expected, "%s%s", words[i + 1] ? ", " : " or ", words[i]);
    return RF_ERR_ARGUMENT;
}

rf_status rf_option_text(rf_option_input *in, void *field)
{
    *(const char **)field = in->text;
    return json_is_string(in->value) ? RF_OK : rf_option_expect(in, "a single value");
}

rf_status rf_option_names(rf_option_input *in, void *field)
{
    bool is_list = json_is_array(in->value);
    size_t count = is_list ? json_array_size(in->value) : 1;
    const char **names = rf_arena_take_aligned(in->arena, (count + 1) * sizeof *names);
    if (!names)
        return RF_ERR_NOMEM;
    for (size_t i = 0; i < count; i++)
        if (!(names[i] = json_string_value(is_list ? json_array_get(in->value, i) : in->value)))
            return rf_option_expect(in, "a name or a list of names");
    names[count] = NULL;
    *(const char ***)field = names;
    return RF_OK;
}

rf_status rf_option_tree(rf_option_input *in, void *field)
{
    *(json_t **)field = in->value;
    return RF_OK;
}

static rf_status read_value(const rf_option_spec *spec, json_t *value, void *out, rf_arena *arena,
                            rf_error *err)
{
    const char *text = json_string_value(value);
    rf_option_input in = {.spec = spec, .value = value, .text = text ? text : "", .arena = arena};
    rf_status status = spec->read(&in, (char *)out + spec->offset);
    if (status == RF_ERR_NOMEM)
        return rf_no_memory(err);
    if (status == RF_OK)
        return RF_OK;
    rf_error_set(err, status, "'%s' must be %s", spec->name, in.expected.chars);
    if (text)
        rf_error_append(err, ", not '%s'", text);
    return status;
}

json_t *rf_option_value(const json_t *mapping, const char *name)
{
    json_t *members = (json_t *)mapping, *found = NULL; /* the last, so that an override wins */
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at))
        if (strcasecmp(json_object_iter_key(at), name) == 0)
            found = json_object_iter_value(at);
    return json_is_null(found) ? NULL : found;
}

static rf_status check_known(const rf_option_spec *table, const char *name, const char *noun,
                             rf_error *err)
{
    for (const rf_option_spec *spec = table; spec->name; spec++)
        if (strcasecmp(spec->name, name) == 0)
            return RF_OK;
    rf_choices choices = {.given = name};
    for (const rf_option_spec *spec = table; spec->name; spec++)
        rf_choices_add(&choices, spec->name);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, noun, err);
}

rf_status rf_options_read(const rf_option_spec *table, json_t *mapping, const char *noun, void *out,
                          rf_arena *arena, rf_error *err)
{
    if (mapping && !json_is_null(mapping) && !json_is_object(mapping))
        return rf_fail(err, RF_ERR_ARGUMENT, "it must be a mapping of %ss", noun);
    for (void *at = json_object_iter(mapping); at; at = json_object_iter_next(mapping, at))
        RF_TRY(check_known(table, json_object_iter_key(at), noun, err));
    for (const rf_option_spec *spec = table; spec->name; spec++) {
        json_t *value = rf_option_value(mapping, spec->name);
        if (value)
            RF_TRY(read_value(spec, value, out, arena, err));
        else if (spec->is_required)
            return rf_fail(err, RF_ERR_ARGUMENT, "it needs '%s'", spec->name);
    }
    return RF_OK;
}

rf_status rf_option_read_text(const rf_option_spec *spec, const char *text, void *out,
                              rf_error *err)
{
    if (!text)
        return RF_OK;
    json_t *value = json_string_nocheck(text);
    if (!value)
        return rf_no_memory(err);
    rf_status status = read_value(spec, value, out, NULL, err);
    json_decref(value);
    return status;
}
