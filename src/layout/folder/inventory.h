/* What lies in a folder and under it, as far as names tell. */
#ifndef RF_LAYOUT_FOLDER_INVENTORY_H
#define RF_LAYOUT_FOLDER_INVENTORY_H

#include "layout/layout.h"

typedef enum rf_item_kind {
    RF_ITEM_CONTAINER,
    RF_ITEM_DATASET, /* a folder that has a layout or a description of its own */
    RF_ITEM_ARRAY,   /* a .npy file */
    RF_ITEM_VIDEO,
    RF_ITEM_FRAME,    /* an image with a number */
    RF_ITEM_METADATA, /* JSON that is named so */
    RF_ITEM_FOREIGN,  /* data in a format that is not read, or a folder that was not looked into */
} rf_item_kind;

typedef struct rf_item {
    char *path;      /* from the folder */
    size_t stem_end; /* where its suffix begins */
    rf_item_kind kind;
    size_t format; /* a container's place in the table of formats */
    bool is_used;
} rf_item;

typedef struct rf_suffix_count {
    char suffix[16];
    size_t files;
} rf_suffix_count;

typedef struct rf_inventory {
    RF_VEC(rf_item) items; /* each folder's in natural order, and what is in one at its place */
    rf_suffix_count suffixes[6]; /* the first that were seen, of any file */
    size_t files;
} rf_inventory;

/* Of the opener's folder. Free it also if this fails. */
rf_status rf_inventory_take(const rf_opener *o, rf_inventory *out);
void rf_inventory_free(rf_inventory *inventory);

static inline bool rf_item_is_at_top(const rf_item *item)
{
    return !strchr(item->path, '/');
}

/* A path less its suffix. */
size_t rf_stem_end(const char *path);

#endif
