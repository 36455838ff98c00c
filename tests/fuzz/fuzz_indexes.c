/* The input is what a scan has left in the index folder, read as each kind. */
#include <stdlib.h>

#include "format/mcap/mcap.h"
#include "format/tfrecord/tfrecord.h"
#include "fuzz.h"

static void read_as_tfrecord(rf_cursor bytes)
{
    rf_tf_index index;
    if (rf_tf_index_parse(bytes, 1, &index, NULL) != RF_OK || !index.records)
        return;
    const rf_tf_list *list = index.lists;
    rf_tf_span span = rf_tf_find_values(&index, list, list->count / 2, list->count);
    if (!rf_within(span.offset - list->offset, span.size, list->size) ||
        span.size > rf_tf_most_bytes(&index, list, list->count - list->count / 2))
        abort();
}

static void read_as_mcap(rf_cursor bytes)
{
    rf_mcap_index index;
    rf_mcap_channel channel;
    if (rf_mcap_index_parse(bytes, &index, NULL) != RF_OK)
        return;
    for (rf_cursor rest = index.definitions, body;
         rf_mcap_next_record(&rest, RF_MCAP_CHANNEL, &body);)
        (void)rf_mcap_read_channel(index.definitions, body, &channel);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void *aligned = malloc(size + !size);
    if (!aligned)
        abort();
    rf_cursor bytes = rf_cursor_over(memcpy(aligned, data, size), size);
    read_as_tfrecord(bytes);
    read_as_mcap(bytes);
    free(aligned);
    return 0;
}
