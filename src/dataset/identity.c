/* A digest that stands for a column's rows, made of the identities of their units. */
#include "base/wait.h"
#include "dataset/dataset.h"

#define ROWS_AT_ONCE 4096

typedef struct identifying {
    const rf_column *column;
    rf_plan *plan;
    uint64_t ids[ROWS_AT_ONCE];
    size_t count;
    rf_digest digest;
} identifying;

/* How rows are cut into units makes no difference, since rows that can share one are alike. */
static rf_status add_rows(void *user, size_t step, rf_error *err)
{
    identifying *i = user;
    rf_plan *plan = i->plan;
    rf_digest digest = i->digest;
    size_t covered = 0;
    rf_plan_clear(plan);
    RF_TRY(
        i->column->ops->locate(i->column, (rf_rows){.ids = i->ids, .count = i->count}, plan, err));
    for (size_t u = 0; u < plan->units.count; u++) {
        const rf_unit *unit = &plan->units.items[u];
        rf_digest own;
        RF_TRY(rf_unit_identify(unit, plan, &own, err));
        for (size_t row = 0; row < unit->rows.count; row++, covered++)
            rf_digest_bytes(&digest, (uint64_t[]){own.low, own.high, rf_row(unit->rows, row)},
                            3 * sizeof(uint64_t));
    }
    i->digest = digest;
    return covered == i->count ? RF_OK : RF_ABSENT;
}

static void pass_over_row(rf_sink *sink, const uint64_t *id, rf_decoded row)
{
}

static rf_status add_episodes(const rf_dataset *dataset, identifying *i, rf_error *err)
{
    for (uint64_t e = 0; e < dataset->info.episodes; e++) {
        for (uint64_t row = 0; row < dataset->lengths[e];) {
            for (i->count = 0; i->count < ROWS_AT_ONCE && row < dataset->lengths[e];)
                i->ids[i->count++] = dataset->starts[e] + row++;
            RF_TRY(rf_index_run(i->plan->index, add_rows, i, 1, err));
            RF_TRY(rf_check_in(NULL, err));
        }
    }
    return RF_OK;
}

rf_status rf_dataset_identify(rf_dataset *dataset, const char *column, uint64_t digest[2],
                              rf_error *err)
{
    static const rf_sink_ops ops = {.row = pass_over_row};
    const rf_named_column *named;
    rf_own_plan own;
    RF_TRY(rf_dataset_find(dataset, column, &named, err));
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_sink sink = {.ops = &ops};
    own.plan.sink = &sink;
    identifying *i = rf_calloc(1, sizeof *i);
    rf_status status = i ? RF_ABSENT : rf_no_memory(err);
    if (i && !named->column->is_variable) {
        i->column = named->column;
        i->plan = &own.plan;
        status = add_episodes(dataset, i, err);
        digest[0] = i->digest.low;
        digest[1] = i->digest.high;
    }
    rf_free(i);
    rf_own_plan_end(&own);
    if (status == RF_ABSENT)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "'%s' is not known by its files", column);
    if (status != RF_OK)
        rf_dataset_blame(dataset, NULL, err);
    return status;
}
