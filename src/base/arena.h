/* Many small allocations that are freed together. Zero it to begin. */
#ifndef RF_BASE_ARENA_H
#define RF_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rf_arena {
    struct rf_arena_block *blocks;
    uint8_t *free;
    size_t left;
} rf_arena;

/* Makes space for this many bytes in one block. */
bool rf_arena_reserve(rf_arena *arena, size_t bytes);
/* Neither aligned nor initialised. NULL only if memory ran out. */
void *rf_arena_take(rf_arena *arena, size_t bytes);
/* 8-byte aligned. */
void *rf_arena_take_aligned(rf_arena *arena, size_t bytes);
/* Leaves `from` empty. */
void rf_arena_hand_over(rf_arena *to, rf_arena *from);
void rf_arena_free(rf_arena *arena);

#endif
