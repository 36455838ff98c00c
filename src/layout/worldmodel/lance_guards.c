/* What of a Lance dataset may be replaced: the files that Lance itself makes, in the main table and
 * in those beside it that are shown to be its side tables. */
#include <regex.h>

#include "format/lance/write_table.h"
#include "layout/log/log.h"
#include "layout/worldmodel/lance.h"
#include "layout/worldmodel/lance_guards.h"
#include "layout/worldmodel/names.h"

rf_path rf_side_table_path(const char *table, const char *ending)
{
    if (!rf_path_has_suffix(table, ".lance"))
        return (rf_path){""};
    return rf_path_of("%.*s%s.lance", (int)(strlen(table) - strlen(".lance")), table, ending);
}

rf_path rf_table_in_folder(const char *folder)
{
    return rf_path_of("%s/%s.lance", folder, rf_path_name(folder));
}

#define ID "[-0-9a-f]+"

/* The paths in a table that Lance makes. */
static struct {
    regex_t folders, marked_files, other_files; /* the second end with "LANC" */
    bool are_compiled;
} own_paths;

static void compile_own_paths(void)
{
    int flags = REG_EXTENDED | REG_NOSUB;
    own_paths.are_compiled =
        regcomp(&own_paths.folders,
                "^(data|_versions|_transactions|_deletions|_indices|_refs"
                "|(data|_indices)/" ID "|_refs/(tags|branches))$",
                flags) == 0 &&
        regcomp(&own_paths.marked_files,
                "^(data/[^/]*\\.lance|_versions/[^/]*\\.manifest(-[^/]*)?|_latest\\.manifest)$",
                flags) == 0 &&
        regcomp(&own_paths.other_files,
                "^(_versions/latest_version_hint\\.json"
                "|data/" ID "/[0-9a-f]+\\.blob"
                "|_transactions/[0-9]+-" ID "\\.txn"
                "|_deletions/[0-9]+-[0-9]+-[0-9]+\\.(arrow|bin)"
                "|_indices/" ID "/[^/]*\\.(idx|lance)"
                "|_refs/(tags|branches)/[^/]*\\.json)$",
                flags) == 0;
}

static bool matches(const regex_t *pattern, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_own_paths);
    return own_paths.are_compiled && regexec(pattern, name, 0, NULL, 0) == 0;
}

static bool table_owns(const void *unused, const char *name, const rf_walk_entry *entry)
{
    if (S_ISDIR(entry->info.st_mode))
        return matches(&own_paths.folders, name);
    if (matches(&own_paths.marked_files, name))
        return rf_has_magic(entry->path, "LANC", -4);
    return matches(&own_paths.other_files, name);
}

static rf_status guard_table(const char *table, rf_error *err)
{
    return rf_check_all_owned(table, table_owns, NULL, err);
}

typedef enum side_kind {
    NO_SIDE,
    OWN_SIDE,
    NAMESAKE, /* a dataset of its own, which readers pass over */
    UNPROVEN,
} side_kind;

static rf_status has_a_row_an_episode(const char *path, bool *out, rf_error *err)
{
    rf_dataset *dataset = NULL;
    rf_status status = rf_dataset_open_as_stored(path, NULL, &dataset, NULL);
    *out = status == RF_OK && dataset->info.rows == dataset->info.episodes;
    rf_dataset_release(dataset);
    return status == RF_ERR_NOMEM ? rf_no_memory(err) : RF_OK;
}

/* One whose main table has gone is known only by its writer's name. */
static rf_status classify_side(const char *main, const char *ending, side_kind *out, rf_error *err)
{
    rf_path path = rf_side_table_path(main, ending);
    *out = rf_is_taken(path.chars) ? UNPROVEN : NO_SIDE;
    if (*out == NO_SIDE)
        return RF_OK;
    rf_own_plan own;
    rf_lance_table *table = NULL;
    rf_error failure;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_source *folder = rf_source_create(NULL, "%s", path.chars);
    rf_status status =
        folder ? rf_lance_open(&own.plan, folder, 0, &table, &failure) : RF_ERR_NOMEM;
    rf_source_release(folder);
    rf_own_plan_end(&own);
    if (status != RF_OK)
        return status == RF_ERR_NOMEM ? rf_no_memory(err) : RF_OK;
    bool is_own = rf_lance_is_written_here(table);
    if (rf_lance_is_namesake(table, ending))
        *out = NAMESAKE;
    else if (!is_own && rf_has_entry(main, "_versions") && strcmp(ending, RF_EPISODES_ENDING) == 0)
        status = has_a_row_an_episode(path.chars, &is_own, err);
    else
        is_own |= rf_has_entry(main, "_versions");
    if (is_own && *out != NAMESAKE)
        *out = OWN_SIDE;
    rf_lance_release(table);
    return status;
}

