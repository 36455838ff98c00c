/* 128 bits that stand for something in every run and on every machine. Zero one to begin, and add
 * whatever the thing depends on. It guards against accidents, not against forgery. */
#ifndef RF_BASE_DIGEST_H
#define RF_BASE_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rf_digest {
    uint64_t low, high;
} rf_digest;

/* Each call is one field: where one ends and the next begins counts too. */
void rf_digest_bytes(rf_digest *digest, const void *data, size_t size);
void rf_digest_number(rf_digest *digest, uint64_t number);
/* NULL is the same as "". */
void rf_digest_text(rf_digest *digest, const char *text);

static inline bool rf_digest_equal(rf_digest a, rf_digest b)
{
    return a.low == b.low && a.high == b.high;
}

#endif
