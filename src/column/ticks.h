/* The ticks of a steady clock, placed among the rows of episodes that have clocks of their own. */
#ifndef RF_COLUMN_TICKS_H
#define RF_COLUMN_TICKS_H

#include "base/arena.h"
#include "base/error.h"
#include "base/sync.h"

/* When an episode's rows are, in seconds from its first. */
typedef struct rf_clock {
    uint64_t rows;
    double rate;         /* if it is steady */
    const double *times; /* or else these, which never fall */
    double slack;        /* how far rounding may have moved one */
} rf_clock;

double rf_clock_duration(const rf_clock *clock);

/* One episode's ticks. A *place* is a row's number, and a fraction of the time to the next. */
typedef struct rf_ticks {
    uint64_t start, rows; /* of the episode, in its columns */
    double first, step;   /* the places, if its clock is steady */
    const double *places; /* or else these, with that of one more tick */
} rf_ticks;

typedef struct rf_timeline {
    rf_refs refs;
    uint64_t episodes; /* that have been added */
    uint64_t *ends;    /* the number after each one's last tick */
    rf_ticks *ticks;
    double most_step; /* in rows */
    bool has_repeats; /* two ticks may have one row */
    rf_arena places;
} rf_timeline;

/* With space for so many. NULL if memory ran out. */
rf_timeline *rf_timeline_create(uint64_t episodes);
void rf_timeline_release(rf_timeline *timeline);

/* Adds an episode whose rows begin at `start`, with so many ticks from the time `from` on. */
rf_status rf_timeline_add(rf_timeline *timeline, uint64_t start, const rf_clock *clock, double from,
                          double fps, uint64_t count, rf_error *err);

/* Adds an episode of so many rows, from the first of its columns on, whose ticks' places the caller
 * has put in the timeline's arena. */
void rf_timeline_add_places(rf_timeline *timeline, uint64_t rows, const double *places,
                            uint64_t count);

/* Above the last row only for a tick that is later than that. */
double rf_tick_place(const rf_ticks *ticks, uint64_t tick);

#endif
