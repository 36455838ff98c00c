#include "transform/steps/random_choice.h"

typedef struct color_jitter_step {
    rf_step step;
    json_t *amounts[4]; /* for the transforms that its first options are named after */
    rf_inner_steps steps;
} color_jitter_step;

static const rf_option_spec options[] = {
    {.name = "brightness",
     .offset = offsetof(color_jitter_step, amounts[0]),
     .read = rf_option_tree},
    {.name = "contrast", .offset = offsetof(color_jitter_step, amounts[1]), .read = rf_option_tree},
    {.name = "saturation",
     .offset = offsetof(color_jitter_step, amounts[2]),
     .read = rf_option_tree},
    {.name = "hue", .offset = offsetof(color_jitter_step, amounts[3]), .read = rf_option_tree},
    RF_CHANCE_OPTION,
    {0},
};

static rf_status add_inner(rf_step *step, rf_recipe_parser *parser, rf_error *err)
{
    color_jitter_step *own = (color_jitter_step *)step;
    for (size_t i = 0; i < RF_COUNT_OF(own->amounts); i++) {
        if (!own->amounts[i])
            continue;
        json_t *item = json_pack("{s{sO}}", options[i].name, "amount", own->amounts[i]);
        rf_status status =
            item ? rf_recipe_add_inner(parser, item, &own->steps) : rf_no_memory(err);
        json_decref(item);
        RF_TRY(status);
    }
    return RF_OK;
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    const color_jitter_step *own = (const color_jitter_step *)step;
    rf_run_chosen(run, rng, &own->steps, (rf_figures){0}, RF_COUNT_OF(own->amounts), true);
}

const rf_transform rf_color_jitter_transform = {
    .name = "color_jitter",
    .options = options,
    RF_STEP_DEFAULTS(color_jitter_step, .step.p = 1),
    .is_random = true,
    .rounds_levels = true,
    .add_inner = add_inner,
    .add = add,
};
