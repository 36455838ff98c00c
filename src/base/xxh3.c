#include "base/xxh3.h"

#include <xxhash.h>

/* Debian's build has this one, which is twice as fast with AVX2. Others may not. */
__attribute__((weak)) XXH64_hash_t XXH3_64bits_withSeed_dispatch(const void *data, size_t size,
                                                                 XXH64_hash_t seed);

uint64_t rf_xxh3(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed_dispatch ? XXH3_64bits_withSeed_dispatch(data, size, seed)
                                         : XXH3_64bits_withSeed(data, size, seed);
}
