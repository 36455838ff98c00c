#include <math.h>

#include <reelfeed/views.h>

#include "base/alloc.h"
#include "order/blend.h"
#include "order/permutation.h"

/* No epoch's, so a split says nothing of a shuffle with the same seed. */
#define STREAM UINT64_MAX

rf_status rf_split(uint64_t count, const double *fractions, uint32_t parts, uint64_t seed,
                   uint32_t *out, rf_error *err)
{
    rf_blend sizes;
    RF_TRY(rf_blend_init(&sizes, fractions, NULL, parts, err));
    rf_permutation permutation = rf_permutation_make(count, seed, STREAM);
    uint64_t place = 0;
    for (uint32_t part = 0; part < parts; part++) {
        double share = (double)sizes.ends[part] / (double)sizes.ends[parts - 1];
        while ((double)place < floor(share * (double)count + 0.5) && place < count)
            out[rf_permute(&permutation, place++)] = part;
    }
    rf_free(sizes.ends);
    return RF_OK;
}
