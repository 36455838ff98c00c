#ifndef RF_BASE_ERROR_H
#define RF_BASE_ERROR_H

#include <reelfeed/core.h>

#include "base/assert.h"

/* These three never leave the library. */
/* Bytes are not here yet: fetch what was missed and run again. */
#define RF_AGAIN ((rf_status)3)
/* What was looked for is not there, which is no error. */
#define RF_ABSENT ((rf_status)4)
/* This reader does not take the input, so the next one is to be tried. */
#define RF_DECLINED ((rf_status)5)

#define RF_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define RF_PRINTF_LIST(format_at) __attribute__((format(printf, format_at, 0)))

#define RF_TRY(call)                                                                               \
    do {                                                                                           \
        rf_status rf_try_status = (call);                                                          \
        if (rf_try_status != RF_OK)                                                                \
            return rf_try_status;                                                                  \
    } while (0)

void rf_error_set(rf_error *err, rf_status status, const char *format, ...) RF_PRINTF(3);
/* Puts "context: " before the message. */
void rf_error_prefix(rf_error *err, const char *format, ...) RF_PRINTF(2);
/* Puts "path: " before the message, unless it is there. */
void rf_error_name_file(rf_error *err, const char *path);
/* Adds to the end of the message. */
void rf_error_append(rf_error *err, const char *format, ...) RF_PRINTF(2);

/* Fills err, which may be NULL, and yields the status. A macro, so that analysers see the value. */
#define rf_fail(err, status, ...) (rf_error_set(err, status, __VA_ARGS__), (status))
#define rf_no_memory(err) rf_fail(err, RF_ERR_NOMEM, "out of memory")

/* "path: the system's words for errnum", with the status that suits it. */
rf_status rf_fail_errno(rf_error *err, int errnum, const char *path);

static inline rf_status rf_error_copy(rf_error *to, const rf_error *from)
{
    if (to)
        *to = *from;
    return from->status;
}

/* Whether it is the data's own, and so would come again however well the storage works. */
static inline bool rf_is_lasting_fault(rf_status status)
{
    return status == RF_ERR_CORRUPT || status == RF_ERR_TRUNCATED || status == RF_ERR_FORMAT ||
           status == RF_ERR_UNSUPPORTED || status == RF_ERR_NOT_FOUND;
}

/* For a parser that goes on over siblings after a miss: notes the miss and reports RF_OK. */
static inline rf_status rf_note_miss(rf_status status, bool *missed)
{
    if (status != RF_AGAIN)
        return status;
    *missed = true;
    return RF_OK;
}

#endif
