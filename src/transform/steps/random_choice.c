#include <math.h>

#include "transform/steps/random_choice.h"

typedef struct choice_step {
    rf_step step;
    json_t *transforms;
    uint32_t k;
    rf_figures weights;
    bool shuffle;
    rf_inner_steps steps;
} choice_step;

static const rf_option_spec options[] = {
    {RF_OPTION(choice_step, transforms), .read = rf_option_tree, .is_required = true},
    {RF_OPTION(choice_step, k), .read = rf_option_whole, .least = 1, .most = RF_MOST_SIDE},
    {RF_OPTION(choice_step, weights), .read = rf_option_figures, .least = 0, .most = INFINITY},
    {RF_OPTION(choice_step, shuffle), .read = rf_option_flag},
    RF_CHANCE_OPTION,
    {0},
};

static rf_status add_inner(rf_step *step, rf_recipe_parser *parser, rf_error *err)
{
    choice_step *own = (choice_step *)step;
    RF_TRY(rf_recipe_add_inner(parser, own->transforms, &own->steps));
    if (own->weights.count && own->weights.count != own->steps.count)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a choice takes a weight for each transform, or for none");
    return RF_OK;
}

static double weight_of(rf_figures weights, size_t index)
{
    return weights.count ? weights.items[index] : 1;
}

void rf_run_chosen(rf_image_run *run, rf_rng *rng, const rf_inner_steps *steps, rf_figures weights,
                   uint32_t k, bool shuffles)
{
    size_t order[RF_MOST_INNER_STEPS], count = 0, taken = 0;
    for (size_t i = 0; i < steps->count; i++)
        if (weight_of(weights, i) > 0)
            order[count++] = i;
    for (; taken < rf_min(k, count); taken++) {
        double total = 0;
        for (size_t i = taken; i < count; i++)
            total += weight_of(weights, order[i]);
        size_t at = taken;
        for (double left = total * rf_draw_fraction(rng);
             at + 1 < count && left >= weight_of(weights, order[at]); at++)
            left -= weight_of(weights, order[at]);
        size_t chosen = order[at];
        order[at] = order[taken];
        for (at = taken; !shuffles && at && order[at - 1] > chosen; at--)
            order[at] = order[at - 1];
        order[at] = chosen;
    }
    for (size_t i = 0; i < taken; i++)
        rf_run_step(run, steps->items[order[i]]);
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    const choice_step *own = (const choice_step *)step;
    rf_run_chosen(run, rng, &own->steps, own->weights, own->k, own->shuffle);
}

const rf_transform rf_random_choice_transform = {
    .name = "random_choice",
    .options = options,
    RF_STEP_DEFAULTS(choice_step, .step.p = 1, .k = 1),
    .is_random = true,
    .rounds_levels = true,
    .add_inner = add_inner,
    .add = add,
};
