#include "column/texts.h"
#include "column/inline_read.h"

typedef struct texts_column {
    rf_column column;
    json_t *texts;
    rf_column *numbers;
} texts_column;

/* A unit is a run of rows with one text, and its tag is that text's number. */
static rf_status add_units(const texts_column *t, rf_rows rows, const double *numbers,
                           rf_plan *plan, rf_error *err)
{
    size_t count = json_array_size(t->texts);
    for (size_t first = 0, end = 1; first < rows.count; first = end++) {
        double number = numbers ? numbers[first] : count == 1 ? 0 : (double)rf_row(rows, first);
        while (end < rows.count && (numbers ? numbers[end] == number : count == 1))
            end++;
        const json_t *text =
            number >= 0 && number < (double)count ? json_array_get(t->texts, (size_t)number) : NULL;
        plan->blame = &rows.ids[first];
        if (!json_is_string(text))
            return rf_fail(err, RF_ERR_CORRUPT, "no text has the number %g", number);
        rf_unit unit = {.column = &t->column,
                        .rows = rf_rows_between(rows, first, end),
                        .value_bytes = (end - first) * json_string_length(text),
                        .tag = (uint64_t)number};
        RF_TRY(rf_plan_unit(plan, unit, err));
    }
    return RF_OK;
}

static rf_status texts_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const texts_column *t = (const texts_column *)column;
    rf_scratch scratch = {0};
    double *numbers = NULL;
    rf_status status = t->numbers
                           ? rf_read_numbers_inline(plan, t->numbers, rows, &scratch, &numbers, err)
                           : RF_OK;
    if (status == RF_OK)
        status = add_units(t, rows, numbers, plan, err);
    rf_scratch_free(&scratch, plan->index);
    return status;
}

static rf_status texts_decode(const rf_decode *work, rf_error *err)
{
    const rf_unit *unit = work->unit;
    const json_t *text = json_array_get(((const texts_column *)unit->column)->texts, unit->tag);
    rf_value value =
        rf_value_of((const uint8_t *)json_string_value(text), json_string_length(text));
    for (size_t i = 0; i < unit->rows.count; i++)
        RF_TRY(rf_sink_value(work->sink, &unit->rows.ids[i], 0, value, err));
    return RF_OK;
}

static void texts_describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "from the metadata");
}

static void texts_destroy(rf_column *column)
{
    texts_column *t = (texts_column *)column;
    json_decref(t->texts);
    rf_column_release(t->numbers);
    rf_free(t);
}

rf_status rf_texts_column_create(json_t *texts, rf_column *numbers, uint64_t rows, rf_column **out,
                                 rf_error *err)
{
    static const rf_column_ops ops = {.locate = texts_locate,
                                      .decode = texts_decode,
                                      .describe = texts_describe,
                                      .destroy = texts_destroy};
    texts_column *t = texts ? rf_calloc(1, sizeof *t) : NULL;
    if (!t)
        return rf_no_memory(err);
    rf_column_init(&t->column, &ops, RF_STRING, &rows, 1);
    t->column.unit_bytes = numbers ? numbers->unit_bytes : 0;
    t->texts = json_incref(texts);
    t->numbers = numbers ? rf_column_retain(numbers) : NULL;
    *out = &t->column;
    return RF_OK;
}
