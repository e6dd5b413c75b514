/* A queue of empty blocks, with no lock. The consumer adds to it, and any thread takes from it. */
#pragma once

#include "core/store/capture_file.h"

enum { BLOCK_QUEUE_ROOM = LONGEST_RESERVE_BLOCKS };

/* All zeros is empty. */
struct block_queue {
    _Atomic uint64_t added, taken;
    struct block *_Atomic blocks[BLOCK_QUEUE_ROOM];
};

static inline int64_t block_queue_count(const struct block_queue *queue)
{
    /* Read in this order, the difference is never negative. */
    uint64_t taken = queue->taken;
    return (int64_t)(queue->added - taken);
}

/* The queue must have room. */
static inline void block_queue_add(struct block_queue *queue, struct block *block)
{
    queue->blocks[queue->added % BLOCK_QUEUE_ROOM] = block;
    queue->added++;
}

/* NULL if it is empty. */
static inline struct block *block_queue_take(struct block_queue *queue)
{
    for (uint64_t taken = queue->taken; taken < queue->added;) {
        struct block *block = queue->blocks[taken % BLOCK_QUEUE_ROOM];
        if (atomic_compare_exchange_weak(&queue->taken, &taken, taken + 1))
            return block;
    }
    return NULL;
}
