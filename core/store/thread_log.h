/*
 * A log: the records of one thread, in a chain of blocks. Only that thread appends to it, with no lock, and with no
 * system call until its block is full. The consumer reads it at the same time.
 */
#pragma once

#include "core/format/encode.h"
#include "core/store/block_pool.h"

struct thread_log {
    uint8_t *_Atomic at;          /* stored after the records before it */
    uint8_t *_Atomic ready_until; /* a record that starts before this fits, and needs no context; else NULL */
    struct chunk *chunk;          /* of `block`, or a stand-in until there is one */
    uint8_t *_Atomic details_end; /* what follows it in the block is kept for other records than details */
    int64_t thread, scope;
    struct codec codec;

    struct block_pool *pool;
    uint8_t *_Atomic room_end; /* where essential records must end; NULL if the block is of no more use */
    int64_t id;
    int64_t (*read_clock)(void); /* the clock of the records; NULL if the thread is not the program's */
    bool never_waits;            /* its thread is the consumer */
    bool out_of_room;            /* it found no block for details the last time */
    struct block *_Atomic block;
    struct block *_Atomic oldest; /* the first that is not wholly read; the consumer's once it is set */
    struct chunk *stand_in;
};

/* NULL if memory is short. */
struct thread_log *thread_log_create(struct block_pool *pool);

/* The slow path of thread_log_open(), for a record of up to `bytes`. Keeps errno. */
uint8_t *thread_log_make_room(struct thread_log *log, size_t bytes, enum need need);

/*
 * Where to put any record but a fact. NULL for details means that the consumer is far behind, and that they belong in
 * totals. An essential record gets NULL only if the store is closed or memory is short.
 */
ALWAYS_INLINE uint8_t *thread_log_open(struct thread_log *log, enum need need)
{
    uint8_t *at = load_relaxed(&log->at);
    if (unlikely((uintptr_t)at >= (uintptr_t)load_relaxed(&log->ready_until)))
        return thread_log_make_room(log, RECORD_MAX_BYTES, need);
    return never_null(at);
}

/* Whether the next record needs no context before it. */
ALWAYS_INLINE bool thread_log_has_context(const struct thread_log *log)
{
    return log->codec.thread == log->thread && log->codec.scope == log->scope;
}

/* Sets the scope of the records that follow. */
ALWAYS_INLINE void thread_log_set_scope(struct thread_log *log, int64_t scope)
{
    log->scope = scope;
    store_relaxed(&log->ready_until, thread_log_has_context(log) ? load_relaxed(&log->details_end) : NULL);
}

/* The same as the thread enters or leaves one. A scope has a record only once it ends, so this notes it for a reader.
 */
ALWAYS_INLINE void thread_log_move_to_scope(struct thread_log *log, int64_t scope)
{
    store_relaxed(&log->chunk->scope, (int32_t)scope);
    thread_log_set_scope(log, scope);
}

ALWAYS_INLINE void thread_log_publish(struct thread_log *log, uint8_t *end)
{
    /* Each orders the record's bytes before the mark that admits them: for other processes, and for the consumer. */
    struct chunk *chunk = log->chunk;
    store_release(&chunk->length, (uint32_t)(end - chunk->bytes));
    store_release(&log->at, end);
}

/* False if the fact was not recorded. */
bool thread_log_add_fact(struct thread_log *log, int64_t time_ns, const struct fact *fact);

#define SHORTEST_OWN_TIME_NS MICROSECOND

/* Records that a thread of the program spent this time on clprof's work, if there is room for such a detail. */
void thread_log_add_own_time(struct thread_log *log, int64_t start_ns, int64_t end_ns);

/* Hands the log to a new thread. */
void thread_log_set_thread(struct thread_log *log, int64_t thread);

/* In a forked child, where the blocks are not mapped: whatever is still written to the log is dropped. */
void thread_log_abandon(struct thread_log *log);

/* The consumer: how many bytes of records one of the log's blocks holds, and whether that is its last word. */
uint32_t thread_log_block_length(const struct thread_log *log, const struct block *block, bool *sealed);

/* The consumer: makes the log start a new block with its next record, because the present one is damaged. */
void thread_log_leave_block(struct thread_log *log);
