#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

RF_PRINTF_LIST(3)
static void write_at(rf_error *err, size_t at, const char *format, va_list args)
{
    size_t capacity = sizeof err->message - at;
    int wanted = vsnprintf(err->message + at, capacity, format, args);
    if (wanted > 0 && (size_t)wanted >= capacity)
        memcpy(err->message + sizeof err->message - sizeof "...", "...", sizeof "...");
    rf_make_plain(err->message + at); /* names come from files */
}

void rf_error_set(rf_error *err, rf_status status, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    err->status = status;
    write_at(err, 0, format, args);
    va_end(args);
}

void rf_error_append(rf_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    write_at(err, strlen(err->message), format, args);
    va_end(args);
}

void rf_error_prefix(rf_error *err, const char *format, ...)
{
    if (!err)
        return;
    rf_error cause = *err;
    va_list args;
    va_start(args, format);
    write_at(err, 0, format, args);
    va_end(args);
    rf_error_append(err, ": %s", cause.message);
}

rf_status rf_fail_errno(rf_error *err, int errnum, const char *path)
{
    char buffer[128] = "";
    rf_status status = errnum == ENOENT || errnum == ENOTDIR ? RF_ERR_NOT_FOUND : RF_ERR_IO;
    strerror_r(errnum, buffer, sizeof buffer);
    return rf_fail(err, status, "%s: %s", path, buffer);
}

void rf_error_name_file(rf_error *err, const char *path)
{
    if (err && strncmp(err->message, path, strlen(path)) != 0)
        rf_error_prefix(err, "%s", path);
}
