#include "base/digest.h"

#include <string.h>
#include <xxhash.h>

void rf_digest_bytes(rf_digest *digest, const void *data, size_t size)
{
    XXH128_hash_t field = XXH3_128bits(data, size);
    const uint64_t both[] = {digest->low, digest->high, field.low64, field.high64};
    XXH128_hash_t next = XXH3_128bits(both, sizeof both);
    *digest = (rf_digest){.low = next.low64, .high = next.high64};
}

void rf_digest_number(rf_digest *digest, uint64_t number)
{
    rf_digest_bytes(digest, &number, sizeof number);
}

void rf_digest_text(rf_digest *digest, const char *text)
{
    rf_digest_bytes(digest, text, text ? strlen(text) : 0);
}
