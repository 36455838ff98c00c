#include "io/archive.h"

#include <stdlib.h>

#include "io/inflating.h"
#include "os/path.h"

typedef rf_archive_member member;

typedef struct rf_archive {
    rf_refs refs;
    rf_source *file;
    rf_byte_vec index;      /* which has the paths */
    RF_VEC(member) members; /* by path */
} rf_archive;

bool rf_archive_index_add(rf_byte_vec *index, member m)
{
    const uint64_t numbers[] = {m.offset, m.size, m.deflated_size, m.crc};
    while (*m.path == '/' || strncmp(m.path, "./", 2) == 0)
        m.path++;
    return RF_VEC_APPEND(*index, numbers, sizeof numbers) &&
           RF_VEC_APPEND(*index, m.path, strlen(m.path) + 1);
}

bool rf_archive_index_next(rf_cursor *index, member *out)
{
    if (!index->left)
        return false;
    out->offset = rf_take_u64(index);
    out->size = rf_take_u64(index);
    out->deflated_size = rf_take_u64(index);
    out->crc = rf_take_u64(index);
    out->path = rf_take_string(index);
    return !index->failed;
}

void rf_archive_release(rf_archive *archive)
{
    if (!archive || !rf_unref(&archive->refs))
        return;
    rf_source_release(archive->file);
    rf_free(archive->index.items);
    rf_free(archive->members.items);
    rf_free(archive);
}

/* Of those with one path, the last that was added comes first, and so is the one that is found. */
static int by_path(const void *first, const void *second)
{
    const member *a = first, *b = second;
    int order = strcmp(a->path, b->path);
    return order ? order : (a->path < b->path) - (a->path > b->path);
}

static rf_status list_members(rf_archive *archive, rf_cursor index, rf_error *err)
{
    if (!RF_VEC_APPEND(archive->index, index.at, index.left))
        return rf_no_memory(err);
    rf_cursor c = rf_cursor_over(archive->index.items, index.left);
    bool fits = true;
    for (member m; rf_archive_index_next(&c, &m);) {
        fits &=
            rf_within(m.offset, m.deflated_size ? m.deflated_size : m.size, archive->file->size) &&
            (!m.deflated_size || m.size <= RF_MOST_DEFLATED_BYTES);
        if (rf_path_stays_inside(m.path, strlen(m.path)) && !RF_VEC_APPEND(archive->members, &m, 1))
            return rf_no_memory(err);
    }
    if (c.failed || !fits)
        return rf_fail(err, RF_ERR_CORRUPT, "its index in the index folder is damaged");
    if (!archive->members.count)
        return rf_fail(err, RF_ERR_FORMAT, "the archive has no files");
    qsort(archive->members.items, archive->members.count, sizeof(member), by_path);
    return RF_OK;
}

rf_status rf_archive_open(rf_source *file, rf_cursor index, rf_source **out, rf_error *err)
{
    if (file->deflated_size)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "an archive that is itself deflated in a zip file is not read");
    rf_archive *archive = rf_calloc(1, sizeof *archive);
    if (!archive)
        return rf_no_memory(err);
    archive->refs = 1;
    archive->file = rf_source_retain(file);
    rf_status status = list_members(archive, index, err);
    const rf_source near = {.store = file->store, .archive = archive};
    if (status == RF_OK && !(*out = rf_source_create(&near, "%s", file->path)))
        status = rf_no_memory(err);
    rf_archive_release(archive);
    return status;
}

static const char *path_inside(const rf_source *source)
{
    const char *path = source->path + strlen(source->archive->file->path);
    return path + (*path == '/');
}

static size_t first_from(const rf_archive *archive, const char *path)
{
    size_t low = 0;
    for (size_t high = archive->members.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(archive->members.items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void rf_archive_adopt(const rf_source *near, rf_source *source)
{
    rf_archive *archive = near ? near->archive : NULL;
    if (!archive || !rf_path_is_under(source->path, archive->file->path))
        return;
    rf_ref(&archive->refs);
    source->archive = archive;
    /* An archive may itself be a member of one. */
    source->outer = archive->file->outer ? archive->file->outer : archive->file;
    size_t at = first_from(archive, path_inside(source));
    if (at == archive->members.count ||
        strcmp(archive->members.items[at].path, path_inside(source)) != 0)
        return;
    source->offset_in_outer = archive->file->offset_in_outer + archive->members.items[at].offset;
    source->size = archive->members.items[at].size;
    source->deflated_size = archive->members.items[at].deflated_size;
    source->crc = (uint32_t)archive->members.items[at].crc;
    source->version = 1;
}

/* Gives the members under a folder, and the length of what their paths begin with. */
static size_t find_under(const rf_source *folder, size_t *first, size_t *end)
{
    const rf_archive *archive = folder->archive;
    const char *inside = path_inside(folder);
    *first = *inside ? first_from(archive, rf_path_of("%s/", inside).chars) : 0;
    *end = *inside ? first_from(archive, rf_path_of("%s%c", inside, '/' + 1).chars)
                   : archive->members.count;
    return strlen(inside) + !!*inside;
}

rf_status rf_archive_list(const rf_source *folder, rf_names *names, rf_error *err)
{
    size_t first, end, skip = find_under(folder, &first, &end);
    for (size_t i = first; names && i < end; i++) {
        const char *name = folder->archive->members.items[i].path + skip;
        const char *last = names->count ? names->items[names->count - 1] : "";
        size_t length = strcspn(name, "/");
        bool is_new = strncmp(last, name, length) != 0 || last[length];
        if (length && is_new && *name != '.' && !rf_names_add(names, rf_strndup(name, length)))
            return rf_no_memory(err);
    }
    return first < end ? RF_OK : RF_ABSENT;
}

uint64_t rf_archive_bytes(const rf_source *source)
{
    size_t first, end;
    find_under(source, &first, &end);
    uint64_t bytes = source->size == RF_SIZE_UNKNOWN ? 0 : source->size;
    for (size_t i = first; i < end; i++)
        bytes = rf_add(bytes, source->archive->members.items[i].size);
    return bytes;
}
