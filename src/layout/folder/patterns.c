/* The files that a pattern matches. Each of its names is the shell's, in any letter case, and "**"
 * is any number of folders. */
#include <fnmatch.h>
#include <libavutil/avstring.h>

#include "base/wait.h"
#include "layout/folder/folder.h"

typedef struct search {
    const rf_opener *o;
    size_t root_length;
    rf_names *out;
} search;

static void to_lower_case(rf_path *out, const char *text, size_t length)
{
    length = rf_min(length, sizeof out->chars - 1);
    for (size_t i = 0; i < length; i++)
        out->chars[i] = (char)av_tolower(text[i]);
    out->chars[length] = '\0';
}

/* Against the pattern's first name. */
static bool matches(const char *pattern, const char *name)
{
    rf_path first, own;
    to_lower_case(&first, pattern, strcspn(pattern, "/"));
    to_lower_case(&own, name, strlen(name));
    return fnmatch(first.chars, own.chars, 0) == 0;
}

static rf_status search_folder(const search *s, const rf_source *folder, const char *pattern,
                               int depth);

/* It may be no folder. */
static rf_status enter(const search *s, const rf_source *folder, const char *name,
                       const char *pattern, int depth)
{
    const rf_opener *o = s->o;
    rf_source *inner = rf_source_create(folder, "%s/%s", folder->path, name);
    rf_status status =
        inner ? rf_folder_check(o->plan->index->io, inner, o->err) : rf_no_memory(o->err);
    if (status == RF_OK)
        status = search_folder(s, inner, pattern, depth + 1);
    rf_source_release(inner);
    return status == RF_ABSENT ? RF_OK : status;
}

/* Looking at each of many files would take long, and on a server a request. */
static bool is_plainly_a_file(const char *name)
{
    return rf_video_has_name(name) || rf_image_has_name(name) || rf_path_has_suffix(name, ".txt") ||
           rf_path_has_suffix(name, ".json");
}

static rf_status try_entry(const search *s, const rf_source *folder, const char *name,
                           const char *pattern, int depth)
{
    bool is_deep = strncmp(pattern, "**/", 3) == 0;
    if (is_deep && !is_plainly_a_file(name) && strcmp(name, "__MACOSX") != 0)
        RF_TRY(enter(s, folder, name, pattern, depth));
    while (strncmp(pattern, "**/", 3) == 0)
        pattern += 3;
    const char *slash = strchr(pattern, '/'), *inside = folder->path + s->root_length;
    if (!matches(pattern, name))
        return RF_OK;
    if (slash)
        return enter(s, folder, name, slash + 1, depth);
    return rf_names_add(s->out,
                        rf_format("%s%s%s", inside + (*inside == '/'), *inside ? "/" : "", name))
               ? RF_OK
               : rf_no_memory(s->o->err);
}

static rf_status search_folder(const search *s, const rf_source *folder, const char *pattern,
                               int depth)
{
    const rf_opener *o = s->o;
    rf_names own = {0};
    if (depth > RF_MAX_NESTING)
        return rf_fail(o->err, RF_ERR_UNSUPPORTED, "%s: folders are nested too deep", folder->path);
    RF_TRY(rf_check_in(NULL, o->err));
    rf_status status = depth ? rf_folder_list(o->plan->index->io, folder, &own, o->err) : RF_OK;
    const rf_names *names = depth ? &own : o->entries;
    for (size_t i = 0; status == RF_OK && i < names->count; i++)
        status = try_entry(s, folder, names->items[i], pattern, depth);
    rf_names_free(&own);
    return status;
}

rf_status rf_find_files(const rf_opener *o, const char *pattern, rf_names *out)
{
    const rf_source *root = o->dataset->source;
    const char *deep = strstr(pattern, "**/");
    RF_TRY(search_folder(&(search){o, strlen(root->path), out}, root, pattern, 0));
    if (deep && strstr(deep + 3, "/**/")) /* then a file may match in several ways */
        rf_names_sort(out);
    return out->count ? RF_OK : rf_fail(o->err, RF_ERR_NOT_FOUND, "no file matches '%s'", pattern);
}
