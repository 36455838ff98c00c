#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "cli/reading.h"
#include "os/machine.h"

#define READ_BYTES (32 << 20)
#define MOST_READ_ROWS 4096
#define USUAL_VALUE_BYTES (64 << 10)
#define MOST_THREADS 32

static const char usage[] = "Usage: reelfeed verify [OPTIONS] PATH\n"
                            "\n"
                            "Reads and decodes every row of every column, and lists the rows that "
                            "fail and the counts that\n"
                            "do not match. The exit status is 1 if there are any. Damage that no "
                            "checksum or decoder notices\n"
                            "is not found. Chunks that are missing are listed too. In Zarr, which "
                            "leaves out chunks of\n"
                            "zeros, they count only if they are of colour frames.\n"
                            "\n"
                            "  --json         print JSON\n" CLI_READING_USAGE "\n"
                            "Example: reelfeed verify s3://bucket/pusht.lance\n";

/* Consecutive rows of an episode that fail, with the first one's reason. */
typedef struct fault {
    size_t column;
    uint64_t episode, first, last;
    rf_error err;
} fault;

typedef struct check {
    const rf_dataset_info *info;
    rf_clips *rows; /* of the column at hand */
    size_t column;
    uint64_t piece_rows;

    pthread_mutex_t lock;
    uint64_t episode, episode_start, next; /* of the next row_range */
    uint64_t done;
    cli_progress bar;
    fault *faults;
    size_t fault_count;
    bool is_out_of_memory;
} check;

typedef struct row_range {
    uint64_t episode, episode_start;
    uint64_t ids[MOST_READ_ROWS];
    bool has_fault;
    fault fault;
} row_range;

static void report(check *c, row_range *p)
{
    pthread_mutex_lock(&c->lock);
    fault *more = p->has_fault ? realloc(c->faults, (c->fault_count + 1) * sizeof *more) : NULL;
    c->is_out_of_memory |= p->has_fault && !more;
    if (more)
        (c->faults = more)[c->fault_count++] = p->fault;
    pthread_mutex_unlock(&c->lock);
    p->has_fault = false;
}

/* Halves what fails, down to its rows. */
static void read_rows(check *c, row_range *p, const uint64_t *ids, size_t count)
{
    rf_batch *batch;
    rf_error err;
    if (rf_clips_read(c->rows, ids, count, &batch, &err) == RF_OK) {
        rf_batch_release(batch);
        report(c, p);
    } else if (count > 1) {
        read_rows(c, p, ids, count / 2);
        read_rows(c, p, ids + count / 2, count - count / 2);
    } else {
        if (!p->has_fault)
            p->fault = (fault){.column = c->column,
                               .episode = p->episode,
                               .first = *ids - p->episode_start,
                               .err = err};
        p->has_fault = true;
        p->fault.last = *ids - p->episode_start;
    }
}

/* Gives its rows, which are 0 at the column's end. */
static size_t take_piece(check *c, row_range *p)
{
    const rf_dataset_info *info = c->info;
    size_t count = 0;
    pthread_mutex_lock(&c->lock);
    while (c->episode < info->episodes && c->next == c->episode_start + info->lengths[c->episode])
        c->episode_start += info->lengths[c->episode++];
    p->episode = c->episode;
    p->episode_start = c->episode_start;
    while (c->episode < info->episodes && count < c->piece_rows &&
           c->next < c->episode_start + info->lengths[c->episode])
        p->ids[count++] = c->next++;
    cli_progress_show(&c->bar, c->done, info->rows * info->columns);
    c->done += count;
    pthread_mutex_unlock(&c->lock);
    return count;
}

static void *work(void *arg)
{
    row_range p = {0};
    for (size_t count; (count = take_piece(arg, &p));) {
        read_rows(arg, &p, p.ids, count);
        report(arg, &p);
    }
    return NULL;
}

/* Frames that differ in size are decoded all the same if only a pixel of each is delivered. */
static bool make_rows(rf_dataset *dataset, const rf_column_info *column, rf_clips **out,
                      rf_error *err)
{
    json_t *tree = json_pack("{s[{s{si}}]}", column->name, "center_crop", "size", 1);
    char *transforms = json_dumps(tree, 0);
    rf_clips_opts opts = RF_CLIPS_OPTS(.keys_to_load = (const char *[]){column->name, NULL},
                                       .transforms = column->has_mixed_sizes ? transforms : NULL);
    rf_status status = rf_clips_create(dataset, &opts, out, err);
    free(transforms);
    json_decref(tree);
    return status == RF_OK;
}

static bool check_column(check *c, rf_dataset *dataset, rf_error *err)
{
    const rf_column_info *column = rf_dataset_column(dataset, c->column);
    uint64_t bytes =
        column->kind <= RF_KIND_IMAGE ? rf_dtype_size(column->dtype) : USUAL_VALUE_BYTES;
    for (uint32_t d = 0; d < column->ndim; d++)
        bytes *= column->shape[d];
    c->piece_rows =
        bytes > READ_BYTES / MOST_READ_ROWS ? (READ_BYTES - 1) / bytes + 1 : MOST_READ_ROWS;
    c->episode = c->episode_start = c->next = 0;
    if (!make_rows(dataset, column, &c->rows, err))
        return false;
    uint32_t wanted = rf_rank_cores(1), started = 0;
    pthread_t threads[MOST_THREADS];
    while (started + 1 < wanted && started < MOST_THREADS &&
           pthread_create(&threads[started], NULL, work, c) == 0)
        started++;
    work(c);
    while (started)
        pthread_join(threads[--started], NULL);
    rf_clips_release(c->rows);
    return !c->is_out_of_memory || cli_refuse(err, "out of memory");
}

