#ifndef RF_WRITE_WRITER_H
#define RF_WRITE_WRITER_H

#include "transaction/transaction.h"

struct rf_writer {
    rf_refs refs;
    uint64_t fork_generation;
    rf_write_settings settings;
    rf_stage stage; /* open until the writer is closed, or an atomic one fails */
    rf_fields fields;
    rf_transaction transaction;
    uint64_t stored; /* episodes */
};

/* Checks the sources against the first of all, and then adds these episodes of theirs. */
rf_status rf_writer_take(rf_writer *w, const rf_intake *in, rf_error *err);

#endif
