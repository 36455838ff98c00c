/* A format is a way to store named arrays, and knows nothing of episodes. Each has a folder here,
 * with its reader and whatever writes its bytes, and a row in table.c. */
#ifndef RF_FORMAT_FORMAT_H
#define RF_FORMAT_FORMAT_H

#include "base/names.h"
#include "column/arrays.h"

/* Says which groups and arrays are wanted, by their paths. Nothing under one that is not is asked
 * about. Zeroed, it wants all. */
typedef struct rf_path_filter {
    bool (*wants)(const void *user, const char *path);
    const void *user;
} rf_path_filter;

static inline bool rf_path_passes(rf_path_filter filter, const char *path)
{
    return !filter.wants || filter.wants(filter.user, path);
}

/* An open file or folder. It begins the format's own struct. */
typedef struct rf_container {
    const struct rf_container_format *format;
    rf_source *source;
    bool is_folder;
    rf_path_filter filter;   /* only while it is opened */
    const rf_names *members; /* of a format that is a folder of files: their paths in it */
    uint64_t version;        /* of a format that has them, the one that is open; else 0 */
} rf_container;

typedef struct rf_attributes {
    rf_stored_arrays values; /* in natural order; each has a column */
    bool has_unsupported;    /* which are left out */
} rf_attributes;

/* Whether an attribute of this group or array is of interest. The root's name is "". */
typedef bool rf_attribute_filter(const void *user, const char *object, const char *name);

/* Every function that takes a plan waits for its reads. */
typedef struct rf_container_format {
    const char *name;
    const char *noun,
        *plural;            /* "an HDF5 file", "HDF5 files". Only a format of files has the first */
    size_t container_bytes; /* of its own struct, if it has one */

    /* How it is found. A file is offered to the formats whose signature it has, and at last to
     * those that have a noun but no signature. */
    bool (*has_signature)(rf_cursor head);
    bool may_be_folder;
    const char *marker;      /* an entry that makes a folder one of these, whatever else it holds */
    const char *suffixes[2]; /* a folder with one entry that is named so stands for that */
    bool is_always_folder;   /* so a server need not be asked for a file with the suffix */
    bool is_last_resort;     /* such files often lie beside a dataset of another kind */

    bool is_table;     /* all its arrays have the same rows */
    bool takes_filter; /* and may then leave out what is not wanted */

    /* What its files can be relied on for. */
    bool stores_all_rows;  /* a short file cannot have many */
    bool marks_unfinished; /* it says if a writer has it open, so any other file is complete */

    /* Optional. The version is the one that was asked for, or 0. Either of the first two gives
     * RF_DECLINED if the source is not of this format after all. */
    rf_status (*open)(rf_container *container, rf_plan *plan, uint64_t version, rf_error *err);
    /* Reads no data. `raw` ends with NULL, and names those whose lists are not to become axes. */
    rf_status (*list)(rf_container *container, rf_plan *plan, const char *const *raw,
                      rf_stored_arrays *out, rf_error *err);
    /* Optional: frees its own fields, also after `open` has failed. */
    void (*close)(rf_container *container);

    /* Optional: the other files that its arrays lie in; NULL past the last. */
    rf_source *(*linked_file_at)(const rf_container *container, size_t index);

    /* Optional, for files that may grow while they are read: notes where the arrays lie that a
     * layout has taken (io/watch.h), and where an attribute of the root does. */
    rf_status (*watch_arrays)(rf_container *container, rf_error *err);
    rf_status (*watch_attribute)(rf_container *container, const rf_stored_array *attribute,
                                 rf_error *err);

    /* Optional: those of a group or an array. RF_ABSENT if there is no such object. */
    rf_status (*list_attributes)(const rf_container *container, rf_plan *plan, const char *object,
                                 rf_attributes *out, rf_error *err);
    /* Optional: whether any object has one that passes the filter, or that cannot be listed. */
    rf_status (*has_attribute)(const rf_container *container, rf_plan *plan,
                               rf_attribute_filter *filter, const void *user, bool *out,
                               rf_error *err);
} rf_container_format;

/* In the order in which they are tried; NULL past the last. */
const rf_container_format *rf_format_at(size_t index);
bool rf_format_has_suffix(const rf_container_format *format, const char *name);

/* A version of 0 is the newest. */
rf_status rf_container_open(rf_container wanted, rf_plan *plan, rf_container **out, rf_error *err);
void rf_container_close(rf_container *container);

#endif
