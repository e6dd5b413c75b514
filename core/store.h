/*
 * The session store: lanes of records in a shared file mapping, so that what is published survives a kill.
 *
 * One thread at a time appends to a lane, with no lock, and with no system call until its chunk is full. One other
 * thread, the keeper, folds the lanes, supplies chunks and writes checkpoints. Each function says who calls it.
 */
#pragma once

#include "core/capture_file.h"
#include "core/fold.h"

#include <semaphore.h>

enum { MAX_SPARES = 32, MAX_SPENT = 32 };

struct lane {
    uint8_t *at, *end;
    uint8_t *ready_until; /* a record that starts before this fits, and needs no context; else NULL */
    struct chunk *chunk;  /* `nowhere` until the first record */
    int64_t thread, scope;
    struct codec codec;
    struct store *store;
    int64_t id;
    _Atomic int64_t chunks;       /* how many it has begun; it is done with all but the last */
    struct chunk *_Atomic oldest; /* the first that is not wholly folded; the keeper's once it is set */
    struct chunk *nowhere;
    uint32_t mirrored_bytes; /* of `oldest`; the keeper's */
};

struct store {
    struct capture_file file;
    int64_t limit_blocks;
    sem_t wake; /* posted when the keeper has work */
    _Atomic bool closed;
    _Atomic bool stalled; /* the keeper is not keeping up, so do not wait for it */
    _Atomic int64_t lane_count, chunks_taken, chunks_retired, memory_chunks, checkpoint_blocks;
    struct lane *_Atomic lanes[MAX_LANES];

    /* A queue that the keeper fills and any writer takes from. */
    struct chunk *_Atomic spares[MAX_SPARES];
    _Atomic uint64_t spares_given, spares_taken;

    /* The keeper's. A ring chunk is reusable once a checkpoint covers it. */
    LIST(struct chunk *) folded, reusable, checkpoints[2], unwritten; /* the last only if the file is mirrored */
    int64_t spent[MAX_SPENT], spent_count; /* addresses of chunks that are yet to be unmapped */
};

struct store_plan {
    int fd; /* of an empty file, or -1 */
    const char *path;
    size_t block_bytes;
    int64_t limit_bytes;
    const void *intro;
    size_t intro_bytes;
};

/* NULL if memory is short. If the file cannot be used, file.error says why and the store is in memory. */
struct store *store_create(const struct store_plan *plan);

/* Only when no thread will use it again. */
void store_destroy(struct store *store);

/* Any thread. NULL past MAX_LANES, or if memory is short. */
struct lane *store_add_lane(struct store *store);

/* Any thread. */
static inline void store_count_loss(struct store *store, enum loss loss)
{
    atomic_fetch_add_explicit(&store->file.header->live.losses[loss], 1, memory_order_relaxed);
}

/* The slow path of lane_open(), for a record of up to `bytes`. Keeps errno. */
uint8_t *lane_make_room(struct lane *lane, size_t bytes);

/* The lane's thread. Where to put any record but a fact; NULL if the store is closed, or the record is lost. */
ALWAYS_INLINE uint8_t *lane_open(struct lane *lane)
{
    uint8_t *at = lane->at;
    if (unlikely((uintptr_t)at >= (uintptr_t)lane->ready_until))
        return lane_make_room(lane, RECORD_MAX_BYTES);
    return never_null(at);
}

/* Whether the next record needs no context before it. */
ALWAYS_INLINE bool lane_has_context(const struct lane *lane)
{
    return lane->codec.thread == lane->thread && lane->codec.scope == lane->scope;
}

/* The lane's thread. The scope of the records that follow. */
ALWAYS_INLINE void lane_set_scope(struct lane *lane, int64_t scope)
{
    lane->scope = scope;
    lane->ready_until = lane->end && lane_has_context(lane) ? lane->end - RECORD_MAX_BYTES : NULL;
}

ALWAYS_INLINE void lane_publish(struct lane *lane, uint8_t *end)
{
    lane->at = end;
    /* Orders the record's bytes before the length that admits them. */
    store_release(&lane->chunk->length, (uint32_t)(end - lane->chunk->bytes));
}

/* The lane's thread. False if the fact was not recorded. */
bool lane_add_fact(struct lane *lane, int64_t time_ns, const struct fact *fact);

/* The lane's new thread. */
void lane_set_thread(struct lane *lane, int64_t thread);

/* In a forked child, where the chunks are not mapped: whatever is still written to the lane is dropped. */
void lane_abandon(struct lane *lane);

/* The keeper: the lanes as a fold reads them. */
struct source store_source(struct store *store);

/* The keeper: readies spare chunks. True if it needs a checkpoint to go on. */
bool store_supply(struct store *store);

/* The keeper: saves the state of all that has been folded, which frees those chunks for reuse. NULL just frees them. */
void store_checkpoint(struct store *store, const uint8_t *bytes, size_t size);

/* The keeper: writes out what has been folded, and what each thread is doing, if the file is mirrored. */
void store_mirror(struct store *store);

/* The keeper: marks the capture as finalized at what `fold` has read. */
void store_finalize(struct store *store, const struct fold *fold, enum end_reason reason);
