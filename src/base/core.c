/* The small public functions of reelfeed/core.h. */
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "base/error.h"

const char *rf_version(void)
{
    return RF_VERSION;
}

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    {"unknown", 0},
    [RF_BOOL] = {"bool", 1},
    [RF_INT8] = {"int8", 1},
    [RF_UINT8] = {"uint8", 1},
    [RF_INT16] = {"int16", 2},
    [RF_UINT16] = {"uint16", 2},
    [RF_INT32] = {"int32", 4},
    [RF_UINT32] = {"uint32", 4},
    [RF_INT64] = {"int64", 8},
    [RF_UINT64] = {"uint64", 8},
    [RF_FLOAT16] = {"float16", 2},
    [RF_FLOAT32] = {"float32", 4},
    [RF_FLOAT64] = {"float64", 8},
    [RF_STRING] = {"str", 0},
    [RF_BYTES] = {"bytes", 0},
    [RF_BFLOAT16] = {"bfloat16", 2},
};

const char *rf_dtype_name(rf_dtype dtype)
{
    return dtypes[(size_t)dtype < RF_COUNT_OF(dtypes) ? dtype : 0].name;
}

size_t rf_dtype_size(rf_dtype dtype)
{
    return dtypes[(size_t)dtype < RF_COUNT_OF(dtypes) ? dtype : 0].size;
}

/* 0 if it is not a unit. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    double binary = 1, decimal = 1;
    for (const char *prefix = prefixes; *prefix; prefix++) {
        binary *= 1024;
        decimal *= 1000;
        if (strncasecmp(unit, prefix, 1) != 0)
            continue;
        if (strcasecmp(unit + 1, "B") == 0)
            return decimal;
        if (!unit[1] || strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "iB") == 0)
            return binary;
    }
    return 0;
}

rf_status rf_parse_bytes(const char *text, uint64_t *bytes, rf_error *err)
{
    /* Not strtod, which follows the locale's decimal mark. */
    double number = 0, divisor = 1;
    bool has_digit = false, in_fraction = false;
    const char *at = text + strspn(text, " ");
    for (; (*at >= '0' && *at <= '9') || (*at == '.' && !in_fraction); at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        has_digit = true;
        number = number * 10 + (*at - '0');
        divisor *= in_fraction ? 10 : 1;
    }
    double unit = unit_bytes(at + strspn(at, " ")), total = number * unit / divisor;
    if (!has_digit || unit == 0 || !(total < 0x1p63))
        return rf_fail(err, RF_ERR_ARGUMENT, "'%s' is not a size, such as 512MiB or 2GB", text);
    *bytes = (uint64_t)total;
    return RF_OK;
}
