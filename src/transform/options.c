#include "transform/options.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/choices.h"
#include "base/number.h"

/* Far above any real one, and its square still fits a float. */
#define LARGEST 1e15

typedef struct option {
    const char *name, *text; /* the second is NULL for a list */
    rf_figures numbers;      /* none unless all are finite numbers */
} option;

static bool is(const option *o, const char *name)
{
    return strcmp(o->name, name) == 0;
}

static bool lie_within(rf_figures values, double least, double most)
{
    for (size_t i = 0; i < values.count; i++)
        if (values.items[i] < least || values.items[i] > most)
            return false;
    return values.count;
}

static bool set_number(const option *o, double least, double most, double *out)
{
    *out = o->numbers.count ? *o->numbers.items : 0;
    return o->numbers.count == 1 && lie_within(o->numbers, least, most);
}

static bool set_counts(const option *o, size_t most, double least, uint32_t *out)
{
    bool ok = o->numbers.count <= most && lie_within(o->numbers, least, RF_MOST_SIDE);
    for (size_t i = 0; ok && i < o->numbers.count; i++)
        ok = (out[i] = (uint32_t)o->numbers.items[i]) == o->numbers.items[i];
    return ok;
}

static bool set_pair(const option *o, double least, double most, double out[2])
{
    if (o->numbers.count != 2 || !lie_within(o->numbers, least, most))
        return false;
    memcpy(out, o->numbers.items, 2 * sizeof *out);
    return true;
}

static bool set_range(const option *o, double least, double most, double out[2])
{
    return set_pair(o, least, most, out) && out[0] <= out[1];
}

/* A range, or how far it reaches each way from the middle. */
static bool set_spread(const option *o, double middle, double least, double most, double out[2])
{
    double reach;
    if (!set_number(o, 0, most - middle, &reach))
        return set_range(o, least, most, out);
    out[0] = fmax(middle - reach, least);
    out[1] = middle + reach;
    return true;
}

static bool set_flag(const option *o, bool *out)
{
    *out = o->text && strcasecmp(o->text, "true") == 0;
    return *out || (o->text && strcasecmp(o->text, "false") == 0);
}

static bool set_word(const option *o, rf_step *step)
{
    static const char *const interpolations[] = {"bilinear", "nearest", "nearest_exact"};
    for (step->dtype = RF_BOOL; is(o, "dtype") && step->dtype <= RF_BFLOAT16; step->dtype++)
        if (o->text && strcasecmp(o->text, rf_dtype_name(step->dtype)) == 0)
            return rf_dtype_size(step->dtype);
    for (unsigned i = 0; is(o, "interpolation") && i < RF_COUNT_OF(interpolations); i++)
        if (o->text && strcasecmp(o->text, interpolations[step->interpolation = i]) == 0)
            return true;
    return false;
}

static bool set_option(rf_step *s, const option *o)
{
    const struct {
        const char *name;
        bool *flag;
    } flags[] = {{"pad", &s->pads},          {"approximate", &s->is_approximate},
                 {"edge", &s->repeats_edge}, {"shuffle", &s->shuffles},
                 {"clip", &s->clips},        {"inverse", &s->is_inverse}};
    for (size_t i = 0; i < RF_COUNT_OF(flags); i++)
        if (is(o, flags[i].name))
            return set_flag(o, flags[i].flag);
    if (is(o, "scale"))
        return s->kind == RF_STEP_CAST ? set_flag(o, &s->scales)
                                       : set_range(o, 1e-4, 1e4, s->scale);
    if (is(o, "amount"))
        return s->kind == RF_STEP_HUE ? set_spread(o, 0, -0.5, 0.5, s->amount)
                                      : set_spread(o, 1, 0, LARGEST, s->amount);
    if (is(o, "degrees"))
        return set_spread(o, 0, -360, 360, s->amount);
    if (is(o, "shear"))
        return set_spread(o, 0, -89, 89, s->shear);
    if (is(o, "ratio"))
        return set_range(o, 1e-4, 1e4, s->ratio);
    if (is(o, "translate"))
        return set_pair(o, 0, 1, s->translate);
    if (is(o, "to"))
        return set_range(o, -LARGEST, LARGEST, s->to) && s->to[0] < s->to[1];
    if (is(o, "size"))
        return set_counts(o, 2, 1, s->size);
    if (is(o, "padding"))
        return set_counts(o, 1, 0, &s->padding);
    if (is(o, "k"))
        return set_counts(o, 1, 1, &s->k);
    if (is(o, "p"))
        return set_number(o, 0, 1, &s->p);
    if (is(o, "sigma"))
        return set_number(o, 0, LARGEST, &s->sigma);
    if (is(o, "value"))
        return set_number(o, -INFINITY, INFINITY, &s->value);
    if (is(o, "mean") || is(o, "min") || is(o, "weights"))
        return lie_within(s->first = o->numbers, is(o, "weights") ? 0 : -INFINITY, INFINITY);
    if (is(o, "std") || is(o, "max"))
        return lie_within(s->second = o->numbers, is(o, "std") ? 0 : -INFINITY, INFINITY);
    return s->kind == RF_STEP_CHOICE || set_word(o, s); /* the rest of a choice's are its steps */
}

static rf_status read_option(const char *name, const json_t *value, rf_arena *arena, option *out,
                             rf_error *err)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    double *items = rf_arena_take_aligned(arena, (count + 1) * sizeof *items);
    if (!items)
        return rf_no_memory(err);
    *out = (option){name, json_string_value(value), {items, count}};
    for (size_t i = 0; i < count; i++) {
        const char *text = out->text ? out->text : json_string_value(json_array_get(value, i));
        if (!text || !rf_parse_number(text, &items[i]))
            out->numbers.count = 0;
    }
    return RF_OK;
}

rf_status rf_step_set_options(rf_step *step, const char *known, json_t *options, rf_arena *arena,
                              rf_error *err)
{
    if (options && !json_is_null(options) && !json_is_object(options))
        return rf_fail(err, RF_ERR_ARGUMENT, "its options must be a mapping");
    for (void *at = json_object_iter(options); at; at = json_object_iter_next(options, at)) {
        rf_choices choices = {json_object_iter_key(at)};
        rf_choices_add_words(&choices, known);
        if (!*choices.given || strcmp(choices.given, choices.nearest) != 0)
            return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "option", err);
    }
    for (const char *word = known + 1; *word; word = strchr(word, ' ') + 1) {
        char name[16];
        size_t length = strcspn(word, " !");
        snprintf(name, sizeof name, "%.*s", (int)length, word);
        const json_t *value = json_object_get(options, name);
        option o;
        if (value && !json_is_null(value)) {
            RF_TRY(read_option(name, value, arena, &o, err));
            if (!set_option(step, &o))
                return rf_fail(err, RF_ERR_ARGUMENT, "'%s' cannot have that value", name);
        } else if (word[length] == '!') {
            return rf_fail(err, RF_ERR_ARGUMENT, "it needs '%s'", name);
        }
    }
    return RF_OK;
}
