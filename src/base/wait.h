/* Whatever may take long checks in with its thread's rf_wait_fn, which may end it. */
#ifndef RF_BASE_WAIT_H
#define RF_BASE_WAIT_H

#include "base/sync.h"

#define RF_CHECK_IN_NS ((uint64_t)100000000)

/* RF_ERR_CANCELLED if the call is to end. It is cheap, unless it is due or there is an `outage` to
 * tell. Hold no lock: the program's code runs. */
rf_status rf_check_in(const char *outage, rf_error *err);

/* Whether an outage that this thread is told of reaches the program. */
bool rf_has_wait_listener(void);

/* For a thread of reelfeed's own: its calls end once this is set. */
void rf_stop_waits_at(const atomic_bool *flag);

#endif
