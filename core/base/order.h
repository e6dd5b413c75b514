/*
 * Sorts what is nearly sorted already, as commands from a few queues are. Any thread. With qsort() in its place,
 * "clprof report" runs 17% more instructions on a capture of "bench/load plain 300000", and 20% more with 64 queues.
 */
#pragma once

#include "core/base/base.h"

struct ranked {
    int64_t key;
    size_t index;
};

/* The items' indexes in stable order of the int64_t at `key_offset`, on the heap. NULL if memory is short. */
struct ranked *order_by(const void *items, size_t count, size_t item_bytes, size_t key_offset);

/* Moves the items themselves into that order. If memory is short it returns false, and leaves them as they were. */
bool sort_by(void *items, size_t count, size_t item_bytes, size_t key_offset);

/* How many items have a key of `limit` or less, of items that are sorted by it. */
size_t count_up_to(const void *items, size_t count, size_t item_bytes, size_t key_offset, int64_t limit);
#define list_count_up_to(list, member, limit)                                                                          \
    count_up_to((list)->items, (list)->count, sizeof *(list)->items, offsetof(__typeof__(*(list)->items), member),     \
                limit)
