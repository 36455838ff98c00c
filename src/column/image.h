#ifndef RF_COLUMN_IMAGE_H
#define RF_COLUMN_IMAGE_H

#include "codec/image.h"
#include "column/column.h"

/* Decodes a column of bytes, in which each row is a JPEG or a PNG of this size and depth. Grey
 * images are repeated if it has three channels. With `flat_grey`, one channel has no axis. */
rf_status rf_image_column_create(rf_column *encoded, rf_image_info info, bool flat_grey,
                                 rf_column **out, rf_error *err);

/* Bytes, strings, or rows of uint8 that are padded with zeros. */
bool rf_column_may_hold_images(const rf_column *column);

/* The column of files that any reader decodes the same, or else NULL. */
const rf_column *rf_image_column_encoded(const rf_column *column);

#endif
