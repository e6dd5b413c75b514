/*
 * Supplies writers with blocks, and takes them back once their records are read. Each function says who may call it.
 *
 *     unclaimed ---> spare ---> in a log ---> read ---> released: its chunk joins the archive where it lies
 *         |            ^           ^            |
 *         +------------|-----------+            +--> its chunk is copied into the archive --> reusable    in the ring
 *                      +-------------------------------------------------------------------------+
 *
 * The ring is the few blocks from `ring_start` on, which writers go on in once the rest of the file is full. Each copy
 * overwrites the archive's oldest chunk, and waits for a checkpoint if none covers that yet. If the disk is full first,
 * the ring is made of the archive's oldest blocks. Where the file cannot be used at all, blocks are plain memory.
 *
 * A writer that has waited in vain for the consumer takes a block from the reserve, so that a kill cannot lose what has
 * no row of totals. The reserve starts as the unclaimed end of the file, and is refilled from the ring.
 */
#pragma once

#include "core/store/archive.h"
#include "core/store/block_queue.h"

enum { MAX_SPARES = 32 };

/* What a writer wants a block for. */
enum need {
    NEED_DETAIL,    /* records that can be counted in totals instead; the last few blocks are kept from them */
    NEED_REPEATING, /* facts that a program can cause without end; a quarter of the reserve is kept from them */
    NEED_ESSENTIAL, /* records that others refer to, or that end a recorded command */
};

typedef LIST(struct block *) block_list;

struct block_pool {
    struct capture_file file;
    struct held_file *capture; /* the file that readers open, which the archive is in */
    int64_t limit_blocks, ring_start;
    void (*wake_consumer)(void);
    _Atomic bool closed, ever_in_memory;
    _Atomic bool behind;       /* a writer waited in vain, so none waits again until the consumer has caught up */
    _Atomic bool stopped;      /* the consumer did nothing during a long wait, and has done nothing since */
    _Atomic bool cannot_reuse; /* a full disk is final: writing over the archive failed, or we map a stand-in */
    _Atomic int64_t writers, taken, read, in_memory, checkpoint_blocks, totals_blocks;
    _Atomic int64_t drawn;           /* from the reserve or from memory, since the consumer last caught up */
    _Atomic int64_t claimed_reserve; /* how many blocks the reserve has added to the ring */

    /* The consumer's. */
    struct archive archive;
    block_list awaiting_checkpoint, reusable;
    int64_t since_checkpoint, reclaimed; /* blocks that were read since then, and that joined the ring */

    struct block_queue spares;
    struct block_queue reserve; /* takes the place of the part that was claimed */
};

/* How many of the blocks that the user allows are left once the reserve has its share. */
int64_t block_pool_limit(int64_t allowed_blocks);

/* Where the ring starts in a capture of `limit_blocks`. */
int64_t block_pool_ring_start(int64_t limit_blocks);

/* Starts the file, as capture_file_start() does, and readies a first block. */
bool block_pool_start(struct block_pool *pool, const struct capture_header *header, int64_t limit_blocks);

/* Any thread. Whether block_pool_take() would find a block for details at once. */
bool block_pool_has_room(const struct block_pool *pool);

/* Any thread. Whether the file has failed, so that new blocks are plain memory. */
bool block_pool_is_in_memory(const struct block_pool *pool);

/* The consumer: whether a chunk may have left the block that it was written in. */
bool block_pool_has_moved_chunks(const struct block_pool *pool);

/* Any thread. With `may_wait` it first gives the consumer time to free one. NULL if there is none for that need. */
struct block *block_pool_take(struct block_pool *pool, enum need need, bool may_wait);

/* Any thread. A block for rows of totals, which is never given back. NULL if memory is short. */
struct block *block_pool_take_for_totals(struct block_pool *pool);

/* Any thread. How many full blocks wait to be read. */
int64_t block_pool_backlog(const struct block_pool *pool);

/* The consumer: takes back a block whose records are read. */
void block_pool_put_back(struct block_pool *pool, struct block *block);

/* The consumer, at the end: copies into the file the first `length` bytes of records of a block that is only in memory.
 */
void block_pool_rescue(struct block_pool *pool, const struct block *block, uint32_t length);

/* The consumer: readies spare blocks. True if it needs a checkpoint to go on. */
bool block_pool_supply(struct block_pool *pool);

/* The consumer: a block for a checkpoint, which is never given back. NULL if the file has none. */
struct block *block_pool_take_for_checkpoint(struct block_pool *pool);

/* The consumer, after a checkpoint: all that was read before it can be reused. */
void block_pool_recycle(struct block_pool *pool);
