/* A layout says where the episodes are, in a container of any format or in a folder of files. Each
 * has a file or a folder here, with its writer if it has one, and a row in table.c. */
#ifndef RF_LAYOUT_LAYOUT_H
#define RF_LAYOUT_LAYOUT_H

#include "layout/opener.h"

/* Each function is optional. It fills in the opener's dataset, or gives RF_DECLINED and leaves that
 * as it was. */
typedef struct rf_layout {
    const char *name;

    /* Of arrays in any format. The first that takes them is the layout, unless one is asked for. */
    rf_status (*from_arrays)(const rf_opener *o, const rf_stored_arrays *arrays);
    const char *needs; /* for whoever has asked for it in vain */
    /* Afterwards, once the list is freed. */
    rf_status (*finish)(const rf_opener *o);

    /* The others set the dataset's layout themselves, and but for the first its format too. */
    /* Of a container in a format that it knows, before any arrays are listed. */
    rf_status (*from_container)(const rf_opener *o);
    /* Of a folder, whose entries the opener has. */
    rf_status (*from_folder)(const rf_opener *o);
    /* Whether a folder with these entries looks like one, so that its files are not taken alone. */
    bool (*claims_folder)(const rf_names *entries);
    /* Of a folder on a server that gives no listings. */
    rf_status (*from_unlisted)(const rf_opener *o);
    /* Of a file that has no format's signature. */
    rf_status (*from_file)(const rf_opener *o, rf_cursor head);
    const char *noun; /* of such a file */

    /* Whether an entry of a folder is only a part of the dataset that another entry is. */
    bool (*is_companion)(const rf_names *entries, const char *name);
} rf_layout;

/* In the order in which they are tried; NULL past the last. */
const rf_layout *rf_layout_at(size_t index);

/* The one that follows the rule of the user's description. */
extern const rf_layout rf_described_layout;

#endif
