#ifndef RF_COLUMN_IMAGE_H
#define RF_COLUMN_IMAGE_H

#include "codec/image.h"
#include "column/column.h"

/* What is made of a column of images' files. */
typedef struct rf_image_reading {
    rf_image_info info; /* of every row. Grey images are repeated if it has three channels */
    bool is_flat;       /* one channel has no axis */
    /* Unless these are 0, the pixels become float32, times the one and over the other. */
    float factor, divisor;
} rf_image_reading;

rf_status rf_image_column_create(rf_column *encoded, rf_image_reading how, rf_column **out,
                                 rf_error *err);

/* Bytes, strings, or rows of uint8 that are padded with zeros. */
bool rf_column_may_hold_images(const rf_column *column);

/* The column of files that any reader decodes the same, or else NULL. */
const rf_column *rf_image_column_encoded(const rf_column *column);

#endif
