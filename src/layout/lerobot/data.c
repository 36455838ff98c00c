/* Where the episodes' rows lie. The metadata says so, and is taken at its word if the files have as
 * many rows as that makes. Otherwise each row's own episode_index decides, as it does for LeRobot,
 * which reads all files as one table. */
#include <inttypes.h>
#include <stdlib.h>

#include "column/remap.h"
#include "layout/arrays.h"
#include "layout/lerobot/lerobot.h"

#define NOT_THERE UINT64_MAX

typedef struct listing {
    rf_lerobot *l;
    const rf_array *firsts; /* each episode's dataset_from_index */
    uint64_t out_of_step;   /* the first episode that by that does not follow the last; else 0 */
} listing;

static rf_status add_episode(void *user, uint64_t e, rf_source *source)
{
    listing *all = user;
    rf_parquet_table *table = all->l->data;
    const rf_dataset *dataset = all->l->o.dataset;
    if (source)
        RF_TRY(rf_parquet_add(table, source, 0, all->l->o.err));
    else if (all->firsts && !all->out_of_step &&
             rf_array_number(all->firsts, dataset->episode_rows[e]) -
                     rf_array_number(all->firsts, dataset->episode_rows[e - 1]) !=
                 (double)dataset->lengths[e - 1])
        all->out_of_step = e;
    table->ends.items[table->ends.count - 1] += dataset->lengths[e];
    if (e == all->l->sample)
        table->sample = table->ends.count - 1;
    return RF_OK;
}

static uint64_t rows_of_file(const rf_parquet_table *table, size_t file)
{
    return table->ends.items[file] - (file ? table->ends.items[file - 1] : 0);
}

/* A server is asked only about the file that is read at opening anyway. A writer that names the
 * wrong file where it begins a new one does so each time, which that one shows. */
static rf_status compare_rows(const rf_lerobot *l, bool *differ)
{
    const rf_parquet_table *table = l->data;
    bool is_remote = rf_dataset_is_remote(l->o.dataset);
    size_t first = is_remote ? table->sample : 0, count = is_remote ? 1 : table->sources.count;
    uint64_t *rows = rf_calloc(count, sizeof *rows);
    rf_status status = rows ? rf_parquet_count_rows(l->o.plan, table, first, count, rows, l->o.err)
                            : rf_no_memory(l->o.err);
    for (size_t i = 0; status == RF_OK && i < count; i++)
        *differ |= rows[i] != NOT_THERE && rows[i] != rows_of_file(table, first + i);
    rf_free(rows);
    return status;
}

static rf_status stored_column(const rf_lerobot *l, rf_parquet_table *table, const char *name,
                               rf_parquet_form form, rf_dtype declared, rf_column **out)
{
    return l->lance
               ? rf_lerobot_lance_column(l, name, form, out)
               : rf_parquet_column_create(l->o.plan, table, name, form, declared, out, l->o.err);
}

/* RF_ABSENT unless there is a column of such numbers. */
static rf_status open_ids(const rf_lerobot *l, rf_parquet_table *table, rf_column **out)
{
    rf_status status = stored_column(l, table, "episode_index", RF_PARQUET_ARRAYS, 0, out);
    if (status != RF_OK)
        return status == RF_ERR_KEY || status == RF_ERR_UNSUPPORTED ? RF_ABSENT : status;
    if (rf_column_is_one_number(*out))
        return RF_OK;
    rf_column_release(*out);
    return RF_ABSENT;
}

static bool has_file(const rf_parquet_table *table, const rf_source *source)
{
    for (size_t i = 0; i < table->sources.count; i++)
        if (strcmp(table->sources.items[i]->path, source->path) == 0)
            return true;
    return false;
}

/* RF_ABSENT if it is not there, or is in the table already. */
static rf_status add_if_there(const rf_lerobot *l, rf_source *source, rf_parquet_table *table)
{
    rf_parquet_table *one;
    rf_status status =
        has_file(table, source) ? RF_ABSENT : rf_parquet_open(l->o.plan, source, &one, l->o.err);
    if (status != RF_OK)
        return rf_is_lasting_fault(status) || status == RF_ERR_DENIED ? RF_ABSENT : status;
    status = rf_parquet_add(table, rf_source_retain(source), one->ends.items[0], l->o.err);
    rf_parquet_release(one);
    return status;
}

/* Those that follow each other by their numbers, and any others that the metadata names. */
static rf_status find_files(const rf_lerobot *l, rf_parquet_table *table)
{
    for (uint64_t chunk = 0, file = 0;;) {
        rf_source *source = NULL;
        rf_status status = rf_lerobot_file(l, NULL, chunk, file, &source);
        if (status == RF_OK)
            status = add_if_there(l, source, table);
        rf_source_release(source);
        if (status == RF_ABSENT && !file)
            break;
        chunk += status == RF_ABSENT;
        file = status == RF_ABSENT ? 0 : file + 1;
        RF_TRY(status == RF_ABSENT ? RF_OK : status);
    }
    for (size_t i = 0; i < l->data->sources.count; i++) {
        rf_status status = add_if_there(l, l->data->sources.items[i], table);
        RF_TRY(status == RF_ABSENT ? RF_OK : status);
    }
    return table->sources.count ? RF_OK : RF_ABSENT;
}

