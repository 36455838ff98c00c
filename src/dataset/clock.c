#include "dataset/clock.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/number.h"

#define MOST_ROWS_AT_ONCE ((uint64_t)1 << 20)
/* Timestamps that are this near to a steady rate have only been rounded. LeRobot's tolerance. */
#define STEADY_SECONDS 1e-4
#define STEADY_ROWS 0.01
/* Rows that are further apart than this are more likely not timed in seconds. */
#define MOST_USUAL_STEP 5

static const char *const usual_names[] = {"timestamp", "timestamps", "time"};
static const double units[] = {1, 1e-3, 1e-6, 1e-9};

/* Where an episode's times come from. */
typedef struct timing {
    const rf_dataset *owner;
    uint64_t episode; /* there */
    const rf_column *column;
    const char *name; /* NULL unless the column is of timestamps */
    uint64_t start;
    double rate; /* 0 if none is known */
} timing;

bool rf_is_clock_name(const char *name, const rf_resample_opts *opts)
{
    return opts->clock ? strcmp(name, opts->clock) == 0
                       : rf_has_name(usual_names, RF_COUNT_OF(usual_names), name);
}

static const rf_named_column *find_stamps(const rf_dataset *dataset)
{
    for (size_t i = 0; i < RF_COUNT_OF(usual_names); i++) {
        const rf_named_column *named = rf_named_columns_find(&dataset->columns, usual_names[i]);
        if (named && rf_column_is_one_number(named->column))
            return named;
    }
    return NULL;
}

static timing timing_of_column(const rf_dataset *dataset, uint64_t e, const rf_named_column *named)
{
    return (timing){dataset,          e, named->column, named->info.name, dataset->starts[e],
                    dataset->info.fps};
}

static timing timing_of_stored(const rf_dataset *dataset, uint64_t e)
{
    timing t = {.owner = dataset, .episode = e, .rate = dataset->info.fps};
    uint64_t number = rf_dataset_number_of(dataset, e);
    if (!(t.rate > 0) && number < dataset->video_clocks.count) {
        t.rate = dataset->video_clocks.items[number].fps;
        t.column = dataset->video_clocks.items[number].times;
    }
    return t;
}

static timing timing_of(const rf_dataset *dataset, uint64_t e)
{
    if (dataset->is_resampled)
        return (timing){.owner = dataset, .episode = e, .rate = dataset->info.fps};
    const rf_named_column *named = find_stamps(dataset);
    const rf_column_origin *origin =
        named && named->origin_count ? &dataset->origins.items[named->first_origin] : NULL;
    if (named &&
        (!origin || origin->width || strcmp(origin->named->info.name, named->info.name) != 0))
        return timing_of_column(dataset, e, named);
    if (!dataset->parts.count)
        return timing_of_stored(dataset, e);
    rf_dataset *const *part = dataset->parts.items;
    for (; dataset->is_concat && e >= (*part)->info.episodes; part++)
        e -= (*part)->info.episodes;
    if (dataset->is_concat || dataset->picked)
        return timing_of(*part, dataset->picked ? dataset->picked[e] : e);
    timing t = timing_of(part[origin ? origin->part : 0], e);
    for (size_t i = 0; !t.column && !(t.rate > 0) && i < dataset->parts.count; i++)
        t = timing_of(part[i], e);
    t.rate = t.rate > 0 ? t.rate : dataset->info.fps;
    return t;
}

static timing find_timing(const rf_clock_reader *r, uint64_t e)
{
    const rf_named_column *named =
        r->opts->clock ? rf_named_columns_find(&r->dataset->columns, r->opts->clock) : NULL;
    if (r->opts->clock_fps > 0)
        return (timing){.owner = r->dataset, .episode = e, .rate = r->opts->clock_fps};
    return named ? timing_of_column(r->dataset, e, named) : timing_of(r->dataset, e);
}

static rf_status get_stamps(rf_clock_reader *r, uint64_t e, timing t, rf_error *err)
{
    const uint64_t *lengths = r->dataset->lengths;
    if (r->column == t.column && t.start >= r->first &&
        t.start + lengths[e] <= r->first + r->stamps->shape[0])
        return RF_OK;
    uint64_t rows = lengths[e];
    while (++e < r->dataset->info.episodes && rows < MOST_ROWS_AT_ONCE) {
        timing next = find_timing(r, e);
        if (next.column != t.column || next.start != t.start + rows)
            break;
        rows += lengths[e];
    }
    rf_array_release(r->stamps);
    r->stamps = NULL;
    r->column = NULL;
    RF_TRY(rf_dataset_read_rows(t.owner, t.name ? t.name : "time", t.column, t.start, rows,
                                &r->stamps, err));
    r->column = t.column;
    r->first = t.start;
    return RF_OK;
}

/* In the column's own unit. Integers are subtracted first: a double cannot hold nanoseconds since
 * 1970. */
