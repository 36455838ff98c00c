#include "preview/sheet.h"

#include <stdlib.h>

#include "codec/image_encode.h"

#define MOST_PANEL_PIXELS ((uint64_t)1 << 28)
#define LEAST_CAPTIONED_WIDTH 480

rf_status rf_sheet_add(rf_sheet *sheet, size_t width, size_t height, rf_panel **out, rf_error *err)
{
    if (rf_mul(width, height) > MOST_PANEL_PIXELS)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "the preview is too large: ask for fewer or smaller frames");
    rf_panel panel = {.width = width, .height = height, .pixels = rf_calloc(width * height, 3)};
    if (!panel.pixels || !RF_VEC_APPEND(*sheet, &panel, 1)) {
        rf_free(panel.pixels);
        return rf_no_memory(err);
    }
    *out = &sheet->items[sheet->count - 1];
    return RF_OK;
}

size_t rf_sheet_width(const rf_sheet *sheet)
{
    size_t width = sheet->count == 1 ? 0 : LEAST_CAPTIONED_WIDTH;
    for (size_t i = 0; i < sheet->count; i++)
        width = rf_max(width, sheet->items[i].width);
    return width;
}

static void stack(const rf_sheet *sheet, size_t width, uint8_t *line)
{
    for (const rf_panel *p = sheet->items; p < sheet->items + sheet->count; p++) {
        for (size_t y = 0; y < p->height; y++, line += width * 3)
            memcpy(line, p->pixels + y * p->width * 3, p->width * 3);
        if (sheet->count == 1)
            return;
        rf_draw_caption(p->caption.chars, line, width);
        line += width * 3 * RF_CAPTION_HEIGHT;
    }
}

rf_status rf_sheet_encode(const rf_sheet *sheet, uint8_t **png, size_t *size, rf_error *err)
{
    if (!sheet->count)
        return rf_fail(err, RF_ERR_KEY, "there are no images or numbers to draw");
    size_t width = rf_sheet_width(sheet), height = 0;
    for (size_t i = 0; i < sheet->count; i++)
        height += sheet->items[i].height + (sheet->count > 1 ? RF_CAPTION_HEIGHT : 0);
    uint8_t *pixels = rf_calloc(width * height, 3);
    if (!pixels)
        return rf_no_memory(err);
    stack(sheet, width, pixels);
    rf_byte_vec file = {0};
    rf_image_info form = {.format = RF_IMAGE_PNG,
                          .height = (uint32_t)height,
                          .width = (uint32_t)width,
                          .channels = 3,
                          .dtype = RF_UINT8};
    rf_status status = rf_image_encode(form, 0, pixels, &file, err);
    uint8_t *copy = status == RF_OK ? malloc(file.count) : NULL;
    if (copy) {
        *png = memcpy(copy, file.items, file.count);
        *size = file.count;
    }
    rf_free(file.items);
    rf_free(pixels);
    return status == RF_OK && !copy ? rf_no_memory(err) : status;
}

void rf_sheet_free(rf_sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++)
        rf_free(sheet->items[i].pixels);
    rf_free(sheet->items);
}
