/* There never is a ring, so those who ask for one make plain calls, as where it is forbidden. */
#include "os/ring.h"

#include <stddef.h>

#include "base/assert.h"

rf_ring *rf_ring_create(uint32_t depth)
{
    return NULL;
}

void rf_ring_destroy(rf_ring *ring)
{
    RF_ASSERT(false);
}

void rf_ring_queue(rf_ring *ring, const rf_ring_transfer *transfer)
{
    RF_ASSERT(false);
}

void rf_ring_submit(rf_ring *ring, uint32_t results)
{
    RF_ASSERT(false);
}

bool rf_ring_take(rf_ring *ring, bool waits, rf_ring_result *out)
{
    RF_ASSERT(false);
    return false;
}
