/* The type and the size of an image. */
#ifndef RF_TRANSFORM_FORM_H
#define RF_TRANSFORM_FORM_H

#include <reelfeed/core.h>

typedef struct rf_form {
    rf_dtype dtype;
    uint32_t height, width, channels; /* 1, 3, or 4 with one that is no colour */
    uint32_t stacked;                 /* images that follow the first, and are treated as it is */
} rf_form;

static inline uint64_t rf_form_bytes(rf_form form)
{
    return (uint64_t)form.height * form.width * form.channels * rf_dtype_size(form.dtype) *
           (form.stacked + (uint64_t)1);
}

/* Between passes, an image is levels or float32. */
static inline rf_form rf_form_between(rf_form form)
{
    form.dtype = form.dtype == RF_UINT8 ? RF_UINT8 : RF_FLOAT32;
    return form;
}

#endif
