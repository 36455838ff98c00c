/* A loader's saved state, as JSON. docs/order.md describes the format. */
#ifndef RF_ORDER_STATE_H
#define RF_ORDER_STATE_H

#include "base/names.h"
#include "config/json.h"
#include "order/order.h"

/* Digests of what a position means nothing without. They say nothing of where the files are. */
typedef struct rf_fingerprint {
    uint64_t episodes, lengths, numbers, keys, stretches;
    const json_t *contents; /* NULL or a null if they are not known */
    bool (*contents_differ)(const json_t *a, const json_t *b);
    /* As in a dataset: under this layout, it is read as it was for a state with no "reading". */
    const rf_names *former_layout;
    bool has_changed_unseen;
    bool has_more_dense; /* by default, than the clips of version 1 had */
} rf_fingerprint;

typedef struct rf_state {
    uint64_t epoch, position, lanes;
    uint32_t *shares, *next_shares; /* of this epoch and of later ones; NULL unless adaptive */
} rf_state;

/* For free(); NULL if memory ran out. */
char *rf_state_write(const rf_order *order, rf_fingerprint fingerprint, rf_state state,
                     double time);

/* Fills in `out`, whose shares have space if the order is adaptive, or says what does not fit. */
rf_status rf_state_read(const rf_order *order, rf_fingerprint fingerprint, const char *json,
                        uint32_t most_share, rf_state *out, rf_error *err);

#endif