static rf_status subtract_first(rf_clock_reader *r, timing t, uint64_t rows, rf_error *err)
{
    const rf_array *stamps = r->stamps;
    size_t at = t.start - r->first;
    r->times.count = 0;
    if (!RF_VEC_APPEND(r->times, NULL, rows))
        return rf_no_memory(err);
    double *times = r->times.items;
    for (uint64_t i = 0; i < rows; i++) {
        times[i] = rf_dtype_is_float(stamps->dtype)
                       ? rf_array_number(stamps, at + i) - rf_array_number(stamps, at)
                       : (double)(int64_t)((uint64_t)rf_array_integer(stamps, at + i) -
                                           (uint64_t)rf_array_integer(stamps, at));
        if (!isfinite(times[i]) || (i && times[i] < times[i - 1]))
            return rf_fail(err, RF_ERR_CORRUPT, "its time %s at row %" PRIu64,
                           isfinite(times[i]) ? "goes back" : "is no number", i);
    }
    if (rows > 1 && times[rows - 1] == 0)
        return rf_fail(err, RF_ERR_CORRUPT, "all its rows have the same time");
    return RF_OK;
}

/* 0 if it cannot be told. A date from 2001 to 2096 shows it, and so does a rate that is known. */
static double guess_unit(double first, double step, double rate, bool is_float)
{
    double most_ratio = is_float ? 20 : 3;
    for (size_t i = 0; i < RF_COUNT_OF(units); i++)
        if (first * units[i] >= 1e9 && first * units[i] < 4e9 && step * units[i] <= MOST_USUAL_STEP)
            return units[i];
    for (size_t i = 0; rate > 0 && i < RF_COUNT_OF(units); i++)
        if (step * units[i] * rate < most_ratio && step * units[i] * rate > 1 / most_ratio)
            return units[i];
    return step == 0 || (is_float && !(rate > 0) && step <= MOST_USUAL_STEP) ? 1 : 0;
}

/* 0 unless a usual rate explains the times. */
static double find_steady_rate(const rf_clock *clock, double known)
{
    double mean = (double)(clock->rows - 1) / rf_clock_duration(clock);
    const double rates[] = {known, round(mean), round(mean * 1.001) / 1.001};
    for (size_t i = 0; i < RF_COUNT_OF(rates); i++) {
        double tolerance = fmax(fmin(STEADY_SECONDS, STEADY_ROWS / mean), clock->slack);
        uint64_t row = 0;
        while (rates[i] > 0 && row < clock->rows &&
               fabs(clock->times[row] - (double)row / rates[i]) <= tolerance)
            row++;
        if (row == clock->rows)
            return rates[i];
    }
    return 0;
}

static rf_status read_times(rf_clock_reader *r, uint64_t e, timing t, rf_clock *clock, double *zero,
                            rf_error *err)
{
    rf_dtype dtype = t.column->dtype;
    if (!rf_column_is_one_number(t.column))
        return rf_fail(err, RF_ERR_ARGUMENT, "a clock must have one number in each row");
    RF_TRY(get_stamps(r, e, t, err));
    RF_TRY(subtract_first(r, t, clock->rows, err));
    double first = rf_array_number(r->stamps, t.start - r->first), *times = r->times.items;
    double last = times[clock->rows - 1], step = last / (double)rf_max(clock->rows - 1, 1);
    double unit = !t.name ? 1
                  : r->opts->clock_unit > 0
                      ? r->opts->clock_unit
                      : guess_unit(first, step, t.rate, rf_dtype_is_float(dtype));
    if (unit == 0)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "its rows are %g apart, and it is not clear in what unit: give the clock's "
                       "unit, or its fps",
                       step);
    for (uint64_t i = 0; i < clock->rows; i++)
        times[i] *= unit;
    double precision = dtype == RF_FLOAT16   ? 0x1p-10
                       : dtype == RF_FLOAT32 ? FLT_EPSILON
                                             : 2 * DBL_EPSILON;
    clock->slack =
        1e-9 + unit * (precision * (fabs(first) + last) + 0.5 * !rf_dtype_is_float(dtype));
    clock->slack = fmin(clock->slack, 1e-9 + step * unit / 4);
    clock->times = times;
    *zero = t.name ? first * unit : NAN;
    if (clock->rows > 1 && (clock->rate = find_steady_rate(clock, t.rate)) > 0)
        clock->times = NULL;
    return RF_OK;
}

rf_status rf_clock_read(rf_clock_reader *r, uint64_t episode, rf_clock *out, double *zero,
                        rf_error *err)
{
    timing t = find_timing(r, episode);
    *out = (rf_clock){.rows = r->dataset->lengths[episode], .rate = t.rate, .slack = 1e-9};
    *zero = NAN;
    if (!out->rows || (!t.column && (t.rate > 0 || out->rows == 1)))
        return RF_OK;
    rf_status status =
        t.column
            ? read_times(r, episode, t, out, zero, err)
            : rf_fail(err, RF_ERR_ARGUMENT,
                      "it has no clock: neither a column 'timestamp', nor a video's times, nor "
                      "an fps. Name a column as the clock, or give the clock's fps");
    if (status == RF_OK)
        return RF_OK;
    if (t.name)
        rf_error_prefix(err, "column '%s'", t.name);
    rf_error_prefix(err, "episode %" PRIu64, episode);
    rf_dataset_blame(r->dataset, NULL, err);
    return status;
}

void rf_clock_reader_free(rf_clock_reader *reader)
{
    rf_array_release(reader->stamps);
    rf_free(reader->times.items);
}
