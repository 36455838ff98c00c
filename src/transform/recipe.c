#include "transform/recipe.h"

#include <strings.h>

#include "base/assert.h"
#include "base/hash.h"
#include "config/choices.h"

#define MOST_STEPS 1024
#define MOST_NESTING 4

static const rf_option presets[] = {
    {"light", "[random_horizontal_flip, brightness: {amount: .1, p: .3},"
              " contrast: {amount: .1, p: .3}]"},
    {"medium", "[random_horizontal_flip, random_vertical_flip: {p: .1},"
               " brightness: {amount: .2, p: .5}, contrast: {amount: .2, p: .5},"
               " saturation: {amount: .2, p: .3}, gaussian_noise: {sigma: .01, p: .2}]"},
    {"heavy", "[random_horizontal_flip, random_vertical_flip: {p: .2},"
              " brightness: {amount: .3, p: .7}, contrast: {amount: .3, p: .7},"
              " saturation: {amount: .3, p: .5}, hue: {amount: .1, p: .3},"
              " gaussian_noise: {sigma: .02, p: .3}, random_erasing]"},
};

struct rf_recipe_parser {
    rf_recipe *recipe;
    uint64_t stream;
    int depth; /* of steps within steps */
    rf_error *err;
};

static rf_status add_list(rf_recipe_parser *p, json_t *list);
static rf_status add_step(rf_recipe_parser *p, const char *name, json_t *options);

static rf_status add_item(rf_recipe_parser *p, json_t *item)
{
    if (json_is_string(item))
        return add_step(p, json_string_value(item), NULL);
    if (json_object_size(item) != 1)
        return rf_fail(p->err, RF_ERR_ARGUMENT, "a transform is a name, or one with its options");
    void *pair = json_object_iter(item);
    return add_step(p, json_object_iter_key(pair), json_object_iter_value(pair));
}

static rf_status add_list(rf_recipe_parser *p, json_t *list)
{
    if (!json_is_array(list))
        return add_item(p, list);
    for (size_t i = 0; i < json_array_size(list); i++)
        RF_TRY(add_item(p, json_array_get(list, i)));
    return RF_OK;
}

rf_status rf_recipe_add_inner(rf_recipe_parser *p, json_t *list, rf_inner_steps *out)
{
    size_t first = p->recipe->steps.count;
    if (++p->depth > MOST_NESTING)
        return rf_fail(p->err, RF_ERR_ARGUMENT, "choices are nested over %d deep", MOST_NESTING);
    RF_TRY(add_list(p, list));
    p->depth--;
    rf_step *const *steps = p->recipe->steps.items;
    for (size_t i = first; i < p->recipe->steps.count; i += 1 + steps[i]->inner) {
        if (out->count == RF_MOST_INNER_STEPS)
            return rf_fail(p->err, RF_ERR_ARGUMENT, "a choice takes at most %d transforms",
                           RF_MOST_INNER_STEPS);
        out->items[out->count++] = steps[i];
    }
    return RF_OK;
}

static rf_status refuse_name(const char *name, rf_error *err)
{
    rf_choices choices = {.given = name};
    for (size_t i = 0; rf_transform_at(i); i++)
        rf_choices_add(&choices, rf_transform_at(i)->name);
    rf_choices_add(&choices, "channels_last");
    rf_choices_add(&choices, "same_draws");
    for (size_t i = 0; i < RF_COUNT_OF(presets); i++)
        rf_choices_add(&choices, presets[i].name);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "transform", err);
}

static rf_status check_bare(const char *name, const json_t *options, rf_error *err)
{
    if (!options || json_is_null(options) ||
        (json_is_object(options) && !json_object_size(options)))
        return RF_OK;
    return rf_fail(err, RF_ERR_ARGUMENT, "%s has no options", name);
}

/* What a list may name beside transforms. */
static rf_status add_special(rf_recipe_parser *p, const char *name, const json_t *options)
{
    if (strcasecmp(name, "channels_last") == 0) {
        p->recipe->is_channels_last = p->recipe->is_for_images = true;
        return check_bare(name, options, p->err);
    }
    if (strcasecmp(name, "same_draws") == 0) {
        const char *key = rf_json_text(options, "key");
        p->stream = rf_hash_text(0, key);
        return *key ? RF_OK : rf_fail(p->err, RF_ERR_ARGUMENT, "%s needs a key", name);
    }
    for (size_t i = 0; i < RF_COUNT_OF(presets); i++) {
        if (strcasecmp(name, presets[i].name) != 0)
            continue;
        json_t *list;
        RF_TRY(check_bare(name, options, p->err));
        RF_TRY(rf_yaml_parse(presets[i].value, strlen(presets[i].value), &list, p->err));
        rf_status status = add_list(p, list);
        json_decref(list);
        return status;
    }
    return refuse_name(name, p->err);
}

