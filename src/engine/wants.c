/* Groups the uses of a column's rows by row, so that each is decoded once. */
#include "engine/internal.h"

/* One block holds ids, dests, first_dest and the sort's second copy of dests. */
_Static_assert(RF_WANT_BYTES == sizeof(uint64_t) + sizeof(size_t) + 2 * sizeof(uint8_t *), "");

rf_status rf_wants_init(rf_wants *wants, size_t count, rf_error *err)
{
    wants->ids = rf_malloc(rf_mul(rf_add(count, 1), RF_WANT_BYTES));
    if (!wants->ids)
        return rf_no_memory(err);
    wants->count = count;
    wants->first_dest = wants->ids + count;
    wants->dests = (uint8_t **)(wants->first_dest + count + 1);
    return RF_OK;
}

void rf_wants_destroy(rf_wants *wants)
{
    rf_free(wants->ids);
    rf_free(wants->values);
    rf_free(wants->uses);
}

typedef struct pairs {
    uint64_t *ids;
    uint8_t **dests;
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
static void sort(rf_wants *wants)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < wants->count; i++) {
        differing |= wants->ids[i] ^ wants->ids[0];
        sorted &= wants->ids[i - 1] <= wants->ids[i];
    }
    pairs from = {wants->ids, wants->dests}, to = {wants->first_dest, wants->dests + wants->count};
    for (unsigned shift = 0; !sorted && shift < 64 && differing >> shift; shift += 8) {
        sort_by_byte(to, from, wants->count, shift);
        pairs previous = from;
        from = to;
        to = previous;
    }
    if (from.ids != wants->ids)
        memcpy(wants->ids, from.ids, wants->count * sizeof *from.ids);
    wants->dests = from.dests;
}

void rf_wants_group(rf_wants *wants)
{
    sort(wants);
    size_t distinct = 0;
    for (size_t i = 0; i < wants->count; i++) {
        if (distinct && wants->ids[distinct - 1] == wants->ids[i])
            continue;
        wants->ids[distinct] = wants->ids[i];
        wants->first_dest[distinct++] = i;
    }
    wants->first_dest[distinct] = wants->count;
    wants->count = distinct;
}
