/* The library is told that it has 1 GB, and the fuzzer takes a larger allocation for a finding. */
#include <libavutil/mem.h>

#include "os/machine.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(rf_usable_memory) __wrap_rf_usable_memory;

uint64_t __wrap_rf_usable_memory(void)
{
    return 1000000000;
}
// NOLINTEND(bugprone-reserved-identifier)

/* libavformat asks for what a header claims, and copes with a refusal. Its cap holds for a whole
 * process, so the library may not set it. */
__attribute__((constructor)) static void cap_ffmpeg(void)
{
    av_max_alloc(500000000);
}
