#include "transform/draws.h"

#include <math.h>

#include "base/hash.h"

#define ATTEMPTS 10

/* From 0 up to 1. */
static double fraction(rf_dice *dice)
{
    return (double)(rf_mix64(dice->state += RF_GOLDEN_RATIO) >> 11) * 0x1p-53;
}

/* Not by a remainder, so that keys of different sizes with the same draws get the same part. */
static int64_t up_to(rf_dice *dice, int64_t most)
{
    return (int64_t)(fraction(dice) * (double)(most + 1));
}

bool rf_dice_begin(rf_dice *dice, const rf_step *step, uint64_t luck)
{
    dice->state = rf_hash_add(luck, step->salt);
    return !rf_step_is_random(step) || fraction(dice) < step->p;
}

double rf_draw_between(rf_dice *dice, const double range[2])
{
    return range[0] + (range[1] - range[0]) * fraction(dice);
}

/* Half of a margin goes to even, and half of a padding down. */
static int64_t centre(uint32_t from, uint32_t to)
{
    return to > from ? -(int64_t)((to - from) / 2) : llrint((from - to) / 2.0);
}

rf_box rf_centred_box(rf_form from, rf_form to)
{
    return (rf_box){centre(from.height, to.height), centre(from.width, to.width), to.height,
                    to.width};
}

/* Two sides, of which the first is the second times the ratio. */
static void draw_sides(const rf_step *step, rf_form form, rf_dice *dice, double sides[2])
{
    double area = (double)form.height * form.width * rf_draw_between(dice, step->scale);
    double ratio = exp(rf_draw_between(dice, (double[]){log(step->ratio[0]), log(step->ratio[1])}));
    sides[0] = rint(sqrt(area * ratio));
    sides[1] = rint(sqrt(area / ratio));
}

static rf_box place(rf_form form, uint32_t height, uint32_t width, int64_t padding, rf_dice *dice)
{
    int64_t top = up_to(dice, form.height + 2 * padding - height) - padding;
    return (rf_box){top, up_to(dice, form.width + 2 * padding - width) - padding, height, width};
}

static rf_box draw_resized_crop(const rf_step *step, rf_form form, rf_dice *dice)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double sides[2];
        draw_sides(step, form, dice, sides);
        if (sides[0] > 0 && sides[0] <= form.width && sides[1] > 0 && sides[1] <= form.height)
            return place(form, (uint32_t)sides[1], (uint32_t)sides[0], 0, dice);
    }
    uint32_t height = (uint32_t)fmax(fmin(rint(form.width / step->ratio[0]), form.height), 1);
    uint32_t width = (uint32_t)fmax(fmin(rint(form.height * step->ratio[1]), form.width), 1);
    return (rf_box){(form.height - height) / 2, (form.width - width) / 2, height, width};
}

rf_box rf_draw_crop(const rf_step *step, rf_form from, uint64_t luck)
{
    rf_dice dice;
    rf_form to = rf_form_after(step, from);
    bool is_drawn = rf_dice_begin(&dice, step, luck) && rf_step_is_random(step);
    if (step->kind == RF_STEP_RESIZED_CROP)
        return is_drawn ? draw_resized_crop(step, from, &dice) : rf_centred_box(from, from);
    return is_drawn ? place(from, to.height, to.width, step->padding, &dice)
                    : rf_centred_box(from, to);
}

rf_region rf_draw_erasure(const rf_step *step, rf_form form, rf_dice *dice)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double sides[2];
        draw_sides(step, form, dice, sides);
        if (sides[0] >= form.height || sides[1] >= form.width)
            continue;
        rf_box box = place(form, (uint32_t)sides[0], (uint32_t)sides[1], 0, dice);
        uint32_t top = (uint32_t)box.top, left = (uint32_t)box.left;
        return (rf_region){top, left, top + box.height, left + box.width};
    }
    return (rf_region){0};
}

static double draw_shift(rf_dice *dice, double most)
{
    return rint(rf_draw_between(dice, (double[]){-most, most}));
}

/* The image is sheared, turned clockwise and scaled about its middle, and then shifted. This is the
 * way back. */
void rf_draw_affine(const rf_step *step, rf_form form, rf_dice *dice, double m[6])
{
    double angle = rf_draw_between(dice, step->amount) * M_PI / 180;
    double right = draw_shift(dice, step->translate[0] * form.width);
    double down = draw_shift(dice, step->translate[1] * form.height);
    double scale = rf_draw_between(dice, step->scale);
    double slant = tan(rf_draw_between(dice, step->shear) * M_PI / 180);
    double x = (form.width - 1) / 2.0, y = (form.height - 1) / 2.0;
    m[3] = -sin(angle) / scale;
    m[4] = cos(angle) / scale;
    m[0] = m[4] + slant * m[3];
    m[1] = -m[3] + slant * m[4];
    m[2] = x - m[0] * (x + right) - m[1] * (y + down);
    m[5] = y - m[3] * (x + right) - m[4] * (y + down);
}

size_t rf_draw_choices(const rf_step *choice, rf_dice *dice, const rf_step *out[RF_MOST_CHOICES])
{
    size_t count = 0, taken = 0;
    for (const rf_step *step = choice + 1; step <= choice + choice->inner; step += 1 + step->inner)
        if (step->weight > 0)
            out[count++] = step;
    for (; taken < rf_min(choice->k, count); taken++) {
        double total = 0;
        for (size_t i = taken; i < count; i++)
            total += out[i]->weight;
        size_t at = taken;
        for (double left = total * fraction(dice); at + 1 < count && left >= out[at]->weight; at++)
            left -= out[at]->weight;
        const rf_step *chosen = out[at];
        out[at] = out[taken];
        for (at = taken; !choice->shuffles && at && out[at - 1] > chosen; at--)
            out[at] = out[at - 1];
        out[at] = chosen;
    }
    return taken;
}
