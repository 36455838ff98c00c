#include "layout/episode_table.h"

#include <inttypes.h>

#include "column/json_values.h"
#include "column/remap.h"
#include "config/table.h"
#include "layout/folder/inventory.h"

#define SEVERAL (-1)

static const char *const path_names[] = {"path", "file_name",  "filename",
                                         "file", "video_path", "video"};
static const char *const number_names[] = {"episode_index", "episode_idx", "episode"};

static rf_status add_text_columns(rf_episode_table *table, json_t *columns, rf_error *err)
{
    for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at)) {
        rf_column *column;
        RF_TRY(rf_json_values_column_create(json_object_iter_value(at), &column, err));
        rf_status status =
            rf_dataset_add_column(table->columns, json_object_iter_key(at), column, err);
        rf_column_release(column);
        RF_TRY(status);
    }
    return RF_OK;
}

typedef struct reading {
    rf_episode_table *table;
    rf_plan *plan;
} reading;

static rf_status read_text(void *user, size_t step, rf_error *err)
{
    const reading *r = user;
    const rf_source *source = r->table->columns->source;
    rf_cursor text;
    json_t *columns;
    RF_TRY(rf_index_probe(r->plan->index, source, err));
    RF_TRY(rf_index_refuse_placeholder(r->plan->index, source, err));
    RF_TRY(rf_index_get(r->plan->index, source, 0, source->size, &text, err));
    bool is_csv =
        rf_path_has_suffix(source->path, ".csv") || rf_path_has_suffix(source->path, ".tsv");
    RF_TRY((is_csv ? rf_csv_parse : rf_json_lines_parse)(text, &columns, err));
    rf_status status = add_text_columns(r->table, columns, err);
    json_decref(columns);
    return status;
}

static rf_status read_columns(rf_episode_table *table, rf_plan *plan, rf_error *err)
{
    static const char *const suffixes[] = {".csv", ".tsv", ".jsonl", ".ndjson", ".json"};
    const char *path = table->columns->source->path;
    for (size_t i = 0; i < RF_COUNT_OF(suffixes); i++)
        if (rf_path_has_suffix(path, suffixes[i]))
            return rf_index_run(plan->index, read_text, &(reading){table, plan}, 1, err);
    if (!rf_path_has_suffix(path, ".parquet"))
        return rf_fail(err, RF_ERR_FORMAT, "it must be a .csv, .tsv, .jsonl or .parquet file");
    rf_description described = {0};
    rf_opener o = {.dataset = table->columns,
                   .opts = &RF_DATASET_OPTS(.layout = "arrays"),
                   .plan = plan,
                   .err = err,
                   .described = &described};
    return rf_opener_detect(&o);
}

rf_status rf_episode_table_read(rf_episode_table *table, rf_source *source, rf_error *err)
{
    rf_own_plan own;
    *table = (rf_episode_table){.columns = rf_dataset_create(source)};
    if (!table->columns)
        return rf_no_memory(err);
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_status status = read_columns(table, &own.plan, err);
    rf_own_plan_end(&own);
    if (status == RF_OK && table->columns->columns.count)
        table->rows = table->columns->columns.items->column->rows;
    if (status == RF_OK && !table->rows)
        status = rf_fail(err, RF_ERR_FORMAT, "it has no rows");
    if (status != RF_OK) {
        rf_dataset_blame(table->columns, NULL, err);
        rf_error_prefix(err, "the episode table");
    }
    return status;
}

void rf_episode_table_free(rf_episode_table *table)
{
    rf_dataset_release(table->columns);
}

static rf_status read_all(const rf_episode_table *table, const rf_named_column *named,
                          const rf_array **out, rf_error *err)
{
    return rf_dataset_read_rows(table->columns, named->info.name, named->column, 0, table->rows,
                                out, err);
}

/* With the slashes of this machine, and without a start that names no folder. */
static const char *name_in_row(const rf_array *names, size_t row, rf_path *own)
{
    if (!names->offsets) {
        *own = rf_path_of("%" PRId64, rf_array_integer(names, row));
        return own->chars;
    }
    size_t size = rf_min(names->offsets[row + 1] - names->offsets[row], sizeof own->chars - 1);
    for (size_t i = 0; i < size; i++) {
        char c = ((const char *)names->data)[names->offsets[row] + i];
        own->chars[i] = (char)(c == '\\' ? '/' : c);
    }
    own->chars[size] = '\0';
    const char *name = own->chars;
    while (*name == '/' || strncmp(name, "./", 2) == 0 || strncmp(name, "../", 3) == 0)
        name += strcspn(name, "/") + 1;
    return name;
}

/* Of the folder that all the names are in. */
static size_t common_folder_length(const rf_array *names)
{
    rf_path first_buffer, buffer;
    const char *first = name_in_row(names, 0, &first_buffer);
    size_t length = strlen(first);
    for (size_t row = 1; row < names->shape[0]; row++) {
        const char *name = name_in_row(names, row, &buffer);
        size_t same = 0;
        while (same < length && name[same] == first[same])
            same++;
        length = same;
    }
    while (length && first[length - 1] != '/')
        length--;
    return length;
}

