#include "core/store/thread_log.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum {
    /* Enough for the ends of the commands that a thread usually has in flight. */
    ESSENTIAL_TAIL_BYTES = 768,
    /* Past a backlog of this many, full blocks leave resident memory until they are read. */
    RESIDENT_BACKLOG = 96,
};

struct thread_log *thread_log_create(struct block_pool *pool)
{
    /* Cache lines of its own, since other threads write their logs all the time. */
    size_t bytes = (sizeof(struct thread_log) + sizeof(struct chunk) + 127) & ~(size_t)127;
    struct thread_log *log = aligned_alloc(128, bytes);
    if (!log)
        return NULL;
    memset(log, 0, bytes);
    log->pool = pool;
    log->chunk = log->stand_in = (struct chunk *)(log + 1);
    return log;
}

/* The decoder may look RECORD_MAX_BYTES past the records, if someone has damaged them. */
static size_t room_bytes(const struct thread_log *log)
{
    return log->pool->file.block_bytes - sizeof(struct chunk) - RECORD_MAX_BYTES;
}

void thread_log_set_thread(struct thread_log *log, int64_t thread)
{
    log->thread = thread;
    thread_log_move_to_scope(log, 0);
    store_relaxed(&log->chunk->thread, thread);
    store_relaxed(&log->chunk->open_call, 0);
}

void thread_log_leave_block(struct thread_log *log)
{
    store_relaxed(&log->room_end, NULL);
    store_relaxed(&log->details_end, NULL);
    store_relaxed(&log->ready_until, NULL);
}

void thread_log_abandon(struct thread_log *log)
{
    log->pool->closed = true;
    log->chunk = log->stand_in;
    thread_log_leave_block(log);
}

static void continue_in(struct thread_log *log, struct block *block, bool takes_details)
{
    struct block *full = log->block;
    struct chunk *chunk = block->chunk;
    chunk->owner = block->log = log->id;
    chunk->sequence = block->sequence = full ? full->sequence + 1 : 0;
    store_relaxed(&chunk->thread, log->thread);
    store_relaxed(&chunk->open_call, load_relaxed(&log->chunk->open_call));
    store_relaxed(&chunk->open_kernel, load_relaxed(&log->chunk->open_kernel));
    store_relaxed(&chunk->scope, load_relaxed(&log->chunk->scope));
    store_release(&chunk->kind, CHUNK_RECORDS);

    if (full) {
        full->length = (uint32_t)(log->at - full->chunk->bytes);
        store_release(&full->chunk->sealed, true);
        if (full->extent && !full->unmapped && block_pool_backlog(log->pool) > RESIDENT_BACKLOG)
            madvise(full->chunk, log->pool->file.block_bytes, MADV_DONTNEED);
    }
    /* From here on the consumer may give the full block away. `at` moves last: see thread_log_block_length(). */
    log->block = block;
    store_release(full ? &full->next : &log->oldest, block);
    store_release(&log->at, chunk->bytes);
    log->chunk = chunk;
    log->codec = (struct codec){0};
    uint8_t *room_end = chunk->bytes + room_bytes(log);
    store_relaxed(&log->room_end, room_end);
    store_relaxed(&log->details_end, takes_details ? room_end - ESSENTIAL_TAIL_BYTES - RECORD_MAX_BYTES : NULL);
}

static bool change_block(struct thread_log *log, enum need need, bool may_wait)
{
    int error = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    int64_t start_ns = log->read_clock ? log->read_clock() : 0;
    struct block *block = block_pool_take(log->pool, need, may_wait && !log->never_waits);
    /* Details would fill each block of the reserve, and the ends of their commands would then need the next. */
    if (block)
        continue_in(log, block, need == NEED_DETAIL || !log->pool->behind);
    if (block && log->read_clock)
        thread_log_add_own_time(log, start_ns, log->read_clock());
    pthread_setcancelstate(cancellation, NULL);
    errno = error;
    return block;
}

static bool fits(const struct thread_log *log, size_t bytes, enum need need)
{
    const uint8_t *end = load_relaxed(need == NEED_DETAIL ? &log->details_end : &log->room_end);
    return end && (uintptr_t)log->at + bytes < (uintptr_t)end + (need == NEED_DETAIL ? RECORD_MAX_BYTES : 0);
}

