/* A preview is panels, one below the other. Where there are several, each has a caption under it.
 */
#ifndef RF_PREVIEW_SHEET_H
#define RF_PREVIEW_SHEET_H

#include <reelfeed/batch.h>

#include "base/text.h"
#include "base/vec.h"

#define RF_CAPTION_HEIGHT 18

typedef struct rf_panel {
    size_t width, height;
    uint8_t *pixels; /* RGB */
    rf_text caption;
} rf_panel;

/* Zero it to begin. */
typedef RF_VEC(rf_panel) rf_sheet;

/* sheet.c */
/* A black one, which lasts until the next is added. */
rf_status rf_sheet_add(rf_sheet *sheet, size_t width, size_t height, rf_panel **out, rf_error *err);
size_t rf_sheet_width(const rf_sheet *sheet);
rf_status rf_sheet_encode(const rf_sheet *sheet, uint8_t **png, size_t *size, rf_error *err);
void rf_sheet_free(rf_sheet *sheet);

/* frames.c: the array's last `rank` axes are an image. */
rf_status rf_sheet_add_frames(rf_sheet *sheet, const rf_array *array, uint32_t rank, uint32_t size,
                              rf_error *err);
/* plot.c: a line for each of a row's `width` numbers, which is broken after every `run` rows. */
rf_status rf_sheet_add_plot(rf_sheet *sheet, const rf_array *array, size_t width, size_t run,
                            rf_error *err);
/* caption.c: into RF_CAPTION_HEIGHT lines of pixels. */
void rf_draw_caption(const char *text, uint8_t *pixels, size_t width);

#endif