/* The table's names of files. */
typedef struct name_index {
    json_t *rows;    /* by name; NULL if memory ran out */
    uint64_t depths; /* a bit for each number of slashes that some name has */
} name_index;

static uint64_t depth_bit(const char *name)
{
    unsigned slashes = 0;
    while ((name = strchr(name, '/')) && slashes < 63)
        name++, slashes++;
    return (uint64_t)1 << slashes;
}

/* Each is without its first so many characters. */
static name_index index_names(const rf_array *names, size_t skipped)
{
    name_index index = {.rows = json_object()};
    rf_path buffer;
    for (size_t row = 0; index.rows && row < names->shape[0]; row++) {
        const char *name = name_in_row(names, row, &buffer) + skipped;
        json_t *own = json_integer(json_object_get(index.rows, name) ? SEVERAL : (json_int_t)row);
        index.depths |= depth_bit(name);
        if (json_object_set_new_nocheck(index.rows, name, own) != 0) {
            json_decref(index.rows);
            index.rows = NULL;
        }
    }
    return index;
}

/* The longest end of the path that a row has. */
static const json_t *find_file(name_index index, const char *path)
{
    const char *stem_end = path + rf_stem_end(path);
    for (const char *end = path;; end++) {
        const json_t *row;
        if (index.depths & depth_bit(end) &&
            ((row = json_object_get(index.rows, end)) ||
             (row = json_object_getn(index.rows, end, (size_t)(stem_end - end)))))
            return row;
        if (!(end = strchr(end, '/')))
            return NULL;
    }
}

typedef struct matching {
    const rf_episode_table *table;
    const rf_source *const *files;
    size_t count;
    uint64_t *rows;
    size_t *owners; /* by row: its file, counted from 1 */
    rf_error *err;
} matching;

/* RF_ABSENT if no file has a row. */
static rf_status match_files(const matching *m, name_index index)
{
    rf_status status = RF_ABSENT;
    for (size_t i = 0; i < m->count; i++) {
        const char *path = m->files[i]->path;
        const json_t *found = find_file(index, path);
        m->rows[i] = found ? (uint64_t)json_integer_value(found) : RF_NO_TABLE_ROW;
        if (!found)
            continue;
        if (json_integer_value(found) == SEVERAL)
            return rf_fail(m->err, RF_ERR_CORRUPT, "the episode table has several rows for %s",
                           path);
        if (m->owners[m->rows[i]])
            return rf_fail(
                m->err, RF_ERR_CORRUPT,
                "one row of the episode table could mean %s or %s: give more of their paths",
                m->files[m->owners[m->rows[i]] - 1]->path, path);
        m->owners[m->rows[i]] = i + 1;
        status = RF_OK;
    }
    return status;
}

/* The table may have been made where the files lay in another folder. */
static rf_status match_by(const matching *m, const rf_named_column *named)
{
    const rf_column *column = named->column;
    const rf_array *names;
    if (column->ndim ||
        (column->dtype != RF_STRING && (column->dtype != RF_INT64 || column->is_variable)))
        return RF_ABSENT;
    RF_TRY(read_all(m->table, named, &names, m->err));
    rf_status status = RF_ABSENT;
    for (int attempt = 0; status == RF_ABSENT && attempt < 2; attempt++) {
        name_index index = index_names(names, attempt ? common_folder_length(names) : 0);
        status = index.rows ? match_files(m, index) : rf_no_memory(m->err);
        json_decref(index.rows);
    }
    rf_array_release(names);
    return status;
}

/* Numbers are taken for files' names only in a column that is named as of files or of ids. */
static bool may_name_files(const rf_named_column *named)
{
    const char *name = named->info.name;
    return named->column->dtype == RF_STRING || rf_path_has_suffix(name, "id") ||
           rf_has_name(number_names, RF_COUNT_OF(number_names), name);
}

rf_status rf_episode_table_match(const rf_episode_table *table, const rf_source *const *files,
                                 size_t count, uint64_t *rows, rf_error *err)
{
    const rf_named_columns *columns = &table->columns->columns;
    matching m = {table, files, count, rows, rf_calloc(table->rows, sizeof(size_t)), err};
    rf_status status = m.owners ? RF_ABSENT : rf_no_memory(err);
    for (size_t i = 0; status == RF_ABSENT && i < RF_COUNT_OF(path_names); i++) {
        const rf_named_column *named = rf_named_columns_find(columns, path_names[i]);
        status = named ? match_by(&m, named) : status;
    }
    for (int are_texts = 1; are_texts >= 0; are_texts--)
        for (size_t i = 0; status == RF_ABSENT && i < columns->count; i++)
            if (may_name_files(&columns->items[i]) &&
                (columns->items[i].column->dtype == RF_STRING) == are_texts)
                status = match_by(&m, &columns->items[i]);
    rf_free(m.owners);
    if (status != RF_ABSENT)
        return status;
    return rf_fail(err, RF_ERR_FORMAT,
                   "no column of the episode table, %s, names any of the videos, such as %s: add a "
                   "column 'path'",
                   table->columns->info.path, files[0]->path);
}

