#include "io/archive.h"

#include <stdlib.h>

#include "io/inflating.h"
#include "os/path.h"

typedef struct member {
    rf_archive_member stored; /* but for its path */
    const rf_source *file;
    size_t path_start; /* among the archive's paths */
    const char *path;
} member;

typedef struct rf_archive {
    rf_refs refs;
    char *path;
    RF_VEC(rf_source *) files;
    RF_VEC(char) paths;
    RF_VEC(member) members; /* by path */
} rf_archive;

bool rf_archive_index_add(rf_byte_vec *index, rf_archive_member m)
{
    const uint64_t numbers[] = {m.offset, m.size, m.deflated_size, m.crc};
    while (*m.path == '/' || strncmp(m.path, "./", 2) == 0)
        m.path++;
    return RF_VEC_APPEND(*index, numbers, sizeof numbers) &&
           RF_VEC_APPEND(*index, m.path, strlen(m.path) + 1);
}

bool rf_archive_index_next(rf_cursor *index, rf_archive_member *out)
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
    for (size_t i = 0; i < archive->files.count; i++)
        rf_source_release(archive->files.items[i]);
    rf_free((void *)archive->files.items);
    rf_free(archive->path);
    rf_free(archive->paths.items);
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

static rf_status add_members(rf_archive *archive, const rf_indexed_file *indexed, rf_error *err)
{
    rf_source *file = indexed->source;
    if (file->deflated_size)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "an archive that is itself deflated in a zip file is not read");
    if (!RF_VEC_APPEND(archive->files, (void *)&file, 1))
        return rf_no_memory(err);
    rf_source_retain(file);
    const char *folder = file->path + strlen(archive->path);
    folder += *folder == '/';
    size_t folder_length = (size_t)(rf_path_name(folder) - folder);
    rf_cursor c = rf_cursor_over(indexed->index.items, indexed->index.count);
    bool fits = true;
    for (rf_archive_member m; rf_archive_index_next(&c, &m);) {
        fits &= rf_within(m.offset, m.deflated_size ? m.deflated_size : m.size, file->size) &&
                (!m.deflated_size || m.size <= RF_MOST_DEFLATED_BYTES);
        member own = {.stored = m, .file = file, .path_start = archive->paths.count};
        if (rf_path_stays_inside(m.path, strlen(m.path)) &&
            !(RF_VEC_APPEND(archive->members, &own, 1) &&
              RF_VEC_APPEND(archive->paths, folder, folder_length) &&
              RF_VEC_APPEND(archive->paths, m.path, strlen(m.path) + 1)))
            return rf_no_memory(err);
    }
    return c.failed || !fits
               ? rf_fail(err, RF_ERR_CORRUPT, "its index in the index folder is damaged")
               : RF_OK;
}

static rf_status list_members(rf_archive *archive, const rf_indexed_file *files, size_t count,
                              rf_error *err)
{
    for (size_t i = 0; i < count; i++)
        RF_TRY(add_members(archive, &files[i], err));
    member *members = archive->members.items;
    if (!archive->members.count)
        return rf_fail(err, RF_ERR_FORMAT, "the archive has no files");
    for (size_t i = 0; i < archive->members.count; i++)
        members[i].path = archive->paths.items + members[i].path_start;
    qsort(members, archive->members.count, sizeof(member), by_path);
    for (const member *m = members + 1; m < members + archive->members.count; m++)
        if (m->file != m[-1].file && strcmp(m->path, m[-1].path) == 0)
            return rf_fail(err, RF_ERR_FORMAT, "%s is in both %s and %s", m->path, m->file->path,
                           m[-1].file->path);
    return RF_OK;
}

rf_status rf_archive_open(const rf_source *top, const rf_indexed_file *files, size_t count,
                          rf_source **out, rf_error *err)
{
    rf_archive *archive = rf_calloc(1, sizeof *archive);
    if (!archive)
        return rf_no_memory(err);
    archive->refs = 1;
    archive->path = rf_strdup(top->path);
    rf_status status = archive->path ? list_members(archive, files, count, err) : rf_no_memory(err);
    const rf_source near = {.store = top->store, .archive = archive};
    if (status == RF_OK && !(*out = rf_source_create(&near, "%s", top->path)))
        status = rf_no_memory(err);
    rf_archive_release(archive);
    return status;
}

static const char *path_inside(const rf_source *source)
{
    const char *path = source->path + strlen(source->archive->path);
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
    if (!archive || !rf_path_is_under(source->path, archive->path))
        return;
    rf_ref(&archive->refs);
    source->archive = archive;
    const member *m = archive->members.items + first_from(archive, path_inside(source));
    bool is_member = m < archive->members.items + archive->members.count &&
                     strcmp(m->path, path_inside(source)) == 0;
    const rf_source *file = is_member ? m->file : archive->files.items[0];
    /* An archive may itself be a member of one. */
    source->outer = file->outer ? file->outer : file;
    if (!is_member)
        return;
    source->offset_in_outer = file->offset_in_outer + m->stored.offset;
    source->size = m->stored.size;
    source->deflated_size = m->stored.deflated_size;
    source->crc = (uint32_t)m->stored.crc;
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
        bytes = rf_add(bytes, source->archive->members.items[i].stored.size);
    return bytes;
}
