#ifndef RF_BASE_XXH3_H
#define RF_BASE_XXH3_H

#include <stddef.h>
#include <stdint.h>

/* XXH3's 64 bits, with the widest vectors that the machine has. */
uint64_t rf_xxh3(const void *data, size_t size, uint64_t seed);

#endif