static bool find_room(struct thread_log *log, size_t bytes, enum need need)
{
    if (fits(log, bytes, NEED_DETAIL))
        return true;
    if (log->pool->closed)
        return false;
    /* Once out of room, a thread comes here for every record, so it only glances at the pool. */
    if (need == NEED_DETAIL && !log->out_of_room)
        log->out_of_room = !change_block(log, NEED_DETAIL, true);
    else if (block_pool_has_room(log->pool) && change_block(log, NEED_DETAIL, false))
        log->out_of_room = false;
    else if (need == NEED_DETAIL || (need == NEED_REPEATING && log->pool->stopped))
        return false;
    else
        return fits(log, bytes, need) || change_block(log, need, true);
    return !log->out_of_room;
}

uint8_t *thread_log_make_room(struct thread_log *log, size_t bytes, enum need need)
{
    if (!find_room(log, bytes, need)) {
        if (need != NEED_DETAIL && !log->pool->closed)
            capture_file_count_loss(&log->pool->file, LOSS_RECORDS, 1);
        return NULL;
    }
    uint8_t *out = thread_log_has_context(log) ? log->at : put_context(log->at, &log->codec, log->thread, log->scope);
    thread_log_set_scope(log, log->scope);
    return out;
}

static enum need need_of(const struct fact *fact)
{
    switch (fact->kind) {
    case FACT_MEMORY:
        /* A release is recorded only if its allocation was. */
        return fact->memory.bytes > 0 ? NEED_REPEATING : NEED_ESSENTIAL;
    case FACT_UPLOAD:
    case FACT_BUILD:
    case FACT_BUILD_OUTCOME:
    case FACT_BINARY:
    case FACT_REPLAYED:
    case FACT_POLLING:
    case FACT_TIMER:
    case FACT_CPU_SUPPLY:
        return NEED_REPEATING;
    default:
        return NEED_ESSENTIAL;
    }
}

static bool add_pieces(struct thread_log *log, int64_t time_ns, const uint8_t *bytes, size_t size, enum need need)
{
    /* A piece that does not fit the rest of a block wastes that, so none is large. */
    size_t longest = log->pool->file.block_bytes / 8;
    for (size_t offset = 0; offset < size; offset += longest) {
        bool is_last = size - offset <= longest;
        struct fact_piece piece = {offset, is_last ? size - offset : longest, bytes + offset};
        uint8_t *out = thread_log_make_room(log, RECORD_MAX_BYTES + piece.size, offset ? NEED_ESSENTIAL : need);
        if (!out)
            return false;
        thread_log_publish(log, put_fact_piece(out, &log->codec, time_ns, piece, is_last));
    }
    return true;
}

bool thread_log_add_fact(struct thread_log *log, int64_t time_ns, const struct fact *fact)
{
    int error = errno;
    uint8_t small[256];
    size_t most_bytes = fact_bytes(fact);
    uint8_t *bytes = most_bytes <= sizeof small ? small : malloc(most_bytes);
    bool added = bytes && add_pieces(log, time_ns, bytes, (size_t)(put_fact(bytes, fact) - bytes), need_of(fact));
    if (!bytes)
        capture_file_count_loss(&log->pool->file, LOSS_RECORDS, 1);
    if (bytes != small)
        free(bytes);
    errno = error;
    return added;
}

void thread_log_add_own_time(struct thread_log *log, int64_t start_ns, int64_t end_ns)
{
    if (log->read_clock && !log->out_of_room && end_ns - start_ns >= SHORTEST_OWN_TIME_NS)
        thread_log_add_fact(log, end_ns, &(struct fact){FACT_OWN_TIME, .own_time.duration_ns = end_ns - start_ns});
}

uint32_t thread_log_block_length(const struct thread_log *log, const struct block *block, bool *sealed)
{
    /* Read in this order, `at` of a block with no next lies in that block, or still in the one before. */
    uintptr_t offset = (uintptr_t)load_acquire(&log->at) - (uintptr_t)block->chunk->bytes;
    *sealed = load_acquire(&block->next);
    return *sealed ? block->length : offset <= room_bytes(log) ? (uint32_t)offset : 0;
}
