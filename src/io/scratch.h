/* A parser's working memory, which counts against its index's allowance. */
#ifndef RF_IO_SCRATCH_H
#define RF_IO_SCRATCH_H

#include "base/arena.h"
#include "base/limits.h"
#include "io/index_reader.h"

/* Zero it to begin. */
typedef struct rf_scratch {
    rf_arena arena;
    uint64_t charged;
} rf_scratch;

/* 8-byte aligned, and not initialised. RF_AGAIN if it does not fit. */
static inline rf_status rf_scratch_take(rf_scratch *scratch, rf_index_reader *index, uint64_t bytes,
                                        void *address_of_pointer, rf_error *err)
{
    if (bytes > RF_MAX_CHUNK_BYTES)
        return rf_fail(err, RF_ERR_CORRUPT, "a block claims to hold over 1 GiB");
    RF_TRY(rf_index_charge(index, bytes + 8));
    scratch->charged += bytes + 8;
    void *data = rf_arena_take_aligned(&scratch->arena, bytes);
    memcpy(address_of_pointer, &data, sizeof data);
    return data ? RF_OK : rf_no_memory(err);
}

static inline void rf_scratch_free(rf_scratch *scratch, rf_index_reader *index)
{
    rf_arena_free(&scratch->arena);
    rf_index_refund(index, scratch->charged);
    scratch->charged = 0;
}

#endif
