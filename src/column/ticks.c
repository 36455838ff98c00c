#include "column/ticks.h"

#include <math.h>

#include "base/alloc.h"
#include "base/limits.h"

/* Of a row. A tick that should fall on one misses it by less, through rounding. */
#define PLACE_SLACK 1e-6

double rf_clock_duration(const rf_clock *clock)
{
    if (clock->rows < 2)
        return 0;
    return clock->times ? clock->times[clock->rows - 1] : (double)(clock->rows - 1) / clock->rate;
}

rf_timeline *rf_timeline_create(uint64_t episodes)
{
    rf_timeline *timeline =
        rf_calloc(1, sizeof *timeline + episodes * (sizeof(uint64_t) + sizeof(rf_ticks)));
    if (!timeline)
        return NULL;
    timeline->refs = 1;
    timeline->ticks = (rf_ticks *)(timeline + 1);
    timeline->ends = (uint64_t *)(timeline->ticks + episodes);
    return timeline;
}

void rf_timeline_release(rf_timeline *timeline)
{
    if (!timeline || !rf_unref(&timeline->refs))
        return;
    rf_arena_free(&timeline->places);
    rf_free(timeline);
}

static void find_places(const rf_clock *clock, double from, double fps, uint64_t count,
                        double *places)
{
    const double *times = clock->times;
    for (uint64_t tick = 0, row = 0; tick <= count; tick++) {
        double time = from + (double)tick / fps;
        while (row + 1 < clock->rows && times[row + 1] <= time + clock->slack)
            row++;
        places[tick] = (double)row;
        if (time > times[row] + clock->slack)
            places[tick] +=
                row + 1 < clock->rows ? (time - times[row]) / (times[row + 1] - times[row]) : 1;
    }
}

static double steady_first(const rf_clock *clock, double from)
{
    double place = from * clock->rate;
    return fabs(place - round(place)) <= clock->slack * clock->rate ? round(place) : place;
}

static void note_steps(rf_timeline *timeline, const double *places, uint64_t count)
{
    for (uint64_t tick = 0; tick < count; tick++) {
        timeline->most_step = fmax(timeline->most_step, places[tick + 1] - places[tick]);
        timeline->has_repeats |= tick + 1 < count && places[tick + 1] - places[tick] < 1;
    }
}

void rf_timeline_add_places(rf_timeline *timeline, uint64_t rows, const double *places,
                            uint64_t count)
{
    uint64_t e = timeline->episodes++;
    timeline->ticks[e] = (rf_ticks){.rows = rows, .places = places};
    timeline->ends[e] = (e ? timeline->ends[e - 1] : 0) + count;
    note_steps(timeline, places, count);
}

rf_status rf_timeline_add(rf_timeline *timeline, uint64_t start, const rf_clock *clock, double from,
                          double fps, uint64_t count, rf_error *err)
{
    uint64_t e = timeline->episodes;
    rf_ticks *ticks = &timeline->ticks[e];
    *ticks = (rf_ticks){.start = start, .rows = clock->rows};
    if ((timeline->ends[e] = rf_add(e ? timeline->ends[e - 1] : 0, count)) > RF_MAX_ROWS)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "more than 2^48 rows are not supported");
    if (clock->times && count) {
        double *places = rf_arena_take_aligned(&timeline->places, (count + 1) * sizeof *places);
        if (!places)
            return rf_no_memory(err);
        find_places(clock, from, fps, count, places);
        ticks->places = places;
        note_steps(timeline, places, count);
    } else if (count) {
        ticks->first = steady_first(clock, from);
        ticks->step = clock->rows > 1 ? clock->rate / fps : 1;
        timeline->most_step = fmax(timeline->most_step, fmin(ticks->step, (double)clock->rows));
        timeline->has_repeats |= ticks->step < 1;
    }
    timeline->episodes++;
    return RF_OK;
}

double rf_tick_place(const rf_ticks *ticks, uint64_t tick)
{
    if (ticks->places)
        return ticks->places[tick];
    double place = ticks->first + (double)tick * ticks->step, whole = floor(place + PLACE_SLACK);
    return place - whole < PLACE_SLACK ? whole : place;
}
