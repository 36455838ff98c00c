/* What each video has, which takes a look inside it. Where there are many, the results are kept in
 * the index folder, in blocks that end where a path's hash says. So a video that is added or
 * changed costs one block, a scan that is killed keeps its finished ones, and ranks share them. */
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>

#include "base/wait.h"
#include "base/xxh3.h"
#include "cache/index_folder.h"
#include "io/identity.h"
#include "layout/folder/folder.h"

/* Raise it when a look would give another result, or rf_video_info changes. */
#define VERSION 1
#define LEAST_KEPT_VIDEOS 256
#define MEAN_BLOCK_VIDEOS 2048
#define VIDEOS_A_REPORT 256

typedef struct measuring {
    const rf_opener *o;
    bool needs_all;
    RF_VEC(rf_recording *) wanted;
    size_t first, count; /* the block at hand */
    size_t next;         /* the first of those that are being looked at */
    rf_digest *stamps;   /* of the block's files */
    bool has_stamps;
} measuring;

static rf_status report(const measuring *m, size_t done, rf_error *err)
{
    const rf_dataset_opts *opts = m->o->opts;
    if (opts->on_progress && !opts->on_progress(opts->user, done, m->wanted.count))
        return rf_fail(err, RF_ERR_CANCELLED, "opening was cancelled");
    return rf_check_in(NULL, err);
}

static rf_status look_inside(void *user, size_t i, rf_error *err)
{
    const measuring *m = user;
    rf_recording *r = m->wanted.items[m->next + i];
    rf_status status = rf_video_describe(&r->video, m->o->plan, &r->info, err);
    r->frames = status == RF_OK ? r->info.frames : RF_UNKNOWN;
    return rf_is_lasting_fault(status) && !m->needs_all ? RF_OK : status;
}

static rf_status scan(measuring *m, rf_error *err)
{
    for (size_t end = m->first + m->count, count; m->next < end; m->next += count) {
        count = rf_min(end - m->next, VIDEOS_A_REPORT);
        RF_TRY(rf_index_run(m->o->plan->index, look_inside, m, count, err));
        RF_TRY(report(m, m->next + count, err));
    }
    return RF_OK;
}

/* An rf_video_info for each. One that is damaged has zeros, and is looked at again each time. */
static rf_status make_block(void *user, rf_byte_vec *out, rf_error *err)
{
    measuring *m = user;
    RF_TRY(scan(m, err));
    for (size_t i = m->first; i < m->first + m->count; i++) {
        const rf_recording *r = m->wanted.items[i];
        if (!RF_VEC_APPEND(*out, r->frames == RF_UNKNOWN ? &(rf_video_info){0} : &r->info,
                           sizeof r->info))
            return rf_no_memory(err);
    }
    return RF_OK;
}

static rf_status use_block(measuring *m, rf_cursor bytes, rf_error *err)
{
    for (m->next = m->first; m->next < m->first + m->count; m->next++) {
        rf_recording *r = m->wanted.items[m->next];
        if (rf_video_info_take(&bytes, &r->info))
            r->frames = r->info.frames;
        else
            RF_TRY(rf_index_run(m->o->plan->index, look_inside, m, 1, err));
    }
    return report(m, m->next, err);
}

static rf_status stamp(void *user, size_t i, rf_error *err)
{
    measuring *m = user;
    m->stamps[i] = (rf_digest){0};
    rf_status status = rf_source_stamp(
        m->o->plan->index, m->wanted.items[m->first + i]->video.source, &m->stamps[i], err);
    if (status != RF_ABSENT && !rf_is_lasting_fault(status))
        return status;
    m->has_stamps = false;
    return RF_OK;
}

static rf_status measure_block(measuring *m, rf_error *err)
{
    m->next = m->first;
    m->has_stamps = true;
    RF_TRY(rf_index_run(m->o->plan->index, stamp, m, m->count, err));
    if (!m->has_stamps)
        return scan(m, err);
    rf_digest key = {0};
    const uint64_t versions[] = {VERSION, avformat_version(), avcodec_version()};
    rf_digest_text(&key, "videos " RF_VERSION);
    rf_digest_bytes(&key, versions, sizeof versions);
    rf_digest_bytes(&key, m->stamps, m->count * sizeof *m->stamps);
    rf_byte_vec bytes = {0};
    rf_status status = rf_index_folder_get(key, make_block, m, NULL, &bytes, err);
    if (status == RF_OK && m->next == m->first)
        status = use_block(m, rf_cursor_over(bytes.items, bytes.count), err);
    rf_free(bytes.items);
    return status;
}

static bool ends_block(const rf_recording *r)
{
    const char *path = r->video.source->path;
    return rf_xxh3(path, strlen(path), 0) % MEAN_BLOCK_VIDEOS == 0;
}

static rf_status measure_all(measuring *m, rf_error *err)
{
    size_t all = m->count = m->wanted.count;
    if (all < LEAST_KEPT_VIDEOS)
        return scan(m, err);
    if (!(m->stamps = rf_calloc(all, sizeof *m->stamps)))
        return rf_no_memory(err);
    for (; m->first < all; m->first += m->count) {
        m->count = 1;
        while (m->first + m->count < all && !ends_block(m->wanted.items[m->first + m->count - 1]))
            m->count++;
        RF_TRY(measure_block(m, err));
    }
    return RF_OK;
}

static bool is_wanted(const measuring *m, const rf_recording *r)
{
    return r->camera && r->frames == RF_UNKNOWN &&
           (m->needs_all || rf_droid_has_recorded(r) || rf_opener_wants(m->o, r->camera) ||
            rf_opener_wants(m->o, rf_path_of("next_%s", r->camera).chars));
}

rf_status rf_recordings_measure(const rf_opener *o, rf_recordings *recordings, bool needs_all)
{
    measuring m = {.o = o, .needs_all = needs_all};
    bool ok = true;
    for (size_t i = 0; ok && i < recordings->all.count; i++) {
        rf_recording *r = &recordings->all.items[i];
        ok = !is_wanted(&m, r) || RF_VEC_APPEND(m.wanted, &r, 1);
    }
    rf_status status = ok ? measure_all(&m, o->err) : rf_no_memory(o->err);
    rf_free((void *)m.wanted.items);
    rf_free(m.stamps);
    return status;
}
