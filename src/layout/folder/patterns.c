/* The files that a pattern matches. Each of its names is the shell's, in any letter case, and "**"
 * is any number of folders. A brace list, as WebDataset has them, names files that must be there.
 */
#include <fnmatch.h>
#include <inttypes.h>
#include <libavutil/avstring.h>
#include <stdlib.h>

#include "base/wait.h"
#include "layout/folder/folder.h"
#include "layout/naming.h"

#define MOST_LISTED_FILES ((uint64_t)1 << 20)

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

typedef struct brace_list {
    size_t start, end; /* in the pattern */
    int digits;
    uint64_t first, last;
} brace_list;

static bool find_brace_list(const char *pattern, brace_list *out)
{
    const char *open = strchr(pattern, '{');
    size_t first = open ? strspn(open + 1, RF_DIGITS) : 0;
    if (!first || strncmp(open + 1 + first, "..", 2) != 0)
        return false;
    const char *second = open + 1 + first + 2, *close = second + strspn(second, RF_DIGITS);
    *out = (brace_list){(size_t)(open - pattern), (size_t)(close + 1 - pattern), (int)first,
                        strtoull(open + 1, NULL, 10), strtoull(second, NULL, 10)};
    return close > second && *close == '}';
}

bool rf_has_brace_list(const char *name, size_t length)
{
    brace_list list;
    return find_brace_list(name, &list) && list.end <= length;
}

static rf_status expand(const rf_opener *o, const char *pattern, brace_list list, rf_names *out)
{
    if (list.last < list.first || list.last - list.first >= MOST_LISTED_FILES ||
        strpbrk(pattern + list.end, "{*"))
        return rf_fail(
            o->err, RF_ERR_ARGUMENT,
            "a path takes one brace list, of up to 2^20 rising numbers, and then no wildcard");
    for (uint64_t i = 0; i <= list.last - list.first; i++)
        if (!rf_names_add(out, rf_format("%.*s%0*" PRIu64 "%s", (int)list.start, pattern,
                                         list.digits, list.first + i, pattern + list.end)))
            return rf_no_memory(o->err);
    return RF_OK;
}

rf_status rf_find_files(const rf_opener *o, const char *pattern, rf_names *out)
{
    brace_list list;
    if (find_brace_list(pattern, &list))
        return expand(o, pattern, list, out);
    const rf_source *root = o->dataset->source;
    const char *deep = strstr(pattern, "**/");
    RF_TRY(search_folder(&(search){o, strlen(root->path), out}, root, pattern, 0));
    if (deep && strstr(deep + 3, "/**/")) /* then a file may match in several ways */
        rf_names_sort(out);
    return out->count ? RF_OK : rf_fail(o->err, RF_ERR_NOT_FOUND, "no file matches '%s'", pattern);
}
