#include "core/store/block_pool.h"

#include <errno.h>

enum {
    RING_BLOCKS = 192,
    /* The last few blocks are not for details. */
    ESSENTIAL_BLOCKS = 4,
    /* The reserve has these and one for each writer. Repeating facts stop once the second figure are drawn. */
    RESERVE_BLOCKS = 256,
    RESERVE_BLOCKS_FOR_REPEATING = 192,
    /* Blocks in memory, beyond one for each writer. Past the second figure essential records slow down, but go on. */
    MEMORY_BLOCKS_FOR_DETAIL = 128,
    MEMORY_BLOCKS_WITHOUT_WAITING = 512,
    /* What the consumer has not read when the program ends delays its exit. */
    BLOCKS_PER_WAKE = 4,
    /* On a full disk: the smallest file that can spare a ring, and how large that is, both beyond its writers. */
    FEWEST_TO_RECLAIM_FROM = 64,
    RECLAIMED_RING_BLOCKS = 48,
};

#define PATIENCE_NS (100 * MILLISECOND)

/* This is longer, because what follows it is a loss. */
#define PATIENCE_OF_REPEATING_NS SECOND

int64_t block_pool_limit(int64_t allowed_blocks)
{
    /* From 1 GiB up, that is the whole reserve of as many as 256 writers. */
    return allowed_blocks - min64(allowed_blocks / 32, RESERVE_BLOCKS + 256);
}

int64_t block_pool_ring_start(int64_t limit_blocks)
{
    return max64(limit_blocks - min64(limit_blocks * 3 / 4, RING_BLOCKS), 2);
}

/* However low the limit, the ring has room for two blocks per writer, and for the checkpoints and the totals. */
static int64_t ceiling_without_reserve(const struct block_pool *pool)
{
    int64_t kept = pool->checkpoint_blocks + pool->totals_blocks;
    int64_t saved_for_checkpoints = max64((pool->limit_blocks - pool->ring_start) * 2 / 3 - kept, 0);
    int64_t least = pool->ring_start + 2 * pool->writers + kept * 5 / 4 + 4 + ESSENTIAL_BLOCKS;
    return max64(pool->limit_blocks - saved_for_checkpoints, least);
}

/* Blocks from this number on are claimed only for checkpoints, or as the reserve. */
static int64_t ceiling_blocks(const struct block_pool *pool)
{
    return min64(ceiling_without_reserve(pool) + pool->claimed_reserve, pool->file.reserve_start);
}

static int64_t reserve_blocks(const struct block_pool *pool)
{
    return min64(RESERVE_BLOCKS + pool->writers, LONGEST_RESERVE_BLOCKS);
}

static bool reserve_is_whole(const struct block_pool *pool)
{
    return block_queue_count(&pool->reserve) >= min64(pool->claimed_reserve, reserve_blocks(pool));
}

static int64_t spares_held(const struct block_pool *pool)
{
    return block_queue_count(&pool->spares);
}

/* Grows with use, so that a short run leaves a short file. */
static int64_t spares_wanted(const struct block_pool *pool)
{
    bool in_ring = pool->file.claimed > pool->ring_start;
    return in_ring ? MAX_SPARES : min64(pool->taken - pool->writers, MAX_SPARES);
}

static int64_t blocks_in_file(const struct block_pool *pool)
{
    int64_t unclaimed = pool->file.error ? 0 : ceiling_blocks(pool) - pool->file.claimed;
    return spares_held(pool) + max64(unclaimed, 0);
}

bool block_pool_is_in_memory(const struct block_pool *pool)
{
    int error = pool->file.error;
    if (error != ENOSPC && error != EDQUOT && error != EFBIG)
        return error;
    return pool->cannot_reuse || pool->file.claimed < FEWEST_TO_RECLAIM_FROM + 4 * pool->writers;
}

/* The file cannot grow, but what it has can be used again. */
static bool is_disk_full(const struct block_pool *pool)
{
    return pool->file.error && !block_pool_is_in_memory(pool);
}

bool block_pool_has_moved_chunks(const struct block_pool *pool)
{
    return pool->file.claimed > pool->ring_start || pool->file.error || pool->ever_in_memory;
}

int64_t block_pool_backlog(const struct block_pool *pool)
{
    return max64(pool->taken - pool->read - pool->writers - pool->totals_blocks, 0);
}

bool block_pool_has_room(const struct block_pool *pool)
{
    return block_pool_is_in_memory(pool) ? pool->in_memory < MEMORY_BLOCKS_FOR_DETAIL + pool->writers
                                         : blocks_in_file(pool) > ESSENTIAL_BLOCKS;
}

static struct block *take_from(struct block_pool *pool, struct block_queue *queue)
{
    return pool->file.error == ERROR_FILE_CHANGED ? NULL : block_queue_take(queue);
}

