#include "os/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "os/system.h"

#define SMALL_FILE_BYTES RF_MIB(1)
/* With more files than this, one call for the whole file system is faster than one for each. */
#define MOST_SINGLE_SYNCS 256

bool rf_exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

bool rf_is_folder(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool rf_has_entry(const char *folder, const char *name)
{
    return rf_exists(rf_path_of("%s/%s", folder, name).chars);
}

bool rf_has_magic(const char *path, const char *magic, off_t offset)
{
    char found[8];
    size_t size = strlen(magic);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool has_it = fd >= 0 && lseek(fd, offset, offset < 0 ? SEEK_END : SEEK_SET) >= 0 &&
                  read(fd, found, size) == (ssize_t)size && memcmp(found, magic, size) == 0;
    if (fd >= 0)
        close(fd);
    return has_it;
}

rf_status rf_read_small_file(const char *path, char **out, rf_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return rf_fail_errno(err, errno, path);
    char *text = rf_malloc(SMALL_FILE_BYTES);
    size_t size = text ? fread(text, 1, SMALL_FILE_BYTES, file) : 0;
    while (size && (uint8_t)text[size - 1] <= ' ')
        size--;
    *out = text && !ferror(file) ? rf_strndup(text, size) : NULL;
    rf_status status = *out           ? RF_OK
                       : ferror(file) ? rf_fail_errno(err, errno, path)
                                      : rf_no_memory(err);
    fclose(file);
    rf_free(text);
    return status;
}

rf_status rf_list_folder(const char *path, rf_names *names, rf_error *err)
{
    DIR *dir = opendir(path);
    if (!dir)
        return rf_fail_errno(err, errno, path);
    rf_status status = RF_OK;
    for (const struct dirent *entry; status == RF_OK && (errno = 0, entry = readdir(dir));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            !rf_names_add(names, rf_strdup(name)))
            status = rf_no_memory(err);
    }
    if (status == RF_OK && errno)
        status = rf_fail_errno(err, errno, path);
    closedir(dir);
    return status;
}

typedef struct walk {
    size_t root_length;
    rf_walk_order order;
    rf_visit_fn *visit;
    void *user;
} walk;

static rf_status walk_from(const walk *w, const char *path, rf_error *err)
{
    const char *name = path + w->root_length;
    rf_walk_entry entry = {.path = path, .name = name + (*name == '/')};
    if (lstat(path, &entry.info) != 0)
        return errno == ENOENT ? RF_OK : rf_fail_errno(err, errno, path);
    if (!S_ISDIR(entry.info.st_mode))
        return w->visit(w->user, &entry, err);
    if (w->order == RF_FOLDERS_FIRST)
        RF_TRY(w->visit(w->user, &entry, err));

    rf_names names = {0};
    rf_status status = rf_list_folder(path, &names, err);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        char *inner = rf_format("%s/%s", path, names.items[i]);
        status = inner ? walk_from(w, inner, err) : rf_no_memory(err);
        rf_free(inner);
    }
    rf_names_free(&names);
    RF_TRY(status);
    return w->order == RF_FOLDERS_LAST ? w->visit(w->user, &entry, err) : RF_OK;
}

rf_status rf_walk(const char *path, rf_walk_order order, rf_visit_fn *visit, void *user,
                  rf_error *err)
{
    walk w = {.root_length = strlen(path), .order = order, .visit = visit, .user = user};
    return walk_from(&w, path, err);
}

rf_status rf_make_folder(const char *path, rf_error *err)
{
    if (rf_exists(path))
        return RF_OK;
    rf_path parent = rf_path_parent(path);
    if (strlen(parent.chars) > 1)
        RF_TRY(rf_make_folder(parent.chars, err));
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return rf_fail_errno(err, errno, path);
    return rf_sync(parent.chars, err);
}

static rf_status remove_entry(void *unused, const rf_walk_entry *entry, rf_error *err)
{
    if (remove(entry->path) != 0 && errno != ENOENT)
        return rf_fail_errno(err, errno, entry->path);
    return RF_OK;
}

rf_status rf_remove_tree(const char *path, rf_error *err)
{
    return rf_walk(path, RF_FOLDERS_LAST, remove_entry, NULL, err);
}

/* Returns an errno, or 0. */
static int sync_with(int (*call)(int), const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* EINVAL: this file system has nothing to do for a folder. */
    int errnum = fd < 0 || (call(fd) != 0 && errno != EINVAL) ? errno : 0;
    if (fd >= 0)
        close(fd);
    return errnum;
}

rf_status rf_sync(const char *path, rf_error *err)
{
    int errnum = sync_with(rf_os_sync, path);
    return errnum ? rf_fail_errno(err, errnum, path) : RF_OK;
}

typedef struct syncing {
    size_t count;
    bool has_synced_all;
} syncing;

static rf_status sync_entry(void *user, const rf_walk_entry *entry, rf_error *err)
{
    syncing *s = user;
    if (++s->count == MOST_SINGLE_SYNCS) {
        int errnum = sync_with(rf_os_sync_file_system, entry->path);
        if (errnum && errnum != ENOSYS)
            return rf_fail_errno(err, errnum, entry->path);
        s->has_synced_all = !errnum;
    }
    return s->has_synced_all ? RF_OK : rf_sync(entry->path, err);
}

rf_status rf_sync_tree(const char *path, rf_error *err)
{
    return rf_walk(path, RF_FOLDERS_LAST, sync_entry, &(syncing){0}, err);
}

static int rename_if_absent(const char *from, const char *to)
{
    int result = rf_os_rename_if_absent(from, to);
    if (result == 0 || errno != ENOSYS)
        return result;
    if (link(from, to) == 0)
        return unlink(from);
    if (!rf_exists(to))
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

rf_status rf_move(const char *from, const char *to, bool may_replace, rf_error *err)
{
    if ((may_replace ? rename : rename_if_absent)(from, to) == 0)
        return rf_sync(rf_path_parent(to).chars, err);
    if (errno == EEXIST || errno == ENOTEMPTY)
        return rf_fail(err, RF_ERR_EXISTS, "%s: another program has made it meanwhile", to);
    return rf_fail_errno(err, errno, to);
}

static rf_status check_name_is_free(void *folder, const rf_walk_entry *entry, rf_error *err)
{
    if (*entry->name && rf_has_entry(folder, entry->name))
        return rf_fail(err, RF_ERR_EXISTS,
                       "%s/%s is no part of the dataset, which needs its name: move it away",
                       (const char *)folder, entry->name);
    return RF_OK;
}

rf_status rf_check_contents_fit(const char *from, const char *to, rf_error *err)
{
    return rf_walk(from, RF_FOLDERS_FIRST, check_name_is_free, (void *)to, err);
}

static rf_status move_entry(void *folder, const rf_walk_entry *entry, rf_error *err)
{
    rf_path path = rf_path_of("%s/%s", (const char *)folder, entry->name);
    if (*entry->name && rename(entry->path, path.chars) != 0)
        return rf_fail_errno(err, errno, path.chars);
    return RF_OK;
}

rf_status rf_move_contents(const char *from, const char *to, rf_error *err)
{
    RF_TRY(rf_walk(from, RF_FOLDERS_FIRST, move_entry, (void *)to, err));
    return rf_sync(to, err);
}
