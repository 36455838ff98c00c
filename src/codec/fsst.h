/* FSST, with the table of symbols as Lance stores it. */
#ifndef RF_CODEC_FSST_H
#define RF_CODEC_FSST_H

#include "codec/compress.h"

typedef struct rf_fsst {
    const uint8_t *symbols, *lengths;
    unsigned count;
    bool enabled; /* if not, values are stored as they are */
} rf_fsst;

/* A byte expands to at most this many. */
#define RF_FSST_GROWTH 8

/* The result points into the table. */
rf_status rf_fsst_open(rf_bytes table, rf_fsst *out, rf_error *err);
/* `out` has space for RF_FSST_GROWTH times the input. */
rf_status rf_fsst_expand(const rf_fsst *fsst, rf_bytes in, uint8_t *out, size_t *size,
                         rf_error *err);

#endif
