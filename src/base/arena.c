#include "base/arena.h"

#include "base/alloc.h"
#include "base/checked.h"

#define LEAST_BLOCK RF_KIB(16)

typedef struct rf_arena_block {
    struct rf_arena_block *next;
    uint8_t data[];
} block;

bool rf_arena_reserve(rf_arena *arena, size_t bytes)
{
    block *fresh = rf_malloc(rf_add(sizeof *fresh, bytes));
    if (!fresh)
        return false;
    fresh->next = arena->blocks;
    *arena = (rf_arena){fresh, fresh->data, bytes};
    return true;
}

void *rf_arena_take(rf_arena *arena, size_t bytes)
{
    if ((!arena->free || bytes > arena->left) &&
        !rf_arena_reserve(arena, rf_max(bytes, LEAST_BLOCK)))
        return NULL;
    uint8_t *taken = arena->free;
    arena->free += bytes;
    arena->left -= bytes;
    return taken;
}

void *rf_arena_take_aligned(rf_arena *arena, size_t bytes)
{
    uint8_t *taken = rf_arena_take(arena, rf_add(bytes, 7));
    return taken ? taken + -(uintptr_t)taken % 8 : NULL;
}

void rf_arena_hand_over(rf_arena *to, rf_arena *from)
{
    while (from->blocks) {
        block *moved = from->blocks;
        from->blocks = moved->next;
        moved->next = to->blocks;
        to->blocks = moved;
    }
    *from = (rf_arena){0};
}

void rf_arena_free(rf_arena *arena)
{
    while (arena->blocks) {
        block *freed = arena->blocks;
        arena->blocks = freed->next;
        rf_free(freed);
    }
    *arena = (rf_arena){0};
}