/* Each episode that lies in one run of its length gets its place in `starts`. */
static rf_status place_episodes(const rf_lerobot *l, rf_column *ids, uint64_t *starts)
{
    const rf_dataset *dataset = l->o.dataset;
    rf_stored_array array = {
        .name = "episode_index", .column = ids, .has_rows = true, .rows = ids->rows};
    rf_cutting found = {0};
    rf_status status = rf_cut_by_ids(&l->o, (rf_ids){.ids = &array}, &found);
    for (uint64_t i = 0, row = 0; status == RF_OK && i < found.ids.count;
         row += found.lengths.items[i++]) {
        uint64_t id = (uint64_t)found.ids.items[i],
                 e = rf_first_above(dataset->numbers, dataset->info.episodes, id) - 1;
        if (e < dataset->info.episodes && dataset->numbers[e] == id &&
            dataset->lengths[e] == found.lengths.items[i])
            starts[e] = row;
    }
    rf_cutting_free(&found);
    return status == RF_ERR_FORMAT ? RF_ABSENT : status;
}

/* The others keep their places if their files are not there, as in a partial download. */
static rf_status place_absent(const rf_lerobot *l, rf_parquet_table *table, uint64_t *starts)
{
    const rf_dataset *dataset = l->o.dataset;
    size_t added = SIZE_MAX;
    for (uint64_t e = 0; e < dataset->info.episodes; e++) {
        size_t file = rf_first_above(l->data->ends.items, l->data->ends.count, dataset->starts[e]);
        if (starts[e] != NOT_THERE || !dataset->lengths[e]) {
            starts[e] = dataset->lengths[e] ? starts[e] : 0;
            continue;
        }
        if (file != added && has_file(table, l->data->sources.items[file]))
            return RF_ABSENT;
        if (file != added)
            RF_TRY(rf_parquet_add(table, rf_source_retain(l->data->sources.items[added = file]),
                                  rows_of_file(l->data, file), l->o.err));
        starts[e] = table->ends.items[table->ends.count - 1] -
                    (l->data->ends.items[file] - dataset->starts[e]);
    }
    return RF_OK;
}

/* RF_ABSENT, with nothing changed, if some episode cannot be found. */
static rf_status find_by_ids(rf_lerobot *l)
{
    uint64_t count = l->o.dataset->info.episodes, *starts = rf_calloc(count, sizeof *starts);
    rf_parquet_table *table = rf_parquet_create();
    rf_column *ids;
    rf_status status = starts && table ? find_files(l, table) : rf_no_memory(l->o.err);
    if (status == RF_OK && (status = open_ids(l, table, &ids)) == RF_OK) {
        memset(starts, 0xff, count * sizeof *starts);
        status = place_episodes(l, ids, starts);
        rf_column_release(ids);
    }
    if (status == RF_OK)
        status = place_absent(l, table, starts);
    if (status == RF_OK)
        table->sample =
            rf_min(rf_first_above(table->ends.items, table->ends.count, starts[l->sample]),
                   table->ends.count - 1);
    rf_parquet_release(status == RF_OK ? l->data : table);
    l->data = status == RF_OK ? table : l->data;
    l->stored_rows = status == RF_OK ? starts : NULL;
    rf_free(status == RF_OK ? NULL : starts);
    return status;
}

static rf_status add_check(rf_lerobot *l)
{
    rf_column *ids;
    RF_TRY(open_ids(l, l->data, &ids));
    rf_status status = rf_episode_check_create(l, ids, &l->check);
    rf_column_release(ids);
    return status;
}

rf_status rf_lerobot_open_data(rf_lerobot *l)
{
    listing all = {.l = l};
    if (!(l->data = rf_parquet_create()))
        return rf_no_memory(l->o.err);
    const char *storage = rf_json_text(l->info, "storage_format");
    if (strcmp(storage, "lance") == 0) {
        RF_TRY(rf_lerobot_lance_open(l));
        rf_status status = l->o.described->check_episodes == RF_OFF ? RF_OK : add_check(l);
        return status == RF_ABSENT ? RF_OK : status;
    }
    if (*storage && strcmp(storage, "lerobot") != 0)
        return rf_fail(l->o.err, RF_ERR_UNSUPPORTED, "its storage_format, '%s', is not read",
                       storage);
    RF_TRY(rf_lerobot_episode_numbers(l, NULL, "dataset_from_index", &all.firsts));
    rf_status status = rf_lerobot_walk_files(l, NULL, add_episode, &all);
    rf_array_release(all.firsts);
    RF_TRY(status);
    bool is_in_doubt = all.out_of_step;
    if (l->o.described->check_episodes != RF_OFF) {
        if (l->episodes && !is_in_doubt)
            RF_TRY(compare_rows(l, &is_in_doubt));
        status = is_in_doubt ? find_by_ids(l) : RF_ABSENT;
        if (status == RF_ABSENT && !all.out_of_step)
            status = add_check(l);
        if (status != RF_ABSENT)
            return status;
    }
    return all.out_of_step ? rf_fail(l->o.err, RF_ERR_CORRUPT,
                                     "by its dataset_from_index, episode %" PRIu64
                                     " does not follow the one before it",
                                     l->o.dataset->numbers[all.out_of_step])
                           : RF_OK;
}

rf_status rf_lerobot_data_column(const rf_lerobot *l, const char *name, rf_parquet_form form,
                                 rf_dtype declared, rf_column **out)
{
    const rf_opener *o = &l->o;
    rf_column *stored;
    RF_TRY(stored_column(l, l->data, name, form, declared, &stored));
    rf_status status = RF_OK;
    if (l->stored_rows)
        status = rf_remap_column_create(stored, l->stored_rows, o->dataset->lengths,
                                        o->dataset->info.episodes, out, o->err);
    else if (l->check)
        status = rf_checked_column_create(l->check, stored, strcmp(name, "episode_index") == 0, out,
                                          o->err);
    else
        *out = rf_column_retain(stored);
    rf_column_release(stored);
    return status;
}
