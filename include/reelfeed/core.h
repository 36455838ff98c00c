/* Version, status codes, errors and element types. */
#ifndef REELFEED_CORE_H
#define REELFEED_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define RF_API extern "C" __attribute__((visibility("default")))
#else
#define RF_API __attribute__((visibility("default")))
#endif

#define RF_VERSION "0.2.0"

/* The version of the library that is loaded, which may be newer than RF_VERSION.
 * The string is static, as are all names that this header gives. */
RF_API const char *rf_version(void);

/* The numbers are fixed. Negative ones are errors. */
typedef enum rf_status {
    RF_OK = 0,
    RF_END = 1,              /* the pass has no more batches */
    RF_TIMEOUT = 2,          /* nothing was ready in time; call again */
    RF_ERR_ARGUMENT = -1,    /* the call or its options make no sense */
    RF_ERR_NOMEM = -2,       /* the system refused memory or a thread */
    RF_ERR_BUDGET = -3,      /* the memory budget is too small; the message gives the amount */
    RF_ERR_NOT_FOUND = -4,   /* no such file */
    RF_ERR_IO = -5,          /* the storage failed, or a file was replaced while in use */
    RF_ERR_FORMAT = -6,      /* not a dataset that reelfeed recognises */
    RF_ERR_TRUNCATED = -7,   /* a file ends early */
    RF_ERR_CORRUPT = -8,     /* a file contradicts itself or fails a checksum */
    RF_ERR_UNSUPPORTED = -9, /* a valid file uses a feature that reelfeed does not read */
    RF_ERR_KEY = -10,        /* no such column or object */
    RF_ERR_RANGE = -11,      /* no such episode or clip */
    RF_ERR_STATE = -12,      /* the handle cannot be used now, as a loader after a fork */
    RF_ERR_EXISTS = -13,     /* a writer would replace something that it may not */
    RF_ERR_CANCELLED = -14,  /* a callback said to stop */
    RF_ERR_DENIED = -15,     /* the server refuses, or there are no credentials to be had */
} rf_status;

typedef struct rf_error {
    rf_status status;
    char message[1020]; /* one line, free of control characters */
} rf_error;

typedef struct rf_option {
    const char *name, *value;
} rf_option;

typedef enum rf_dtype {
    RF_BOOL = 1,
    RF_INT8 = 2,
    RF_UINT8 = 3,
    RF_INT16 = 4,
    RF_UINT16 = 5,
    RF_INT32 = 6,
    RF_UINT32 = 7,
    RF_INT64 = 8,
    RF_UINT64 = 9,
    RF_FLOAT16 = 10,
    RF_FLOAT32 = 11,
    RF_FLOAT64 = 12,
    RF_STRING = 13,   /* text of any length, as stored (normally UTF-8) */
    RF_BYTES = 14,    /* bytes of any length */
    RF_BFLOAT16 = 15, /* no file has it: transforms and rf_dataset_with_column give it */
} rf_dtype;

/* Is called about ten times a second while a call waits or works for long. `outage` is NULL, but
 * for a line each minute while a server is out and is being tried again. Returning false ends the
 * call with RF_ERR_CANCELLED. */
typedef bool rf_wait_fn(void *user, const char *outage);
/* For the calls that this thread makes from now on. NULL: none. */
RF_API void rf_on_wait(rf_wait_fn *on_wait, void *user);

/* NumPy's name for a number type ("float32"), or "str" or "bytes". */
RF_API const char *rf_dtype_name(rf_dtype dtype);
/* Bytes of one element; 0 for RF_STRING and RF_BYTES. */
RF_API size_t rf_dtype_size(rf_dtype dtype);

/* Reads a size such as "1GiB", "1.5 GB", "512M" or "4096". K, M, G and T alone are binary. */
RF_API rf_status rf_parse_bytes(const char *text, uint64_t *bytes, rf_error *err);

#endif
