/* Names in small capitals, so that a picture needs no font library. */
#include <libavutil/avstring.h>

#include "preview/sheet.h"

#define SCALE 2
#define MARGIN 3
#define GLYPH_WIDTH 3
#define GLYPH_HEIGHT 5
#define INK 220

/* In octal, a digit is a line of three dots, from the top. */
static const char letters[] = " ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,:_-+/[]";
static const uint16_t glyphs[] = {
    000000, 025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755, 072227, 011152, 055655,
    044447, 057755, 065555, 025552, 065644, 025573, 065655, 034216, 072222, 055557, 055552, 055775,
    055255, 055222, 071247, 075557, 026227, 061247, 061216, 055711, 074616, 034757, 071222, 075757,
    075716, 000002, 000024, 002020, 000007, 000700, 002720, 011244, 064446, 031113};
#define UNKNOWN_GLYPH 061202

_Static_assert(RF_COUNT_OF(glyphs) + 1 == sizeof letters, "each letter has a glyph");

void rf_draw_caption(const char *text, uint8_t *pixels, size_t width)
{
    const size_t advance = (size_t)(GLYPH_WIDTH + 1) * SCALE;
    for (size_t left = MARGIN; *text && left + advance <= width; text++, left += advance) {
        const char *letter = strchr(letters, av_toupper(*text));
        unsigned glyph = letter ? glyphs[letter - letters] : UNKNOWN_GLYPH;
        for (size_t y = 0; y < (size_t)GLYPH_HEIGHT * SCALE; y++)
            for (size_t x = 0; x < (size_t)GLYPH_WIDTH * SCALE; x++) {
                size_t dot = GLYPH_WIDTH * (GLYPH_HEIGHT - y / SCALE) - 1 - x / SCALE;
                if (glyph >> dot & 1)
                    memset(pixels + ((y + MARGIN) * width + left + x) * 3, INK, 3);
            }
    }
}