static int by_place(const void *first, const void *second)
{
    const fault *a = first, *b = second;
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    return a->episode != b->episode ? (a->episode < b->episode ? -1 : 1)
                                    : (a->first > b->first) - (a->first < b->first);
}

static json_t *list_problems(const check *c, rf_dataset *dataset)
{
    json_t *problems = json_array();
    if (c->info->warning)
        json_array_append_new(problems, json_pack("{so}", "reason", cli_string(c->info->warning)));
    if (c->fault_count)
        qsort(c->faults, c->fault_count, sizeof *c->faults, by_place);
    for (size_t i = 0, end = 1; i < c->fault_count; i = end++) {
        const fault *f = &c->faults[i];
        while (end < c->fault_count && c->faults[end].column == f->column &&
               c->faults[end].episode == f->episode &&
               c->faults[end].first == c->faults[end - 1].last + 1)
            end++;
        json_array_append_new(
            problems,
            json_pack("{so sI sI sI so}", "column",
                      cli_string(rf_dataset_column(dataset, f->column)->name), "episode",
                      (json_int_t)f->episode, "first_row", (json_int_t)f->first, "last_row",
                      (json_int_t)c->faults[end - 1].last, "reason", cli_string(f->err.message)));
    }
    for (uint64_t e = 0; c->info->episode_columns && e < c->info->episodes; e++) {
        rf_batch *batch = NULL;
        rf_error err;
        if (rf_dataset_episode_data(dataset, e, NULL, &batch, &err) != RF_OK)
            json_array_append_new(problems, json_pack("{sI so}", "episode", (json_int_t)e, "reason",
                                                      cli_string(err.message)));
        rf_batch_release(batch);
    }
    return problems;
}

typedef struct gaps {
    const char *column;
    json_t *lists[2]; /* of problems, and of those that are usual */
    json_t *last;     /* of this column */
} gaps;

static json_int_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void add_gap(void *user, uint64_t episode, uint64_t first, uint64_t rows, bool is_usual)
{
    gaps *g = user;
    json_int_t last_row = (json_int_t)(first + rows - 1);
    if (g->last && number_in(g->last, "episode") == (json_int_t)episode &&
        number_in(g->last, "last_row") + 1 == (json_int_t)first) {
        json_object_set_new(g->last, "last_row", json_integer(last_row));
        return;
    }
    rf_error reason;
    cli_refuse(&reason,
               "column '%s', episode %" PRIu64 ", row %" PRIu64
               ": a chunk is missing, and is read as the fill value",
               g->column, episode, first);
    g->last = json_pack("{so sI sI sI so}", "column", cli_string(g->column), "episode",
                        (json_int_t)episode, "first_row", (json_int_t)first, "last_row", last_row,
                        "reason", cli_string(reason.message));
    if (json_array_append_new(g->lists[is_usual], g->last) != 0)
        g->last = NULL;
}

static bool list_gaps(rf_dataset *dataset, json_t *problems, json_t *usual, rf_error *err)
{
    const rf_column_info *column;
    for (size_t i = 0; (column = rf_dataset_column(dataset, i)); i++)
        if (rf_dataset_find_missing(dataset, column->name, add_gap,
                                    &(gaps){.column = column->name, .lists = {problems, usual}},
                                    err) != RF_OK)
            return false;
    return true;
}

static void print_list(const json_t *problems)
{
    size_t count = json_array_size(problems);
    for (size_t i = 0; i < count; i++) {
        const json_t *problem = json_array_get(problems, i);
        json_int_t last = json_integer_value(json_object_get(problem, "last_row"));
        cli_print_plain(stdout, json_string_value(json_object_get(problem, "reason")));
        if (last > json_integer_value(json_object_get(problem, "first_row")))
            printf(" (and so on to row %" JSON_INTEGER_FORMAT ")", last);
        putchar('\n');
    }
}

static void print_text(const rf_dataset_info *info, json_t *problems, json_t *usual)
{
    size_t count = json_array_size(problems);
    print_list(usual);
    print_list(problems);
    printf("%" PRIu64 " rows of %zu columns: %zu problem%s\n", info->rows, info->columns, count,
           count == 1 ? "" : "s");
    json_decref(problems);
    json_decref(usual);
}

static int run(void *as_json, rf_dataset *dataset, char **arguments)
{
    check c = {.info = rf_dataset_describe(dataset), .lock = PTHREAD_MUTEX_INITIALIZER};
    rf_error err;
    bool ok = true;
    for (; ok && c.info->rows && c.column < c.info->columns; c.column++)
        ok = check_column(&c, dataset, &err);
    cli_progress_clear(&c.bar);
    json_t *problems = ok ? list_problems(&c, dataset) : NULL;
    json_t *usual = json_array();
    free(c.faults);
    if (!ok || !list_gaps(dataset, problems, usual, &err)) {
        json_decref(problems);
        json_decref(usual);
        return cli_fail(CLI_FAILED, "%s", err.message);
    }
    int status = json_array_size(problems) ? CLI_FAILED : CLI_OK;
    if (*(bool *)as_json)
        cli_print_json(json_pack("{sI sI so so}", "rows", (json_int_t)c.info->rows, "columns",
                                 (json_int_t)c.info->columns, "problems", problems, "missing",
                                 usual));
    else
        print_text(c.info, problems, usual);
    return status;
}

static bool take_option(void *as_json, int code, rf_error *err)
{
    return *(bool *)as_json = true;
}

int cli_verify(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, CLI_READING_OPTIONS};
    return cli_read(&(cli_reading){.usage = usage,
                                   .options = options,
                                   .take = take_option,
                                   .user = &(bool){false},
                                   .run = run},
                    argc, argv);
}
