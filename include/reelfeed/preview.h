/* Pictures of data, for people: each camera as a contact sheet, and each key of numbers as a plot.
 * Images that are not uint8 are stretched from black to white. */
#ifndef REELFEED_PREVIEW_H
#define REELFEED_PREVIEW_H

#include <reelfeed/clips.h>

typedef struct rf_preview_opts {
    uint64_t struct_size;
    /* Ends with NULL. NULL: all cameras, and up to 16 keys of at most 64 numbers a row. */
    const char *const *keys;
    uint64_t episode; /* of a dataset */
    uint64_t seed;    /* chooses among clips */
    uint32_t frames;  /* the most of each camera, up to 1,024; 0: 32 */
    uint32_t size;    /* the longest that a frame's side is drawn, up to 4,096; 0: 160 */
} rf_preview_opts;

#define RF_PREVIEW_OPTS(...)                                                                       \
    ((rf_preview_opts){.struct_size = sizeof(rf_preview_opts), __VA_ARGS__})

/* Both read, and give the bytes of a PNG file, for free(). RF_ERR_KEY if there is nothing to draw.
 * The first draws from all through an episode, and the second a shuffled batch. */
RF_API rf_status rf_dataset_preview(rf_dataset *dataset, const rf_preview_opts *opts, uint8_t **png,
                                    size_t *png_size, rf_error *err);
RF_API rf_status rf_clips_preview(rf_clips *clips, const rf_preview_opts *opts, uint8_t **png,
                                  size_t *png_size, rf_error *err);

#endif