/* By the options' texts, so that none can be forgotten. One that only repeats its default is left
 * out, since Python gives all and a file gives few. */
static rf_digest identity_of(const rf_transform *transform, const rf_option_spec *specs,
                             const json_t *options, rf_step *trial, rf_arena *arena)
{
    rf_digest identity = {0};
    rf_digest_text(&identity, transform->name);
    for (const rf_option_spec *spec = specs; spec->name; spec++) {
        json_t *value = rf_option_value(options, spec->name);
        const char *text = json_string_value(value);
        rf_option_input input = {
            .spec = spec, .value = value, .text = text ? text : "", .arena = arena};
        memcpy(trial, transform->defaults, transform->step_bytes);
        if (!value || (spec->read(&input, (char *)trial + spec->offset) == RF_OK &&
                       memcmp(trial, transform->defaults, transform->step_bytes) == 0))
            continue;
        rf_digest_text(&identity, spec->name);
        rf_digest_text(&identity, text);
        rf_digest_number(&identity, json_array_size(value));
        for (size_t i = 0; i < json_array_size(value); i++)
            rf_digest_text(&identity, json_string_value(json_array_get(value, i)));
    }
    return identity;
}

static rf_status make_step(rf_recipe *recipe, const rf_transform *transform, json_t *options,
                           rf_step **out, rf_error *err)
{
    static const rf_option_spec none[] = {{0}};
    const rf_option_spec *specs = transform->options ? transform->options : none;
    rf_step *step = *out = rf_arena_take_aligned(&recipe->memory, transform->step_bytes);
    if (!step)
        return rf_no_memory(err);
    rf_digest identity = identity_of(transform, specs, options, step, &recipe->memory);
    memcpy(step, transform->defaults, transform->step_bytes);
    step->transform = transform;
    step->identity = identity;
    rf_status status = rf_options_read(specs, options, "option", step, &recipe->memory, err);
    if (status != RF_OK)
        rf_error_prefix(err, "%s", transform->name);
    return status;
}

static rf_status add_step(rf_recipe_parser *p, const char *name, json_t *options)
{
    rf_recipe *recipe = p->recipe;
    const rf_transform *transform = rf_transform_named(name);
    if (!transform)
        return add_special(p, name, options);
    size_t at = recipe->steps.count;
    if (at == MOST_STEPS)
        return rf_fail(p->err, RF_ERR_ARGUMENT, "there are over %d transforms", MOST_STEPS);
    rf_step *step;
    RF_TRY(make_step(recipe, transform, options, &step, p->err));
    /* By name and not by place, so that keys with the same draws may differ in other steps. */
    step->salt = rf_hash_text(0, transform->name);
    for (size_t earlier = 0; earlier < at; earlier++)
        step->salt += recipe->steps.items[earlier]->transform == transform;
    RF_ASSERT(transform->crop || transform->add || transform->padded_width);
    recipe->is_for_images |= !transform->apply && !transform->padded_width;
    if (!RF_VEC_APPEND(recipe->steps, &step, 1))
        return rf_no_memory(p->err);
    if (transform->add_inner)
        RF_TRY(transform->add_inner(step, p, p->err));
    step->inner = recipe->steps.count - at - 1;
    return RF_OK;
}

rf_status rf_recipe_insert(rf_recipe *recipe, size_t at, const char *name, json_t *options,
                           rf_error *err)
{
    rf_step *step = NULL;
    rf_status status = options ? make_step(recipe, rf_transform_named(name), options, &step, err)
                               : rf_no_memory(err);
    json_decref(options);
    RF_TRY(status);
    if (!RF_VEC_APPEND(recipe->steps, NULL, 1))
        return rf_no_memory(err);
    rf_step **place = &recipe->steps.items[at];
    memmove(place + 1, place, (recipe->steps.count - 1 - at) * sizeof *place);
    *place = step;
    return RF_OK;
}

rf_status rf_recipe_parse(json_t *list, const char *key, rf_recipe *out, rf_error *err)
{
    *out = (rf_recipe){.list = json_incref(list)};
    rf_recipe_parser p = {.recipe = out, .stream = rf_hash_text(0, key), .err = err};
    RF_TRY(add_list(&p, list));
    for (size_t i = 0; i < out->steps.count; i++)
        out->steps.items[i]->salt = rf_hash_add(p.stream, out->steps.items[i]->salt);
    return RF_OK;
}

void rf_recipe_free(rf_recipe *recipe)
{
    json_decref(recipe->list);
    rf_free(recipe->steps.items);
    rf_arena_free(&recipe->memory);
}

static bool extend(json_t *list, json_t *more)
{
    return (json_is_array(more) ? json_array_extend : json_array_append)(list, more) == 0;
}

json_t *rf_recipe_join(json_t *first, json_t *second)
{
    json_t *list = json_array();
    if (list && extend(list, first) && extend(list, second))
        return list;
    json_decref(list);
    return NULL;
}
