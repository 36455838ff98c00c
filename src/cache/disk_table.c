/* Eviction. A shuffled pass wants each page equally soon, so swapping one for another gains
 * nothing, and under LRU a page is mostly gone before it comes round again. So a full cache keeps
 * what it has, and its hit rate is its share of the data. A slot is given up only
 * - at once, if no process has its dataset open, or
 * - if it is not read for a whole turn of a second hand, which moves far slower than misses come.
 */
#include "cache/disk_table.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "os/system.h"

#define MAGIC "reelfeed cache 1"
#define CELLS_A_SLOT 3
#define MOST_PROBES 64
#define MOST_LOOKS 4096 /* for slots to claim */
#define REFUSALS_A_STEP 16
#define STEPS_AT_ONCE 64 /* so that what is freed lies together */
#define CLAIMED 2        /* keys are odd */

typedef struct rf_disk_header {
    char magic[16];
    uint64_t slot_count;
    _Atomic uint64_t hand, refusals;
} rf_disk_header;

uint64_t rf_disk_table_bytes(uint64_t slot_count)
{
    return sizeof(rf_disk_header) +
           slot_count * (sizeof(rf_disk_slot) + CELLS_A_SLOT * sizeof(uint64_t));
}

uint32_t rf_disk_table_look(int fd)
{
    rf_disk_header header;
    struct stat info;
    bool is_table = pread(fd, &header, sizeof header, 0) == sizeof header &&
                    memcmp(header.magic, MAGIC, sizeof header.magic) == 0 &&
                    header.slot_count < RF_NO_SLOT && fstat(fd, &info) == 0 &&
                    (uint64_t)info.st_size == rf_disk_table_bytes(header.slot_count);
    return is_table ? (uint32_t)header.slot_count : 0;
}

rf_status rf_disk_table_open(rf_disk_table *table, int fd, uint32_t slot_count, const char *path,
                             rf_error *err)
{
    uint64_t bytes = rf_disk_table_bytes(slot_count);
    *table = (rf_disk_table){.fd = fd, .slot_count = slot_count};
    bool is_new = !rf_disk_table_look(fd);
    /* On a full disk, writing to a mapped hole would raise a signal. */
    if (is_new && rf_os_allocate(fd, bytes) != 0)
        return rf_fail_errno(err, errno, path);
    void *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return rf_fail_errno(err, errno, path);
    table->header = map;
    table->slots = (rf_disk_slot *)(table->header + 1);
    table->cells = (_Atomic uint64_t *)(table->slots + slot_count);
    if (is_new) {
        rf_disk_header header = {.slot_count = slot_count};
        memcpy(header.magic, MAGIC, sizeof header.magic);
        memcpy(map, &header, sizeof header);
    }
    return RF_OK;
}

void rf_disk_table_close(rf_disk_table *table)
{
    if (table->header)
        munmap(table->header, rf_disk_table_bytes(table->slot_count));
    if (table->fd >= 0)
        rf_os_close_marked(table->fd);
}

void rf_disk_table_hold(const rf_disk_table *table, uint32_t owner)
{
    rf_os_mark(table->fd, owner);
}

static _Atomic uint64_t *cell_for(const rf_disk_table *table, uint64_t key, uint64_t probe)
{
    return &table->cells[(key / 2 + probe) % ((uint64_t)table->slot_count * CELLS_A_SLOT)];
}

void rf_disk_table_expect(const rf_disk_table *table, uint64_t key)
{
    __builtin_prefetch(&table->cells[key / 2 % ((uint64_t)table->slot_count * CELLS_A_SLOT)]);
}

/* What the cell's slot holds, if that is still what the cell was written for, or else 0. */
static uint64_t key_behind(const rf_disk_table *table, uint64_t cell)
{
    uint64_t key = (uint32_t)cell < table->slot_count ? table->slots[(uint32_t)cell].key : 0;
    return key >> 32 == cell >> 32 ? key : 0;
}

uint32_t rf_disk_table_find(const rf_disk_table *table, uint64_t key)
{
    for (uint64_t probe = 0, cell; probe < MOST_PROBES && (cell = *cell_for(table, key, probe));
         probe++)
        if (cell >> 32 == key >> 32 && key_behind(table, cell) == key)
            return (uint32_t)cell;
    return RF_NO_SLOT;
}

void rf_disk_table_publish(const rf_disk_table *table, uint32_t slot, uint64_t key,
                           uint64_t checksum)
{
    table->slots[slot].checksum = checksum;
    table->slots[slot].key = key;
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        _Atomic uint64_t *cell = cell_for(table, key, probe);
        uint64_t seen = *cell;
        if ((!seen || !key_behind(table, seen) || (uint32_t)seen == slot) &&
            atomic_compare_exchange_strong(cell, &seen, key >> 32 << 32 | slot))
            return;
    }
}

/* It writes only what has changed, or every hit would dirty the file. */
void rf_disk_table_touch(const rf_disk_table *table, uint32_t slot, uint32_t owner)
{
    rf_disk_slot *s = &table->slots[slot];
    if (s->owner != owner)
        s->owner = owner;
    if (!s->is_fresh)
        s->is_fresh = true;
}

void rf_disk_table_forget(const rf_disk_table *table, uint32_t slot, uint64_t key)
{
    atomic_compare_exchange_strong(&table->slots[slot].key, &key, 0);
}

static void age(const rf_disk_table *table, uint64_t refused)
{
    uint64_t period = (uint64_t)REFUSALS_A_STEP * STEPS_AT_ONCE;
    uint64_t before = atomic_fetch_add(&table->header->refusals, refused);
    for (uint64_t step = before / period * STEPS_AT_ONCE;
         step < (before + refused) / period * STEPS_AT_ONCE; step++) {
        rf_disk_slot *slot = &table->slots[step % table->slot_count];
        if (!atomic_exchange(&slot->is_fresh, false))
            slot->key = 0;
    }
}

/* The answers of rf_os_is_marked, for the few datasets that a claim meets. */
typedef struct owners {
    uint32_t ours, asked[16];
    bool is_held[16];
} owners;

static bool is_spare(const rf_disk_table *table, owners *known, uint32_t owner)
{
    size_t at = owner / 2 % RF_COUNT_OF(known->asked);
    if (owner != known->ours && known->asked[at] != owner) {
        known->asked[at] = owner;
        known->is_held[at] = rf_os_is_marked(table->fd, owner);
    }
    return owner != known->ours && !known->is_held[at];
}

size_t rf_disk_table_claim(const rf_disk_table *table, uint32_t owner, uint32_t *slots,
                           size_t count)
{
    owners known = {.ours = owner};
    size_t taken = 0;
    uint64_t hand = table->header->hand % table->slot_count;
    for (uint64_t looks = rf_min(MOST_LOOKS, table->slot_count); looks && taken < count; looks--) {
        rf_disk_slot *slot = &table->slots[hand];
        uint64_t key = slot->key;
        uint32_t last = slot->owner;
        if ((!key || is_spare(table, &known, last)) &&
            atomic_compare_exchange_strong(&slot->owner, &last, owner) &&
            atomic_compare_exchange_strong(&slot->key, &key, CLAIMED)) {
            slot->is_fresh = true;
            slots[taken++] = (uint32_t)hand;
        }
        hand = hand + 1 < table->slot_count ? hand + 1 : 0;
    }
    table->header->hand = hand;
    age(table, count - taken);
    return taken;
}
