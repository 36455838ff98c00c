/* What the topics of raw and of compressed images share. */
#ifndef RF_LAYOUT_MCAP_IMAGES_H
#define RF_LAYOUT_MCAP_IMAGES_H

#include "layout/mcap/mcap.h"

/* To end, free the copies. */
typedef struct rf_image_message {
    const rf_message_schema *schema;
    rf_cursor bytes;
    rf_names copies;
} rf_image_message;

static inline rf_status rf_image_message_field(rf_image_message *m, const char *name, rf_bytes *out,
                                               rf_error *err)
{
    return rf_message_bytes(m->schema, m->bytes, name, &m->copies, out, err);
}

typedef rf_status rf_decode_image_fn(const rf_decode *work, rf_image_message *message,
                                     rf_error *err);

/* images.c: with no form, of bytes. */
rf_status rf_images_column_create(rf_topic *topic, rf_decode_image_fn *decode,
                                  const rf_image_info *form, rf_column **out, rf_error *err);
/* raw_images.c */
rf_status rf_raw_images_column_create(rf_topic *topic, rf_image_message *example, rf_column **out,
                                      rf_error *err);

#endif
