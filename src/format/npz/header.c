/* The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), } */
#include <stdlib.h>

#include "base/number.h"
#include "format/npz/npy.h"

static rf_status damaged(rf_error *err)
{
    return rf_fail(err, RF_ERR_CORRUPT, "the array's header is damaged");
}

/* What follows the key and its colon, or "". */
static const char *value_of(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static rf_status read_type(const char *type, rf_npy_header *out, rf_error *err)
{
    if (!*type || !type[1])
        return damaged(err);
    char kind = type[1];
    if (kind == 'O')
        return rf_fail(err, RF_ERR_UNSUPPORTED, "it is pickled, and pickles are never loaded");
    out->is_wide_text = kind == 'U';
    out->element_bytes = rf_mul(strtoull(type + 2, NULL, 10), out->is_wide_text ? 4 : 1);
    out->is_swapped = *type == '>';
    out->dtype =
        kind == 'U' || kind == 'S' ? RF_STRING : rf_dtype_of_numpy(kind, out->element_bytes);
    if (!out->dtype || !strchr("<>|=", *type) || !out->element_bytes)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "the type %.*s is not supported",
                       *type == '[' ? 32 : (int)strcspn(type, "'\""), type);
    return RF_OK;
}

static rf_status read_shape(const char *text, rf_npy_header *out, rf_error *err)
{
    if (*text++ != '(')
        return damaged(err);
    while (text += strspn(text, ", L"), *text != ')') {
        if (*text < '0' || *text > '9')
            return damaged(err);
        if (out->rank == RF_MAX_RANK)
            return rf_fail(err, RF_ERR_UNSUPPORTED, "over %d axes are not supported", RF_MAX_RANK);
        char *end;
        out->shape[out->rank++] = strtoull(text, &end, 10);
        text = end;
    }
    return RF_OK;
}

rf_status rf_npy_read_header(rf_cursor head, rf_npy_header *out, rf_error *err)
{
    *out = (rf_npy_header){.bytes = head.left};
    if (!rf_take_magic(&head, RF_NPY_MAGIC))
        return rf_fail(err, RF_ERR_UNSUPPORTED, "it is not an array");
    uint8_t version = rf_take_u8(&head);
    rf_take(&head, 1);
    rf_cursor dict = rf_take_cursor(&head, rf_take_le(&head, version == 1 ? 2 : 4));
    char text[RF_NPY_MAX_HEADER] = "";
    if (dict.failed || dict.left >= sizeof text)
        return damaged(err);
    memcpy(text, dict.at, dict.left);
    out->bytes -= head.left;
    RF_TRY(read_type(value_of(text, "descr"), out, err));
    RF_TRY(read_shape(value_of(text, "shape"), out, err));
    out->is_fortran = out->rank > 1 && *value_of(text, "fortran_order") != 'F';
    return RF_OK;
}
