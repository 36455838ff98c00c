#include "transform/recipe.h"

#include <math.h>
#include <stddef.h>
#include <strings.h>

#include "base/choices.h"
#include "base/hash.h"
#include "transform/options.h"

#define MOST_STEPS 1024
#define MOST_NESTING 4

static const double zero = 0;

/* A "!" marks an option that has no default. */
static const struct {
    const char *options;
    rf_step defaults;
} kinds[] = {
    {" dtype! scale ", {"cast", RF_STEP_CAST}},
    {" mean! std! inverse ", {"z_score", RF_STEP_Z_SCORE}},
    {" min! max! to clip inverse ", {"min_max", RF_STEP_MIN_MAX, .to = {-1, 1}}},
    {" value ", {"replace_nan", RF_STEP_REPLACE_NAN}},
    {" mean! std! ", {"normalize", RF_STEP_NORMALIZE}},
    {" size! interpolation pad approximate ", {"resize", RF_STEP_RESIZE}},
    {" size! ", {"center_crop", RF_STEP_CENTER_CROP}},
    {" ", {"swap_red_blue", RF_STEP_SWAP}},
    {" size! padding edge p ", {"random_crop", RF_STEP_RANDOM_CROP, .p = 1}},
    {" size! scale ratio interpolation p ",
     {"random_resized_crop", RF_STEP_RESIZED_CROP, .p = 1, .scale = {0.08, 1},
      .ratio = {3.0 / 4, 4.0 / 3}}},
    {" padding! p ", {"random_shift", RF_STEP_SHIFT, .p = 1, .repeats_edge = true}},
    {" degrees translate scale shear interpolation p ",
     {"random_affine", RF_STEP_AFFINE, .p = 1, .interpolation = RF_NEAREST, .scale = {1, 1}}},
    {" p ", {"random_horizontal_flip", RF_STEP_HORIZONTAL_FLIP, .p = 0.5}},
    {" p ", {"random_vertical_flip", RF_STEP_VERTICAL_FLIP, .p = 0.5}},
    {" scale ratio value p ",
     {"random_erasing", RF_STEP_ERASE, .p = 0.5, .scale = {0.02, 0.33}, .ratio = {0.3, 3.3}}},
    {" transforms! k weights shuffle p ", {"random_choice", RF_STEP_CHOICE, .p = 1, .k = 1}},
    {" brightness contrast saturation hue p ",
     {"color_jitter", RF_STEP_CHOICE, .p = 1, .k = 4, .shuffles = true}},
    {" amount! p ", {"brightness", RF_STEP_BRIGHTNESS, .p = 1}},
    {" amount! p ", {"contrast", RF_STEP_CONTRAST, .p = 1}},
    {" amount! p ", {"saturation", RF_STEP_SATURATION, .p = 1}},
    {" amount! p ", {"hue", RF_STEP_HUE, .p = 1}},
    {" amount! p ", {"sharpness", RF_STEP_SHARPNESS, .p = 1}},
    {" mean sigma clip p ",
     {"gaussian_noise", RF_STEP_NOISE, .p = 1, .clips = true, .sigma = 0.1, .first = {&zero, 1}}},
};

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

typedef struct parser {
    rf_recipe *recipe;
    uint64_t stream;
    int depth; /* of choices */
    rf_error *err;
} parser;

static rf_status add_list(parser *p, json_t *list);
static rf_status add_step(parser *p, const char *name, json_t *options);

static rf_status add_item(parser *p, json_t *item)
{
    if (json_is_string(item))
        return add_step(p, json_string_value(item), NULL);
    if (json_object_size(item) != 1)
        return rf_fail(p->err, RF_ERR_ARGUMENT, "a transform is a name, or one with its options");
    void *pair = json_object_iter(item);
    return add_step(p, json_object_iter_key(pair), json_object_iter_value(pair));
}

static rf_status add_list(parser *p, json_t *list)
{
    if (!json_is_array(list))
        return add_item(p, list);
    for (size_t i = 0; i < json_array_size(list); i++)
        RF_TRY(add_item(p, json_array_get(list, i)));
    return RF_OK;
}

static rf_status add_jitter(parser *p, const json_t *options)
{
    static const char *const names[] = {"brightness", "contrast", "saturation", "hue"};
    rf_status status = RF_OK;
    for (size_t i = 0; status == RF_OK && i < RF_COUNT_OF(names); i++) {
        json_t *amount = json_object_get(options, names[i]);
        if (!amount || json_is_null(amount))
            continue;
        json_t *own = json_pack("{sO}", "amount", amount);
        status = own ? add_step(p, names[i], own) : rf_no_memory(p->err);
        json_decref(own);
    }
    return status;
}

