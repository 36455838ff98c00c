#include "transform/options.h"

#include <inttypes.h>
#include <math.h>

#include "base/number.h"

const char *const rf_interpolations[] = {
    [RF_BILINEAR] = "bilinear", [RF_NEAREST] = "nearest", [RF_NEAREST_EXACT] = "nearest_exact",
    [RF_BICUBIC] = "bicubic",   [RF_LANCZOS] = "lanczos", NULL};

rf_status rf_figures_check(const rf_step *step, rf_figures figures, uint64_t width,
                           uint64_t elements, rf_error *err)
{
    if (figures.count <= 1 || figures.count == width || figures.count == elements)
        return RF_OK;
    return rf_fail(err, RF_ERR_ARGUMENT, "%s has %zu values, where 1 or %" PRIu64 " fit",
                   step->transform->name, figures.count, width);
}

static size_t count_values(const rf_option_input *in)
{
    return json_is_array(in->value) ? json_array_size(in->value) : 1;
}

/* Of a list, or of one value. */
static bool read_numbers(const rf_option_input *in, double least, double most, double *out)
{
    for (size_t i = 0; i < count_values(in); i++) {
        const char *text =
            json_is_array(in->value) ? json_string_value(json_array_get(in->value, i)) : in->text;
        if (!text || !rf_parse_number(text, &out[i]) || out[i] < least || out[i] > most)
            return false;
    }
    return count_values(in);
}

static rf_status expect(rf_option_input *in, const char *what)
{
    double least = in->spec->least, most = in->spec->most;
    if (most < RF_LARGEST_OPTION)
        return rf_option_expect(in, "%s, from %g to %g", what, least, most);
    if (least > -RF_LARGEST_OPTION)
        return rf_option_expect(in, "%s, at least %g", what, least);
    return rf_option_expect(in, "%s", what);
}

rf_status rf_option_figures(rf_option_input *in, void *field)
{
    double *items = rf_arena_take_aligned(in->arena, (count_values(in) + 1) * sizeof *items);
    if (!items)
        return RF_ERR_NOMEM;
    if (!read_numbers(in, in->spec->least, in->spec->most, items))
        return expect(in, "a number or a list of numbers");
    *(rf_figures *)field = (rf_figures){.items = items, .count = count_values(in)};
    return RF_OK;
}

static bool read_pair(const rf_option_input *in, double *out)
{
    return count_values(in) == 2 && read_numbers(in, in->spec->least, in->spec->most, out);
}

rf_status rf_option_pair(rf_option_input *in, void *field)
{
    return read_pair(in, field) ? RF_OK : expect(in, "two numbers");
}

static bool read_range(const rf_option_input *in, double *out)
{
    return read_pair(in, out) && out[0] <= out[1];
}

rf_status rf_option_range(rf_option_input *in, void *field)
{
    return read_range(in, field) ? RF_OK : expect(in, "two numbers in order");
}

static rf_status read_around(rf_option_input *in, double middle, double *out)
{
    double reach;
    if (count_values(in) == 1 && read_numbers(in, 0, in->spec->most - middle, &reach)) {
        out[0] = fmax(middle - reach, in->spec->least);
        out[1] = middle + reach;
        return RF_OK;
    }
    return read_range(in, out) ? RF_OK : expect(in, "a distance, or two numbers in order");
}

rf_status rf_option_around_0(rf_option_input *in, void *field)
{
    return read_around(in, 0, field);
}

rf_status rf_option_around_1(rf_option_input *in, void *field)
{
    return read_around(in, 1, field);
}

static bool read_whole_numbers(const rf_option_input *in, size_t most_count, uint32_t *out)
{
    double numbers[2] = {0};
    if (count_values(in) > most_count ||
        !read_numbers(in, in->spec->least, in->spec->most, numbers))
        return false;
    for (size_t i = 0; i < count_values(in); i++) {
        out[i] = (uint32_t)numbers[i];
        if (out[i] != numbers[i])
            return false;
    }
    return true;
}

rf_status rf_option_whole(rf_option_input *in, void *field)
{
    return read_whole_numbers(in, 1, field) ? RF_OK : expect(in, "a whole number");
}

rf_status rf_option_sides(rf_option_input *in, void *field)
{
    return read_whole_numbers(in, 2, field) ? RF_OK : expect(in, "one or two whole numbers");
}
