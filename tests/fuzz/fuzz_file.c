/* Any dataset of one file. The seeds decide which reader it reaches. */
#include "fuzz.h"
#include "read_dataset.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_file(data, size);
    return 0;
}
