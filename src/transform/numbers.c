#include "transform/numbers.h"

#include "base/number.h"

#define AT_ONCE 512

rf_status rf_numbers_fit(const rf_recipe *recipe, rf_number_form in, rf_number_form *out,
                         rf_error *err)
{
    *out = in;
    for (size_t i = 0; i < recipe->steps.count; i++) {
        const rf_step *step = recipe->steps.items[i];
        if (step->transform->check_lists)
            RF_TRY(step->transform->check_lists(step, out->width, out->lines * out->width, err));
        out->dtype = rf_step_dtype(step, out->dtype);
        if (step->transform->padded_width)
            out->width = step->transform->padded_width(step);
    }
    return RF_OK;
}

/* Of the numbers from `column` on in a line. Without padding, they may run on into later lines. */
static void apply_steps(const rf_recipe *recipe, rf_number_form form, const void *in, size_t line,
                        size_t column, size_t count, void *out)
{
    double values[AT_ONCE];
    for (size_t i = 0; i < count; i++)
        values[i] = rf_number_at(form.dtype, in, line * form.width + column + i);
    for (size_t s = 0; s < recipe->steps.count; s++) {
        const rf_step *step = recipe->steps.items[s];
        if (step->transform->padded_width)
            form.width = step->transform->padded_width(step);
        else
            step->transform->apply(step, form.dtype, values, line * form.width + column, count);
        form.dtype = rf_step_dtype(step, form.dtype);
    }
    for (size_t i = 0; i < count; i++)
        rf_set_number(form.dtype, out, line * form.width + column + i, values[i]);
}

void rf_numbers_apply(const rf_recipe *recipe, rf_number_form form, const void *in, size_t rows,
                      void *out)
{
    rf_number_form result;
    (void)rf_numbers_fit(recipe, form, &result, NULL);
    size_t lines = rows * form.lines, length = form.width;
    if (result.width == form.width) {
        length *= lines;
        lines = 1;
    } else {
        memset(out, 0, lines * result.width * rf_dtype_size(result.dtype));
    }
    for (size_t line = 0; line < lines; line++)
        for (size_t column = 0; column < length; column += AT_ONCE)
            apply_steps(recipe, form, in, line, column, rf_min(length - column, AT_ONCE), out);
}