static struct block *take_from_reserve(struct block_pool *pool)
{
    struct block *block = take_from(pool, &pool->reserve);
    if (block)
        return block;
    int64_t ceiling = ceiling_without_reserve(pool), claimed_reserve = pool->claimed_reserve;
    block = capture_file_claim(&pool->file, ceiling + reserve_blocks(pool));
    /* A block under the ceiling would have been used anyway, so the file need only be lengthened to replace it. */
    if (block && block->number >= ceiling + claimed_reserve)
        pool->claimed_reserve++;
    return block;
}

static struct block *take_memory(struct block_pool *pool)
{
    struct block *block = capture_file_memory_block(&pool->file);
    pool->in_memory += block != NULL;
    pool->ever_in_memory = true;
    capture_file_set_status(&pool->file, spilled, true);
    return block;
}

static struct block *take_at_once(struct block_pool *pool, enum need need)
{
    bool has_room = block_pool_has_room(pool);
    if (need == NEED_DETAIL && !has_room)
        return NULL;
    struct block *block = take_from(pool, &pool->spares);
    if (!block)
        block = capture_file_claim(&pool->file, ceiling_blocks(pool));
    return !block && has_room && block_pool_is_in_memory(pool) ? take_memory(pool) : block;
}

static struct block *wait_for_block(struct block_pool *pool, enum need need, int64_t patience_ns)
{
    struct block *block = NULL;
    int64_t deadline_ns = read_clock_ns(CLOCK_MONOTONIC) + patience_ns;
    for (int64_t pause_ns = 50 * MICROSECOND; !block && !pool->closed; pause_ns = min64(2 * pause_ns, MILLISECOND)) {
        if (read_clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
            pool->behind = true;
            break;
        }
        pool->wake_consumer();
        sleep_ns(pause_ns);
        block = take_at_once(pool, need);
    }
    return block;
}

/* For facts that would otherwise be lost. It gives up only if the consumer has read nothing for all that time. */
static struct block *wait_while_consumer_runs(struct block_pool *pool)
{
    struct block *block = NULL;
    while (!block && !pool->stopped && !pool->closed) {
        int64_t read = pool->read;
        block = wait_for_block(pool, NEED_REPEATING, PATIENCE_OF_REPEATING_NS);
        if (!block && pool->read == read)
            pool->stopped = true;
    }
    return block;
}

static struct block *take_last_resort(struct block_pool *pool, enum need need, bool may_wait)
{
    if (need == NEED_REPEATING && may_wait && pool->drawn >= RESERVE_BLOCKS_FOR_REPEATING)
        return wait_while_consumer_runs(pool);
    pool->drawn++;
    struct block *block = take_from_reserve(pool);
    return block ? block : take_memory(pool);
}

struct block *block_pool_take(struct block_pool *pool, enum need need, bool may_wait)
{
    struct block *block = take_at_once(pool, need);
    bool crowded = need == NEED_ESSENTIAL && pool->in_memory >= MEMORY_BLOCKS_WITHOUT_WAITING + pool->writers;
    if (!block && may_wait && (!pool->behind || crowded))
        block = wait_for_block(pool, need, PATIENCE_NS);
    if (!block && need != NEED_DETAIL)
        block = take_last_resort(pool, need, may_wait);
    if (!block || ++pool->taken % BLOCKS_PER_WAKE == 0 || spares_held(pool) * 2 < spares_wanted(pool))
        pool->wake_consumer();
    return block;
}

struct block *block_pool_take_for_totals(struct block_pool *pool)
{
    struct block *block = block_pool_take(pool, NEED_ESSENTIAL, false);
    pool->totals_blocks += block != NULL;
    return block;
}

static struct chunk_name name_of(const struct block *block)
{
    return (struct chunk_name){block->log, block->sequence};
}

/* For a reader that finds no checkpoint, and so no segments. */
static void note_first_gap(struct block_pool *pool)
{
    const segment_list *segments = &pool->archive.segments;
    const struct segment *lost = segments->items;
    if (lost && !lost->lost)
        lost = list_at(segments, segments_end_of_stretch(segments, 0));
    if (!lost)
        return;
    capture_file_set_status(&pool->file, timeline_end_ns, lost->start_ns);
    if (!pool->file.status.timeline_end)
        capture_file_set_status(&pool->file, timeline_end, pool->file.error ? TIMELINE_DISK : TIMELINE_LIMIT);
}

static void lose_chunk(struct block_pool *pool, const struct block *block)
{
    segments_lose_chunk(&pool->archive.segments, name_of(block));
    note_first_gap(pool);
}

