/* Where a LeRobot dataset has its files, and which of those are its own. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <regex.h>
#include <stdlib.h>
#include <unistd.h>

#include "layout/lerobot/write/write.h"
#include "transaction/guards.h"

rf_path rf_lerobot_file_path(const rf_lerobot_writer *l, const char *camera, rf_file_place place)
{
    const char *root = l->root.chars;
    if (l->is_v3)
        return rf_path_of("%s/%s%s/chunk-%03" PRIu64 "/file-%03" PRIu64 ".%s", root,
                          camera ? "videos/" : "data", camera ? camera : "", place.chunk,
                          place.file, camera ? "mp4" : "parquet");
    return rf_path_of("%s/%s/chunk-%03" PRIu64 "/%s%sepisode_%06" PRIu64 ".%s", root,
                      camera ? "videos" : "data", place.file / l->chunks_size, camera ? camera : "",
                      camera ? "/" : "", place.file, camera ? "mp4" : "parquet");
}

rf_file_place rf_lerobot_next_place(const rf_lerobot_writer *l, rf_file_place place)
{
    return l->is_v3 && place.file + 1 >= l->chunks_size
               ? (rf_file_place){place.chunk + 1, 0}
               : (rf_file_place){place.chunk, place.file + 1};
}

typedef struct highest {
    bool is_found;
    rf_file_place place;
} highest;

static rf_status note_place(void *user, const rf_walk_entry *entry, rf_error *err)
{
    highest *h = user;
    char *end;
    if (strncmp(entry->name, "chunk-", 6) != 0)
        return RF_OK;
    rf_file_place own = {.chunk = strtoull(entry->name + 6, &end, 10)};
    if (strncmp(end, "/file-", 6) != 0)
        return RF_OK;
    own.file = strtoull(end + 6, NULL, 10);
    if (!h->is_found || own.chunk > h->place.chunk ||
        (own.chunk == h->place.chunk && own.file > h->place.file))
        *h = (highest){true, own};
    return RF_OK;
}

/* LeRobot reads its tables in the order of their names, so a gap is never filled. */
rf_status rf_lerobot_first_free(const rf_transaction *t, const char *folder, rf_file_place *out,
                                rf_error *err)
{
    const rf_lerobot_writer *l = t->target;
    highest h = {0};
    if (l->is_v3 && t->existing) /* the dot follows a link, which a walk does not */
        RF_TRY(rf_walk(rf_path_of("%s/%s/.", t->path.chars, folder).chars, RF_FOLDERS_FIRST,
                       note_place, &h, err));
    *out = h.is_found ? rf_lerobot_next_place(l, h.place)
                      : (rf_file_place){0, l->is_v3 ? 0 : t->episodes_before};
    return RF_OK;
}

static rf_status link_entry(void *user, const rf_walk_entry *entry, rf_error *err)
{
    const rf_lerobot_writer *l = user;
    rf_path to = rf_path_of("%s/%s", l->root.chars, entry->name);
    if (S_ISDIR(entry->info.st_mode)) {
        RF_TRY(rf_make_folder(to.chars, err));
        return chmod(to.chars, (entry->info.st_mode & 07777) | 0700) == 0
                   ? RF_OK
                   : rf_fail_errno(err, errno, to.chars);
    }
    if (rf_is_folder(to.chars))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "%s is a link, through which nothing is appended",
                       entry->path);
    if (rf_exists(to.chars) || linkat(AT_FDCWD, entry->path, AT_FDCWD, to.chars, 0) == 0)
        return RF_OK;
    /* Some file systems have no links, and some allow none to other users' files. */
    return (errno == EPERM || errno == EOPNOTSUPP) && S_ISREG(entry->info.st_mode)
               ? rf_copy_file(entry->path, to.chars, err)
               : rf_fail_errno(err, errno, entry->path);
}

rf_status rf_lerobot_link_old_files(const rf_transaction *t, rf_error *err)
{
    return rf_walk(t->path.chars, RF_FOLDERS_FIRST, link_entry, t->target, err);
}

#define CHUNK "chunk-[0-9]+"
#define CAMERA "[^/]+"

static bool owns(const void *patterns, const char *name, const rf_walk_entry *entry)
{
    return regexec((const regex_t *)patterns + S_ISDIR(entry->info.st_mode), name, 0, NULL, 0) == 0;
}

rf_status rf_lerobot_check_replaceable(const char *path, rf_error *err)
{
    static const char files[] =
        "^(meta/((info|stats|modality)\\.json|tasks\\.(parquet|jsonl)|episodes(_stats)?\\.jsonl)"
        "|" RF_LEROBOT_METADATA "|" RF_LEROBOT_EPISODE_DATA "|(data|meta/episodes)/" CHUNK
        "/(file-|episode_)[0-9]+\\.parquet"
        "|videos/(" CAMERA "/" CHUNK "/file-|" CHUNK "/" CAMERA "/episode_)[0-9]+\\.mp4)$";
    static const char folders[] = "^(meta|(data|meta/episodes)(/" CHUNK ")?"
                                  "|(videos|images)(/" CAMERA "(/" CAMERA ")?)?)$";
    regex_t patterns[2];
    if (!rf_is_folder(path) || !rf_has_entry(path, "meta/info.json"))
        return RF_DECLINED;
    if (regcomp(&patterns[0], files, REG_EXTENDED | REG_NOSUB) != 0)
        return rf_no_memory(err);
    bool is_compiled = regcomp(&patterns[1], folders, REG_EXTENDED | REG_NOSUB) == 0;
    rf_status status =
        is_compiled ? rf_check_all_owned(path, owns, patterns, err) : rf_no_memory(err);
    regfree(&patterns[0]);
    if (is_compiled)
        regfree(&patterns[1]);
    return status;
}
