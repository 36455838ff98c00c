/* Which page of a remote file is in which slot of the disk cache. Processes share it in mapped
 * memory, with no lock. All of it is only a hint, since a page is used only if its checksum, seeded
 * by its key, holds. So a race, a kill or damage can cost a page, and nothing else. */
#ifndef RF_CACHE_DISK_TABLE_H
#define RF_CACHE_DISK_TABLE_H

#include "base/sync.h"

#define RF_NO_SLOT UINT32_MAX

typedef struct rf_disk_slot {
    _Atomic uint64_t key; /* 0: empty */
    _Atomic uint64_t checksum;
    _Atomic uint32_t owner; /* the dataset that last used it */
    _Atomic uint32_t is_fresh;
} rf_disk_slot;

typedef struct rf_disk_table {
    int fd;
    uint32_t slot_count;
    struct rf_disk_header *header;
    rf_disk_slot *slots;
    _Atomic uint64_t *cells; /* a hash table: the top half of a key, and its slot */
} rf_disk_table;

/* Of the table's file. */
uint64_t rf_disk_table_bytes(uint64_t slot_count);

/* The slots of the table in this file; 0 if it is none. */
uint32_t rf_disk_table_look(int fd);

/* Takes over the descriptor. An empty file is set up first. Close it also if this fails. */
rf_status rf_disk_table_open(rf_disk_table *table, int fd, uint32_t slot_count, const char *path,
                             rf_error *err);
void rf_disk_table_close(rf_disk_table *table);

/* Keeps the owner's pages from others, until the table is closed or the process ends. */
void rf_disk_table_hold(const rf_disk_table *table, uint32_t owner);

/* Lets the cache misses of several look-ups overlap. */
void rf_disk_table_expect(const rf_disk_table *table, uint64_t key);
uint32_t rf_disk_table_find(const rf_disk_table *table, uint64_t key);
void rf_disk_table_touch(const rf_disk_table *table, uint32_t slot, uint32_t owner);
void rf_disk_table_forget(const rf_disk_table *table, uint32_t slot, uint64_t key);

/* Takes up to `count` slots, next to each other where it can, and returns how many. */
size_t rf_disk_table_claim(const rf_disk_table *table, uint32_t owner, uint32_t *slots,
                           size_t count);

/* For a slot that was claimed and has been written. */
void rf_disk_table_publish(const rf_disk_table *table, uint32_t slot, uint64_t key,
                           uint64_t checksum);

#endif
