/* Finds the manifest of a version. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/lance/table.h"
#include "io/folder.h"

static uint64_t version_of(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    if (!digits || digits > 20 || strcmp(name + digits, ".manifest") != 0)
        return 0;
    uint64_t number = strtoull(name, NULL, 10);
    return digits == 20 ? UINT64_MAX - number : number;
}

typedef struct search {
    rf_plan *plan;
    const rf_source *versions;
    rf_names *found;
    rf_error *err;
} search;

/* RF_ABSENT if there is no such file. Buckets that give no listings refuse what they do not have.
 */
static rf_status look_for(const search *s, const char *name, rf_source **out)
{
    *out = rf_source_create(s->versions, "%s/%s", s->versions->path, name);
    rf_status status = *out ? rf_index_read(s->plan->index, (rf_read){.source = *out}, s->err)
                            : rf_no_memory(s->err);
    return status == RF_ERR_DENIED || (status == RF_OK && (*out)->size == RF_SIZE_UNKNOWN)
               ? RF_ABSENT
               : status;
}

static rf_status try_version(const search *s, uint64_t version)
{
    rf_status status = RF_ABSENT;
    for (int is_old = 0; status == RF_ABSENT && is_old < 2; is_old++) {
        rf_source *source = NULL;
        char *name = rf_format("%0*" PRIu64 ".manifest", is_old ? 1 : 20,
                               is_old ? version : UINT64_MAX - version);
        status = name ? look_for(s, name, &source) : rf_no_memory(s->err);
        rf_source_release(source);
        if (status == RF_OK && RF_VEC_APPEND(*s->found, &name, 1))
            return RF_OK;
        rf_free(name);
    }
    return status == RF_OK ? rf_no_memory(s->err) : status;
}

/* A version that was the newest once, or 1. */
static rf_status read_hint(const search *s, uint64_t *version)
{
    char text[128] = "";
    rf_source *source;
    rf_status status = look_for(s, "latest_version_hint.json", &source);
    if (status == RF_OK)
        status = rf_index_read(s->plan->index,
                               (rf_read){.source = source,
                                         .offset = 0,
                                         .size = rf_min(source->size, sizeof text - 1),
                                         .dest = (uint8_t *)text},
                               s->err);
    rf_source_release(source);
    *version = rf_min(rf_max(strtoull(text + strcspn(text, "0123456789"), NULL, 10), 1), INT64_MAX);
    return status == RF_ABSENT ? RF_OK : status;
}

/* Without a listing. Versions have no gaps from one that is there to the newest. */
static rf_status search_versions(const search *s, uint64_t wanted)
{
    uint64_t known = wanted;
    if (!wanted)
        RF_TRY(read_hint(s, &known));
    RF_TRY(try_version(s, known));
    bool is_bounded = false;
    for (uint64_t step = !wanted; step; step = is_bounded ? step / 2 : step * 2) {
        rf_status status = step > UINT32_MAX ? RF_ABSENT : try_version(s, known + step);
        if (status < 0)
            return status;
        known += status == RF_OK ? step : 0;
        is_bounded |= status == RF_ABSENT;
    }
    return RF_OK;
}

rf_status rf_lance_check_unlisted(rf_plan *plan, const rf_source *folder, rf_error *err)
{
    rf_names names = {0};
    rf_source *versions = rf_source_create(folder, "%s/_versions", folder->path);
    rf_status status =
        versions ? search_versions(&(search){plan, versions, &names, err}, 0) : rf_no_memory(err);
    rf_source_release(versions);
    rf_names_free(&names);
    return status;
}

rf_status rf_lance_find_manifest(rf_plan *plan, const rf_source *versions, uint64_t *version,
                                 rf_source **out, rf_error *err)
{
    rf_names names;
    uint64_t wanted = *version, newest = 0;
    rf_status status = rf_folder_list(plan->index->io, versions, &names, err);
    bool is_unlisted = status == RF_ERR_UNSUPPORTED;
    if (is_unlisted)
        status = search_versions(&(search){plan, versions, &names, err}, wanted);
    const char *found = NULL;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t own = version_of(names.items[i]);
        if (wanted ? own == wanted : own > newest)
            found = names.items[i];
        newest = rf_max(newest, own);
    }
    *version = wanted ? wanted : newest;
    *out = found ? rf_source_create(versions, "%s/%s", versions->path, found) : NULL;
    rf_names_free(&names);
    if (status < 0 && status != RF_ERR_NOT_FOUND)
        return status;
    if (!found && is_unlisted)
        return rf_fail(err, RF_ERR_NOT_FOUND,
                       "the server gives neither a listing nor the manifest of version %" PRIu64,
                       rf_max(wanted, 1));
    if (!newest)
        return rf_fail(err, RF_ERR_FORMAT, "not a Lance table: _versions holds no manifest");
    if (!found)
        return rf_fail(err, RF_ERR_NOT_FOUND,
                       "the table has no version %" PRIu64 "; the newest is %" PRIu64, wanted,
                       newest);
    return *out ? RF_OK : rf_no_memory(err);
}