static int64_t give_up_oldest(struct block_pool *pool, bool if_need_be)
{
    int64_t number = archive_give_up(&pool->archive, if_need_be);
    if (number)
        note_first_gap(pool);
    return number;
}

/* A block of the file to copy a chunk into, or 0. */
static int64_t find_place_for_copy(struct block_pool *pool)
{
    if (block_pool_is_in_memory(pool))
        return 0;
    struct block *unused =
        capture_file_claim_many(&pool->file, &(int64_t){1}, min64(pool->ring_start, pool->file.reserve_start));
    if (!unused)
        return give_up_oldest(pool, false);
    int64_t number = unused->number;
    capture_file_release(&pool->file, unused);
    return number;
}

/* A kill may cut a write short, so the block counts as unused until its last. */
static bool write_copy(struct block_pool *pool, const struct block *block, uint32_t length, int64_t number)
{
    int fd = held_file_fd(pool->capture);
    off_t offset = number * (off_t)pool->file.block_bytes;
    struct chunk head = {
        CHUNK_RECORDS, length, block->log, block->sequence, block->chunk->check, .sealed = block->next != NULL};
    return write_at(fd, &(struct chunk){CHUNK_UNUSED}, sizeof head, offset) &&
           write_at(fd, block->chunk->bytes, length, offset + (off_t)sizeof head) &&
           write_at(fd, &head, sizeof head, offset);
}

static bool copy_to_archive(struct block_pool *pool, const struct block *block, uint32_t length)
{
    int64_t number = find_place_for_copy(pool);
    if (!number)
        return false;
    if (write_copy(pool, block, length, number)) {
        archive_add(&pool->archive, (struct kept_chunk){name_of(block), number});
        return true;
    }
    capture_file_give_up(&pool->file, errno);
    pool->cannot_reuse = true;
    return false;
}

static void empty_block(struct block *block)
{
    chunk_wipe(block->chunk);
    block->next = NULL;
    block->mirrored_bytes = 0;
}

static void make_reusable(struct block_pool *pool, struct block *block)
{
    empty_block(block);
    if (!list_add(&pool->reusable, block))
        capture_file_release(&pool->file, block);
}

void block_pool_put_back(struct block_pool *pool, struct block *block)
{
    pool->read++;
    pool->since_checkpoint++;
    pool->in_memory -= !block->extent;
    bool is_in_file = block->extent && !block->unmapped && pool->file.error != ERROR_FILE_CHANGED;
    if (!is_in_file) {
        if (block->extent || !copy_to_archive(pool, block, block->length)) {
            capture_file_set_status(&pool->file, spilled, true);
            lose_chunk(pool, block);
        }
        capture_file_release(&pool->file, block);
    } else if (block->number < pool->ring_start && !block->reclaimed) {
        archive_add(&pool->archive, (struct kept_chunk){name_of(block), block->number});
        capture_file_release(&pool->file, block);
    } else if (!pool->awaiting_checkpoint.count && copy_to_archive(pool, block, block->length)) {
        make_reusable(pool, block);
    } else if (!list_add(&pool->awaiting_checkpoint, block)) {
        capture_file_release(&pool->file, block);
    }
}

void block_pool_rescue(struct block_pool *pool, const struct block *block, uint32_t length)
{
    if (length && !copy_to_archive(pool, block, length))
        lose_chunk(pool, block);
}

/* Takes the archive's oldest block for another use. */
static struct block *reclaim(struct block_pool *pool, bool if_need_be)
{
    int64_t number = is_disk_full(pool) ? give_up_oldest(pool, if_need_be) : 0;
    struct block *block = number ? capture_file_reclaim(&pool->file, number) : NULL;
    if (number && !block)
        pool->cannot_reuse = true;
    if (block) {
        empty_block(block);
        block->chunk->in_ring = true;
    }
    return block;
}

static bool ring_is_too_small(const struct block_pool *pool)
{
    return is_disk_full(pool) &&
           pool->reclaimed < 2 * pool->writers + min64(RECLAIMED_RING_BLOCKS, pool->archive.count / 2);
}

/* Beyond the ceiling there is room for the writers that are yet to come. */
static struct growth growth_of(const struct block_pool *pool, int64_t least_blocks)
{
    int64_t claimed_reserve = pool->claimed_reserve;
    int64_t most_blocks = max64(pool->limit_blocks, ceiling_without_reserve(pool)) + claimed_reserve;
    return (struct growth){.most_blocks = max64(most_blocks, least_blocks),
                           .reserve_blocks = max64(reserve_blocks(pool) - claimed_reserve, 0),
                           .fewest_blocks = ESSENTIAL_BLOCKS,
                           .writers = pool->writers};
}

static void refill_reserve(struct block_pool *pool)
{
    while (pool->reusable.count && !reserve_is_whole(pool))
        block_queue_add(&pool->reserve, pool->reusable.items[--pool->reusable.count]);
}

