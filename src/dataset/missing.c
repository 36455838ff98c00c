/* Chunks that are missing from the episodes' rows. */
#include "column/missing.h"

#include "dataset/dataset.h"

static rf_status search_episode(const rf_dataset *dataset, const rf_named_column *named, uint64_t e,
                                rf_missing_search *search, rf_error *err)
{
    uint64_t start = dataset->starts[e];
    rf_status status =
        rf_column_find_missing(named->column, start, start + dataset->lengths[e], 0, search, err);
    if (status < 0)
        rf_dataset_blame(dataset, &(rf_blame){&(rf_output){.name = named->info.name}, search->row},
                         err);
    return status;
}

/* From both ends, since a writer or a copy that was cut short leaves out the last. */
rf_status rf_dataset_check_chunks(const rf_dataset *dataset, const rf_named_column *named,
                                  rf_missing_search *search, rf_error *err)
{
    rf_status status = RF_OK;
    uint64_t count = named->column->ops->find_missing ? dataset->info.episodes : 0;
    for (uint64_t i = 0; status == RF_OK && i < count; i++)
        status = search_episode(dataset, named, i % 2 ? count - 1 - i / 2 : i / 2, search, err);
    return status == RF_TIMEOUT ? RF_OK : status;
}

typedef struct telling {
    rf_missing_fn *tell;
    void *user;
    uint64_t episode, start;
} telling;

static rf_status pass_on(void *user, uint64_t first, uint64_t end, bool is_usual, rf_error *err)
{
    const telling *t = user;
    t->tell(t->user, t->episode, first - t->start, end - first, is_usual);
    return RF_OK;
}

rf_status rf_dataset_find_missing(const rf_dataset *dataset, const char *column,
                                  rf_missing_fn *tell, void *user, rf_error *err)
{
    const rf_named_column *named;
    rf_own_plan own;
    RF_TRY(rf_dataset_find(dataset, column, &named, err));
    RF_TRY(rf_own_plan_begin(&own, err));
    telling t = {.tell = tell, .user = user};
    rf_missing_search search = {.plan = &own.plan, .found = pass_on, .user = &t};
    rf_status status = RF_OK;
    for (; status == RF_OK && t.episode < dataset->info.episodes; t.episode++) {
        t.start = dataset->starts[t.episode];
        status = search_episode(dataset, named, t.episode, &search, err);
    }
    rf_own_plan_end(&own);
    return status;
}