static rf_status add_choices(parser *p, const json_t *options)
{
    size_t at = p->recipe->steps.count - 1, count = 0;
    json_t *list = json_object_get(options, "transforms");
    if (++p->depth > MOST_NESTING)
        return rf_fail(p->err, RF_ERR_ARGUMENT, "choices are nested over %d deep", MOST_NESTING);
    RF_TRY(list ? add_list(p, list) : add_jitter(p, options));
    p->depth--;
    rf_step *choice = &p->recipe->steps.items[at];
    choice->inner = p->recipe->steps.count - at - 1;
    for (rf_step *step = choice + 1; step <= choice + choice->inner; step += 1 + step->inner)
        step->weight = choice->first.count ? rf_figure_for(choice->first, count++) : (count++, 1);
    if (count > RF_MOST_CHOICES || (choice->first.count && choice->first.count != count))
        return rf_fail(p->err, RF_ERR_ARGUMENT,
                       "a choice takes at most %d transforms, with a weight for each or for none",
                       RF_MOST_CHOICES);
    return RF_OK;
}

/* Those that are no steps. RF_END for any other name. */
static rf_status add_special(parser *p, const char *name, const json_t *options)
{
    bool is_bare = !options || json_is_null(options) ||
                   (json_is_object(options) && !json_object_size(options));
    if (strcasecmp(name, "channels_last") == 0 && is_bare) {
        p->recipe->is_channels_last = p->recipe->is_for_images = true;
        return RF_OK;
    }
    if (strcmp(name, "same_draws") == 0 && *rf_json_text(options, "key")) {
        p->stream = rf_hash_text(0, rf_json_text(options, "key"));
        return RF_OK;
    }
    for (size_t i = 0; is_bare && i < RF_COUNT_OF(presets); i++) {
        if (strcasecmp(name, presets[i].name) != 0)
            continue;
        json_t *list;
        RF_TRY(rf_yaml_parse(presets[i].value, strlen(presets[i].value), &list, p->err));
        rf_status status = add_list(p, list);
        json_decref(list);
        return status;
    }
    return RF_END;
}

static rf_status refuse_name(const char *name, rf_error *err)
{
    rf_choices choices = {name};
    for (size_t i = 0; i < RF_COUNT_OF(kinds); i++)
        rf_choices_add(&choices, kinds[i].defaults.name);
    rf_choices_add_words(&choices, "channels_last same_draws");
    for (size_t i = 0; i < RF_COUNT_OF(presets); i++)
        rf_choices_add(&choices, presets[i].name);
    return strcmp(name, choices.nearest) == 0
               ? rf_fail(err, RF_ERR_ARGUMENT, "%s %s", name,
                         strcmp(name, "same_draws") == 0 ? "needs a key" : "has no options")
               : rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "transform", err);
}

static rf_status add_step(parser *p, const char *name, json_t *options)
{
    rf_recipe *recipe = p->recipe;
    size_t i = 0;
    while (i < RF_COUNT_OF(kinds) && strcasecmp(kinds[i].defaults.name, name) != 0)
        i++;
    if (i == RF_COUNT_OF(kinds)) {
        rf_status status = add_special(p, name, options);
        return status == RF_END ? refuse_name(name, p->err) : status;
    }
    rf_step step = kinds[i].defaults;
    if (recipe->steps.count == MOST_STEPS)
        return rf_fail(p->err, RF_ERR_ARGUMENT, "there are over %d transforms", MOST_STEPS);
    rf_status status =
        rf_step_set_options(&step, kinds[i].options, options, &recipe->values, p->err);
    if (status != RF_OK) {
        rf_error_prefix(p->err, "%s", name);
        return status;
    }
    /* By name and not by place, so that keys with the same draws may differ in other steps. */
    step.salt = rf_hash_text(0, step.name);
    for (size_t earlier = 0; earlier < recipe->steps.count; earlier++)
        step.salt += recipe->steps.items[earlier].name == step.name;
    recipe->is_for_images |= step.kind >= RF_STEP_NORMALIZE;
    if (!RF_VEC_APPEND(recipe->steps, &step, 1))
        return rf_no_memory(p->err);
    return step.kind == RF_STEP_CHOICE ? add_choices(p, options) : RF_OK;
}

rf_status rf_recipe_parse(json_t *list, const char *key, rf_recipe *out, rf_error *err)
{
    *out = (rf_recipe){json_incref(list)};
    parser p = {out, rf_hash_text(0, key), .err = err};
    RF_TRY(add_list(&p, list));
    for (size_t i = 0; i < out->steps.count; i++)
        out->steps.items[i].salt = rf_hash_add(p.stream, out->steps.items[i].salt);
    return RF_OK;
}

void rf_recipe_free(rf_recipe *recipe)
{
    json_decref(recipe->list);
    rf_free(recipe->steps.items);
    rf_arena_free(&recipe->values);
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
