/* What the library holds in this process. docs/memory.md says what the codecs hold besides. */
#ifndef REELFEED_MEMORY_H
#define REELFEED_MEMORY_H

#include <reelfeed/core.h>

typedef enum rf_purpose {
    RF_PURPOSE_OTHER = 0,        /* mostly what describes datasets and clips */
    RF_PURPOSE_BUFFERS = 1,      /* of batches, delivered ones too, and of reads */
    RF_PURPOSE_PLANS = 2,        /* of the batches being made */
    RF_PURPOSE_INDEX_CACHE = 3,  /* also small decoded columns */
    RF_PURPOSE_RESULT_CACHE = 4, /* frames, and an augmenter's results */
    RF_PURPOSE_SCRATCH = 5,      /* each thread's, to decode and transform in */
} rf_purpose;

/* "other", "buffers" and so on; NULL past the last. */
RF_API const char *rf_purpose_name(rf_purpose purpose);

typedef struct rf_memory_usage {
    uint64_t current, peak; /* bytes */
    uint64_t allocations;   /* from the system */
} rf_memory_usage;

/* Since the process began. */
RF_API rf_memory_usage rf_memory_total(void);
RF_API rf_memory_usage rf_memory_for(rf_purpose purpose);

/* A measurement of the whole process over some time. Up to 16 can be open, and they may overlap. */
typedef struct rf_memory_scope {
    uint64_t initial, peak, final; /* bytes; the last two are set at the end */
    uint64_t allocations;          /* likewise */
    uint64_t slot;                 /* the library's */
} rf_memory_scope;

/* Fails if too many are open. Each that begins must be ended. */
RF_API rf_status rf_memory_scope_begin(rf_memory_scope *scope, rf_error *err);
RF_API void rf_memory_scope_end(rf_memory_scope *scope);

#endif
