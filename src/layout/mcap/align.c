/* The times of an episode's rows, and each topic's latest message at those. */
#include <math.h>

#include "column/resampled.h"
#include "layout/mcap/mcap.h"

#define MOST_EPISODE_ROWS ((uint64_t)1 << 24)

static rf_status add_row(rf_row_times *rows, uint64_t time, rf_error *err)
{
    return RF_VEC_APPEND(rows->times, &time, 1) &&
                   RF_VEC_APPEND(rows->is_fresh, &(uint8_t){true}, 1)
               ? RF_OK
               : rf_no_memory(err);
}

/* Rows begin once every topic has had a message, so that none shows the future. */
rf_status rf_row_times_add(rf_row_times *rows, rf_topic *const *topics, size_t count,
                           const rf_topic *leader, double fps, rf_error *err)
{
    uint64_t start = 0, end = 0, before = rows->times.count;
    for (size_t i = 0; i < count; i++) {
        start = rf_max(start, rf_topic_time(topics[i], 0));
        end = rf_max(end, rf_topic_time(topics[i], topics[i]->messages.count - 1));
    }
    if (!(fps > 0)) {
        for (size_t m = 0; m < leader->messages.count; m++)
            if (rf_topic_time(leader, m) >= start)
                RF_TRY(add_row(rows, rf_topic_time(leader, m), err));
        return rows->times.count == before ? add_row(rows, start, err) : RF_OK;
    }
    double span = (double)(end - start), step = (double)RF_NS_PER_SECOND / fps;
    if (span / step >= (double)MOST_EPISODE_ROWS || end > INT64_MAX)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its messages span %.0f s, which would be over 2^24 rows: is a clock wrong?",
                       span / (double)RF_NS_PER_SECOND);
    for (uint64_t k = 0; round((double)k * step) <= span; k++)
        RF_TRY(add_row(rows, start + (uint64_t)round((double)k * step), err));
    return RF_OK;
}

rf_status rf_align_column(rf_column *messages, const rf_topic *topic, rf_row_times *rows,
                          uint64_t first, uint64_t max_age, rf_column **out, rf_error *err)
{
    uint64_t count = rows->times.count - first, last = topic->messages.count - 1;
    rf_timeline *timeline = rf_timeline_create(1);
    double *places =
        timeline ? rf_arena_take_aligned(&timeline->places, (count + 1) * sizeof *places) : NULL;
    if (!places) {
        rf_timeline_release(timeline);
        return rf_no_memory(err);
    }
    for (uint64_t i = 0, m = 0; i < count; i++) {
        uint64_t time = rows->times.items[first + i];
        while (m < last && rf_topic_time(topic, m + 1) <= time)
            m++;
        places[i] = places[i + 1] = (double)m;
        /* What is sent only once, such as a calibration, holds for good. */
        if (last && time - rf_topic_time(topic, m) > max_age)
            rows->is_fresh.items[first + i] = false;
    }
    rf_timeline_add_places(timeline, last + 1, places, count);
    rf_status status =
        rf_resampled_column_create(messages, timeline, RF_BETWEEN_LATEST, NULL, out, err);
    rf_timeline_release(timeline);
    return status;
}