static rf_status add_column(rf_dataset *dataset, const rf_named_column *from, const uint64_t *rows,
                            size_t count, rf_error *err)
{
    rf_named_column *namesake = rf_named_columns_find(&dataset->episode_columns, from->info.name);
    rf_column *column;
    RF_TRY(rf_remap_column_create(from->column, rows, NULL, count, &column, err));
    if (namesake) {
        rf_named_column_replace(namesake, column);
        namesake->is_attribute = false;
        return RF_OK;
    }
    rf_status status = rf_dataset_add_episode_column(dataset, from->info.name, column, err);
    rf_column_release(column);
    return status;
}

/* Afterwards the dataset's episode columns have their rows in the episodes' order. */
static rf_status pack_episode_columns(rf_dataset *dataset, rf_error *err)
{
    if (dataset->episode_columns.count && !rf_dataset_has_all_episode_rows(dataset))
        return rf_fail(err, RF_ERR_CORRUPT, "its own table of episodes has no row for some");
    for (size_t i = 0; i < dataset->episode_columns.count; i++) {
        rf_named_column *named = &dataset->episode_columns.items[i];
        rf_column *packed;
        RF_TRY(rf_dataset_pack_column(dataset, named->column, true, &packed, err));
        rf_named_column_replace(named, packed);
    }
    return RF_OK;
}

rf_status rf_episode_table_add(rf_episode_table *table, rf_dataset *dataset, const uint64_t *rows,
                               const char *kept, rf_error *err)
{
    const rf_dataset *own = table->columns;
    table->is_used = true;
    RF_TRY(pack_episode_columns(dataset, err));
    for (size_t i = 0; i < own->columns.count; i++)
        if (strcmp(own->columns.items[i].info.name, kept) != 0)
            RF_TRY(add_column(dataset, &own->columns.items[i], rows, dataset->info.episodes, err));
    for (size_t i = 0; i < own->skipped.count; i++) {
        const rf_skipped *s = &own->skipped.items[i];
        RF_TRY(rf_dataset_skip(dataset, s->info.name, s->kind, s->info.reason, err));
    }
    return rf_dataset_number_episode_rows(dataset, err);
}

/* The dataset's numbers ascend. */
static rf_status find_numbered_rows(const rf_episode_table *table, const rf_dataset *dataset,
                                    const rf_named_column *named, uint64_t *rows, rf_error *err)
{
    const rf_array *numbers;
    uint64_t episodes = dataset->info.episodes;
    RF_TRY(read_all(table, named, &numbers, err));
    rf_status status = RF_OK;
    for (uint64_t row = 0; status == RF_OK && row < table->rows; row++) {
        uint64_t number = (uint64_t)rf_array_integer(numbers, row);
        uint64_t e =
            dataset->numbers ? rf_first_above(dataset->numbers, episodes, number) - 1 : number;
        if (e >= episodes || rf_dataset_number_of(dataset, e) != number)
            continue;
        if (rows[e] != RF_NO_TABLE_ROW)
            status = rf_fail(err, RF_ERR_CORRUPT,
                             "the episode table has several rows for episode %" PRIu64, number);
        rows[e] = row;
    }
    rf_array_release(numbers);
    return status;
}

static rf_status find_rows(const rf_episode_table *table, const rf_dataset *dataset,
                           bool has_all_episodes, uint64_t *rows, rf_error *err)
{
    const rf_named_column *named = NULL;
    for (size_t i = 0; !named && i < RF_COUNT_OF(number_names); i++) {
        named = rf_named_columns_find(&table->columns->columns, number_names[i]);
        named = named && named->column->dtype < RF_FLOAT16 && rf_column_is_one_number(named->column)
                    ? named
                    : NULL;
    }
    if (!named && has_all_episodes && table->rows != dataset->info.episodes)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the episode table has %" PRIu64 " rows for %" PRIu64
                       " episodes, and no column 'episode_index'",
                       table->rows, dataset->info.episodes);
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        rows[e] = named ? RF_NO_TABLE_ROW : has_all_episodes ? e : rf_dataset_number_of(dataset, e);
    if (named)
        RF_TRY(find_numbered_rows(table, dataset, named, rows, err));
    for (uint64_t e = 0; e < dataset->info.episodes; e++)
        if (rows[e] >= table->rows)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "the episode table has no row for episode %" PRIu64,
                           rf_dataset_number_of(dataset, e));
    return RF_OK;
}

rf_status rf_episode_table_add_by_number(rf_episode_table *table, rf_dataset *dataset,
                                         bool has_all_episodes, rf_error *err)
{
    uint64_t *rows = rf_calloc(dataset->info.episodes, sizeof *rows);
    rf_status status =
        rows ? find_rows(table, dataset, has_all_episodes, rows, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = rf_episode_table_add(table, dataset, rows, "", err);
    rf_free(rows);
    return status;
}
