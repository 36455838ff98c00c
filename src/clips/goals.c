/* Goals, by stable-worldmodel's rules. */
#include <math.h>

#include "base/search.h"
#include "clips/clips.h"

#define LEAST_STOP_CHANCE 1e-6

rf_status rf_goals_check(rf_goal_opts *goals, uint32_t num_steps, rf_error *err)
{
    double least =
        fmin(fmin(goals->random, goals->geometric), fmin(goals->uniform, goals->current));
    if (least < 0 ||
        !(fabs(goals->random + goals->geometric + goals->uniform + goals->current - 1) < 1e-5))
        return rf_fail(err, RF_ERR_ARGUMENT, "the four chances of a goal must add up to 1");
    if (!(goals->gamma >= 0 && goals->gamma <= 1) || !goals->keys || !goals->keys->name)
        return rf_fail(err, RF_ERR_ARGUMENT, "goals need keys, and a gamma from 0 to 1");
    goals->struct_size = sizeof *goals;
    goals->current_steps =
        goals->current_steps ? goals->current_steps : (uint32_t)rf_max(num_steps, 1);
    return RF_OK;
}

static bool has_future(const rf_goal_opts *goals)
{
    return goals->geometric > 0 || goals->uniform > 0;
}

uint64_t rf_goals_rows_after(const rf_clips *clips)
{
    return (clips->goals.current_steps - !has_future(&clips->goals)) * clips->frameskip;
}

uint64_t rf_goals_digest(const rf_goal_opts *goals)
{
    const double chances[] = {goals->random, goals->geometric, goals->uniform, goals->gamma};
    uint64_t digest = rf_hash_add(goals->seed, goals->current_steps);
    for (size_t i = 0; i < RF_COUNT_OF(chances); i++)
        digest = rf_hash_add(digest, (uint64_t)(chances[i] * 0x1p52));
    return digest;
}

/* The k for which stay^k <= fraction < stay^(k - 1), by products alone: logarithms differ from one
 * C library to the next. */
static uint64_t geometric_steps(double stay, double fraction)
{
    double powers[48] = {stay}, reached = 1;
    size_t count = 1;
    for (; count < RF_COUNT_OF(powers) && powers[count - 1] > fraction; count++)
        powers[count] = powers[count - 1] * powers[count - 1];
    uint64_t steps = 1;
    while (count--) {
        if (reached * powers[count] > fraction) {
            reached *= powers[count];
            steps += (uint64_t)1 << count;
        }
    }
    return steps;
}

void rf_goals_draw(rf_place *place, uint64_t seed)
{
    const rf_clips *clips = place->clips;
    const rf_goal_opts *goals = &clips->goals;
    const rf_dataset_info *info = &clips->dataset->info;
    seed = rf_hash_add(seed, goals->seed);
    double kind = rf_fraction_of(seed);
    seed = rf_hash_add(seed, 1);
    if (kind < goals->random) {
        place->episode = rf_first_above(clips->row_starts + 1, info->episodes, seed % info->rows);
        place->row = seed % info->rows - clips->row_starts[place->episode];
        return;
    }
    place->row += (goals->current_steps - 1) * clips->frameskip;
    if (kind >= goals->random + goals->geometric + goals->uniform)
        return;
    uint64_t most = (info->lengths[place->episode] - 1 - place->row) / clips->frameskip;
    uint64_t steps =
        kind < goals->random + goals->geometric
            ? geometric_steps(fmin(goals->gamma, 1 - LEAST_STOP_CHANCE), rf_fraction_of(seed))
            : seed % most + 1;
    place->row += rf_min(steps, most) * clips->frameskip;
}