static bool add_spares(struct block_pool *pool, int64_t count)
{
    if (pool->reusable.count) {
        block_queue_add(&pool->spares, pool->reusable.items[--pool->reusable.count]);
        return true;
    }
    struct block *blocks = capture_file_claim_many(&pool->file, &count, ceiling_blocks(pool));
    for (int64_t i = 0; blocks && i < count; i++)
        block_queue_add(&pool->spares, &blocks[i]);
    if (!blocks && ring_is_too_small(pool) && (blocks = reclaim(pool, false))) {
        pool->reclaimed++;
        block_queue_add(&pool->spares, blocks);
    }
    return blocks;
}

bool block_pool_start(struct block_pool *pool, const struct capture_header *header, int64_t limit_blocks)
{
    pool->cannot_reuse = pool->capture != &pool->file.held;
    pool->limit_blocks = limit_blocks;
    pool->ring_start = header->ring_start;
    struct growth growth = growth_of(pool, 0);
    /* However little room the disk has, the header comes first. */
    growth.fewest_blocks = 0;
    if (!capture_file_start(&pool->file, header, growth))
        return false;
    /* For the first writer, and for the consumer's own records. */
    add_spares(pool, 2);
    return true;
}

/*
 * Once chunks are being overwritten, checkpoints come often enough that those which a reader still has to replay are
 * never the next to go. Each must cover several times its own size.
 */
static bool is_checkpoint_due(const struct block_pool *pool)
{
    if (block_pool_is_in_memory(pool))
        return false;
    /* Until the next one, a reader must take it that records which went to memory are missing. */
    if (pool->file.status.spilled && !pool->in_memory)
        return pool->since_checkpoint > pool->checkpoint_blocks;
    bool overwrites = pool->file.claimed > pool->ring_start || pool->file.error;
    return overwrites &&
           pool->since_checkpoint >= max64(max64(pool->archive.count / 4, MAX_SPARES), 4 * pool->checkpoint_blocks);
}

bool block_pool_supply(struct block_pool *pool)
{
    pool->stopped = false;
    capture_file_extend(&pool->file, growth_of(pool, 0));
    refill_reserve(pool);
    /* Before the ring, room does not depend on how much has been read. */
    bool caught_up =
        (!pool->file.error && pool->file.claimed < pool->ring_start) || block_pool_backlog(pool) < BLOCKS_PER_WAKE;
    if (caught_up && block_pool_has_room(pool)) {
        pool->behind = false;
        if (reserve_is_whole(pool))
            pool->drawn = 0;
    }
    if (spares_held(pool) * 2 > spares_wanted(pool))
        return is_checkpoint_due(pool);
    for (int64_t count; (count = spares_wanted(pool) - spares_held(pool)) > 0;) {
        if (add_spares(pool, count))
            continue;
        /* A checkpoint that frees less than it writes is worth it only if writers wait, and no more will be freed. */
        int64_t worthwhile = pool->checkpoint_blocks;
        if (!block_pool_has_room(pool))
            worthwhile = min64(worthwhile, block_pool_backlog(pool));
        int64_t freed = ring_is_too_small(pool) ? pool->since_checkpoint : (int64_t)pool->awaiting_checkpoint.count;
        return freed > worthwhile || is_checkpoint_due(pool);
    }
    return is_checkpoint_due(pool);
}

struct block *block_pool_take_for_checkpoint(struct block_pool *pool)
{
    /* Never one that awaits a checkpoint: those are all that a crash would leave until this checkpoint is whole. */
    struct block *block =
        pool->reusable.count && !is_disk_full(pool) ? pool->reusable.items[--pool->reusable.count] : NULL;
    if (!block) {
        capture_file_extend(&pool->file, growth_of(pool, pool->file.claimed + ESSENTIAL_BLOCKS + 1));
        block = capture_file_claim_many(&pool->file, &(int64_t){1}, INT64_MAX);
    }
    if (!block)
        block = reclaim(pool, false);
    /* The first checkpoint on a full disk has to overwrite records that only it will cover. */
    if (!block && is_disk_full(pool)) {
        capture_file_set_status(&pool->file, spilled, true);
        block = reclaim(pool, true);
    }
    pool->checkpoint_blocks += block != NULL;
    return block;
}

void block_pool_recycle(struct block_pool *pool)
{
    pool->since_checkpoint = 0;
    archive_cover(&pool->archive);
    list_each(block, &pool->awaiting_checkpoint) {
        if (!copy_to_archive(pool, *block, (*block)->length))
            lose_chunk(pool, *block);
        archive_cover(&pool->archive);
        make_reusable(pool, *block);
    }
    pool->awaiting_checkpoint.count = 0;
}
