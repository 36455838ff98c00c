/* A folder in which another program keeps copies of a store's files. It may have only some of them.
 * Offline, its listing of them, if it has one, tells those that are absent from those never
 * fetched. */
#ifndef RF_IO_MIRROR_H
#define RF_IO_MIRROR_H

#include "base/names.h"
#include "io/source.h"

/* Zeroed, there is none. */
typedef struct rf_mirror {
    char *folder;
    char *absences;  /* a folder with a mark for each file that the store has said is not there */
    bool is_offline; /* it is all there is */
    rf_names tree;   /* and then all the store's files, sorted by bytes, if it lists them */
    /* For messages. */
    const char *name, *why_offline;
} rf_mirror;

void rf_mirror_free(rf_mirror *mirror);
/* Sets the source's copy, if there is one to read. False if memory ran out. */
bool rf_mirror_find_copy(rf_source *source);
bool rf_source_is_listed_offline(const rf_source *source);
/* For such a source. RF_ABSENT if it is no folder. `names` may be NULL. */
rf_status rf_mirror_list(const rf_source *folder, rf_names *names, rf_error *err);
/* For a file that was not found: fails if the store has it, and only the copy is missing. */
rf_status rf_mirror_check_absent(const rf_source *file, rf_error *err);
/* Offline and with no listing, it may be unable to say which files it lacks. */
bool rf_source_is_surely_absent(const rf_source *not_found);
/* The mirror's name if so, and else NULL. */
const char *rf_source_partial_mirror(const rf_source *folder);

#endif