rf_status rf_guard_side(const char *table, const char *ending, bool *may_go, rf_error *err)
{
    side_kind kind;
    RF_TRY(classify_side(table, ending, &kind, err));
    rf_path path = rf_side_table_path(table, ending);
    *may_go = kind != NAMESAKE;
    if (kind == UNPROVEN)
        return rf_fail(err, RF_ERR_EXISTS,
                       "%s may be no part of a dataset %s, and would be read as one: move it away",
                       path.chars, rf_path_name(table));
    return kind == OWN_SIDE ? guard_table(path.chars, err) : RF_OK;
}

rf_status rf_guard_side_name(const char *table, const char *ending, rf_error *err)
{
    side_kind kind;
    RF_TRY(classify_side(table, ending, &kind, err));
    if (kind != NAMESAKE)
        return RF_OK;
    return rf_fail(err, RF_ERR_EXISTS,
                   "%s is a dataset of its own, and %s needs that name for a table: rename one",
                   rf_side_table_path(table, ending).chars, rf_path_name(table));
}

static const char *const endings[] = {RF_EPISODES_ENDING, RF_VIDEOS_ENDING};

/* Of a folder for tables. One that is not named after it may be anybody's. */
typedef struct tables {
    rf_path main;
    bool has_side[RF_COUNT_OF(endings)];
} tables;

static bool tables_own(const void *owner, const char *name, const rf_walk_entry *entry)
{
    const tables *t = owner;
    const char *inside = strchr(name, '/');
    rf_path top = rf_path_of("%.*s", (int)strcspn(name, "/"), name);
    if (strcmp(top.chars, rf_path_name(rf_log_beside(t->main.chars).chars)) == 0)
        return !inside || rf_log_owns(inside + 1);
    bool is_own = strcmp(top.chars, rf_path_name(t->main.chars)) == 0;
    for (size_t i = 0; i < RF_COUNT_OF(endings); i++)
        is_own |= t->has_side[i] &&
                  strcmp(top.chars,
                         rf_path_name(rf_side_table_path(t->main.chars, endings[i]).chars)) == 0;
    return is_own && (inside ? table_owns(NULL, inside + 1, entry) : S_ISDIR(entry->info.st_mode));
}

static rf_status guard_folder_of_tables(const char *path, rf_error *err)
{
    tables t = {.main = rf_table_in_folder(path)};
    if (rf_has_entry(t.main.chars, "_versions")) {
        /* A writer that appends has its stage in here. This fails if it lives, or else tidies up.
         */
        rf_stage inner = {0};
        rf_status status = rf_stage_open(&inner, t.main.chars, err);
        if (status == RF_OK)
            status = rf_lance_settle_sides(&inner, t.main.chars, err);
        rf_stage_close(&inner);
        RF_TRY(status);
    }
    for (size_t i = 0; i < RF_COUNT_OF(endings); i++) {
        side_kind kind;
        RF_TRY(classify_side(t.main.chars, endings[i], &kind, err));
        t.has_side[i] = kind == OWN_SIDE;
    }
    return rf_check_all_owned(path, tables_own, &t, err);
}

/* NAME_videos.lance, say, where that holds NAME.lance's videos. */
static rf_status check_is_no_side(const char *target, rf_error *err)
{
    for (size_t i = 0; i < RF_COUNT_OF(endings); i++) {
        rf_path suffix = rf_path_of("%s.lance", endings[i]);
        if (!rf_path_has_suffix(target, suffix.chars))
            continue;
        rf_path main =
            rf_path_of("%.*s.lance", (int)(strlen(target) - strlen(suffix.chars)), target);
        side_kind kind = NO_SIDE;
        if (rf_has_entry(main.chars, "_versions"))
            RF_TRY(classify_side(main.chars, endings[i], &kind, err));
        if (kind == OWN_SIDE)
            return rf_fail(err, RF_ERR_EXISTS, "%s is a part of %s, and will not be replaced",
                           target, rf_path_name(main.chars));
    }
    return RF_OK;
}

rf_status rf_lance_check_replaceable(const char *path, rf_error *err)
{
    if (!rf_is_folder(path))
        return RF_DECLINED;
    if (rf_has_entry(path, rf_lance_format.marker))
        return guard_table(path, err);
    return guard_folder_of_tables(path, err);
}

rf_status rf_guard_sides(const char *target, bool may_replace, rf_error *err)
{
    RF_TRY(check_is_no_side(target, err));
    for (size_t i = 0; i < RF_COUNT_OF(endings); i++) {
        rf_path side = rf_side_table_path(target, endings[i]);
        bool may_go;
        RF_TRY(rf_guard_side(target, endings[i], &may_go, err));
        if (!may_replace && may_go && rf_is_taken(side.chars))
            return rf_refuse_existing(side.chars, err);
    }
    return RF_OK;
}
