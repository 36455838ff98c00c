#include "base/tracker.h"

#include "base/checked.h"
#include "base/sync.h"

#define LARGEST_BLOCK ((size_t)1 << 46)
#define MOST_SCOPES 16

static const char *const names[] = {"other",       "buffers",      "plans",
                                    "index_cache", "result_cache", "scratch"};

typedef struct counters {
    _Atomic uint64_t current, peak, allocations;
} counters;

static counters total, by_purpose[RF_COUNT_OF(names)];
static _Atomic uint64_t open_scopes, scope_peaks[MOST_SCOPES];
static _Atomic int64_t until_fault;

bool rf_may_allocate(size_t size)
{
    return size <= LARGEST_BLOCK &&
           (atomic_load_explicit(&until_fault, memory_order_relaxed) <= 0 ||
            atomic_fetch_sub(&until_fault, 1) != 1);
}

static uint64_t add(counters *c, size_t size)
{
    uint64_t now = atomic_fetch_add_explicit(&c->current, size, memory_order_relaxed) + size;
    rf_raise(&c->peak, now);
    rf_count(&c->allocations, 1);
    return now;
}

void rf_track(rf_purpose purpose, size_t size)
{
    add(&by_purpose[purpose], size);
    uint64_t now = add(&total, size);
    for (uint64_t open = open_scopes; open; open &= open - 1)
        rf_raise(&scope_peaks[__builtin_ctzll(open)], now);
}

void rf_untrack(rf_purpose purpose, size_t size)
{
    atomic_fetch_sub_explicit(&by_purpose[purpose].current, size, memory_order_relaxed);
    atomic_fetch_sub_explicit(&total.current, size, memory_order_relaxed);
}

const char *rf_purpose_name(rf_purpose purpose)
{
    return (size_t)purpose < RF_COUNT_OF(names) ? names[purpose] : NULL;
}

static rf_memory_usage usage_of(const counters *c)
{
    return (rf_memory_usage){c->current, c->peak, c->allocations};
}

rf_memory_usage rf_memory_total(void)
{
    return usage_of(&total);
}

rf_memory_usage rf_memory_for(rf_purpose purpose)
{
    return rf_purpose_name(purpose) ? usage_of(&by_purpose[purpose]) : (rf_memory_usage){0};
}

rf_status rf_memory_scope_begin(rf_memory_scope *scope, rf_error *err)
{
    for (uint64_t slot = 0; slot < MOST_SCOPES; slot++) {
        if (atomic_fetch_or(&open_scopes, 1u << slot) >> slot & 1)
            continue;
        scope_peaks[slot] = 0;
        *scope = (rf_memory_scope){
            .initial = total.current, .allocations = total.allocations, .slot = slot + 1};
        return RF_OK;
    }
    return rf_fail(err, RF_ERR_STATE, "%d measurements of memory are open already", MOST_SCOPES);
}

void rf_memory_scope_end(rf_memory_scope *scope)
{
    uint64_t slot = scope->slot - 1;
    if (slot >= MOST_SCOPES)
        return;
    scope->final = total.current;
    scope->peak = rf_max(rf_max(scope->initial, scope->final), scope_peaks[slot]);
    scope->allocations = total.allocations - scope->allocations;
    scope->slot = 0;
    atomic_fetch_and(&open_scopes, ~((uint64_t)1 << slot));
}

void rf_alloc_fault_arm(uint64_t nth)
{
    until_fault = (int64_t)nth;
}

bool rf_alloc_fault_disarm(void)
{
    return atomic_exchange(&until_fault, 0) <= 0;
}
