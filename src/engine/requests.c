/* Groups the uses of a column's rows by row, so that each is decoded once. */
#include "engine/internal.h"

/* One block holds ids, dests, first_dest and the sort's second copy of dests. */
_Static_assert(RF_REQUEST_BYTES == sizeof(uint64_t) + sizeof(size_t) + 2 * sizeof(rf_dest), "");

rf_status rf_row_requests_init(rf_row_requests *requests, size_t count, rf_error *err)
{
    requests->ids = rf_malloc(rf_mul(rf_add(count, 1), RF_REQUEST_BYTES));
    if (!requests->ids)
        return rf_no_memory(err);
    requests->count = count;
    requests->first_dest = (size_t *)(requests->ids + count);
    requests->dests = (rf_dest *)(requests->first_dest + count + 1);
    return RF_OK;
}

void rf_row_requests_destroy(rf_row_requests *requests)
{
    rf_free(requests->ids);
    rf_free(requests->values);
    rf_free(requests->uses);
}

typedef struct pairs {
    uint64_t *ids;
    rf_dest *dests;
} pairs;

static void sort_by_byte(pairs to, pairs from, size_t count, unsigned shift)
{
    size_t starts[257] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from.ids[i] >> shift & 0xff) + 1]++;
    for (size_t digit = 1; digit < 256; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++) {
        size_t at = starts[from.ids[i] >> shift & 0xff]++;
        to.ids[at] = from.ids[i];
        to.dests[at] = from.dests[i];
    }
}

/* A radix sort: with small rows, qsort would cost more than all the rest of a batch. */
static void sort(rf_row_requests *requests)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < requests->count; i++) {
        differing |= requests->ids[i] ^ requests->ids[0];
        sorted &= requests->ids[i - 1] <= requests->ids[i];
    }
    pairs from = {requests->ids, requests->dests},
          to = {(uint64_t *)requests->first_dest, requests->dests + requests->count};
    for (unsigned shift = 0; !sorted && shift < 64 && differing >> shift; shift += 8) {
        sort_by_byte(to, from, requests->count, shift);
        pairs previous = from;
        from = to;
        to = previous;
    }
    if (from.ids != requests->ids)
        memcpy(requests->ids, from.ids, requests->count * sizeof *from.ids);
    requests->dests = from.dests;
}

void rf_row_requests_group(rf_row_requests *requests)
{
    sort(requests);
    size_t distinct = 0;
    for (size_t i = 0; i < requests->count; i++) {
        if (distinct && requests->ids[distinct - 1] == requests->ids[i])
            continue;
        requests->ids[distinct] = requests->ids[i];
        requests->first_dest[distinct++] = i;
    }
    requests->first_dest[distinct] = requests->count;
    requests->count = distinct;
}
