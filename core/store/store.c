#include "core/store/store.h"

#include <fcntl.h>

static struct capture_header *make_header(const struct store_plan *plan, int64_t limit_blocks, bool mirrored)
{
    struct capture_header *header = calloc(1, sizeof *header + plan->intro_bytes);
    if (!header)
        return NULL;
    memcpy(header->magic, CAPTURE_MAGIC, sizeof header->magic);
    header->version = CAPTURE_VERSION;
    header->block_bytes = (uint32_t)plan->block_bytes;
    header->ring_start = block_pool_ring_start(limit_blocks);
    header->mirrored = mirrored;
    header->intro_bytes = (uint32_t)plan->intro_bytes;
    memcpy(header->intro, plan->intro, plan->intro_bytes);
    header->checksum = capture_header_checksum(header);
    return header;
}

struct store *store_create(const struct store_plan *plan)
{
    struct store *store = calloc(1, sizeof *store);
    struct held_file held = {0};
    bool mirrored = held_file_adopt(&held, plan->fd, plan->path, O_RDWR) && is_on_network(held.fd);
    int64_t limit_blocks = block_pool_limit(plan->limit_bytes / (int64_t)plan->block_bytes);
    bool fits = plan->intro_bytes <= plan->block_bytes - sizeof(struct capture_header);
    struct capture_header *header = store && fits ? make_header(plan, limit_blocks, mirrored) : NULL;
    if (!header) {
        held_file_close(&held);
        free(store);
        return NULL;
    }
    store->pool.file.held = held;
    store->pool.wake_consumer = plan->wake_consumer;
    if (mirrored)
        mirror_start(&store->mirror, &store->pool.file, header);
    store->pool.capture = store_capture(store);
    bool started = block_pool_start(&store->pool, header, limit_blocks);
    free(header);
    if (!started) {
        held_file_close(&store->mirror.capture);
        capture_file_close(&store->pool.file);
        free(store);
        return NULL;
    }
    store_mirror(store);
    return store;
}

struct thread_log *store_add_log(struct store *store)
{
    struct thread_log *log = thread_log_create(&store->pool);
    int64_t id = store->log_count;
    while (log && id < MAX_LOGS && !atomic_compare_exchange_weak(&store->log_count, &id, id + 1))
        ;
    if (!log || id >= MAX_LOGS) {
        free(log);
        return NULL;
    }
    log->id = id;
    store->pool.writers++;
    store->logs[id] = log;
    return log;
}

struct held_file *store_capture(struct store *store)
{
    return mirror_is_used(&store->mirror) ? &store->mirror.capture : &store->pool.file.held;
}

static void mirror_blocks(struct store *store)
{
    struct capture_file *file = &store->pool.file;
    mirror_begin(&store->mirror, file);
    for (int64_t id = 0; id < store->log_count; id++) {
        struct thread_log *log = store->logs[id];
        for (struct block *block = log ? log->oldest : NULL; block; block = block->next) {
            bool sealed;
            uint32_t length = thread_log_block_length(log, block, &sealed);
            mirror_block(&store->mirror, file, block, length, sealed);
        }
    }
    /* The archive gives chunks up in the order in which it got them, so the oldest goes first. */
    list_each(block, &store->unmirrored) {
        mirror_block(&store->mirror, file, *block, (*block)->length, true);
        block_pool_put_back(&store->pool, *block);
    }
    store->unmirrored.count = 0;
    /* Totals change in place, so all of each block is copied again. */
    for (const struct totals_entry *entry = store->totals, *newer = NULL; entry; newer = entry, entry = entry->older)
        if (!newer || newer->block != entry->block) {
            entry->block->mirrored_bytes = 0;
            mirror_block(&store->mirror, file, entry->block, totals_length(entry), false);
        }
}

void store_mirror(struct store *store)
{
    if (!mirror_is_used(&store->mirror))
        return;
    mirror_blocks(store);
    mirror_end(&store->mirror, &store->pool.file);
}

static void sign(struct block *block, uint32_t length)
{
    block->chunk->check = chunk_check(block->chunk, length);
}

static void retire(struct store *store, struct block *block)
{
    sign(block, block->length);
    if (!mirror_is_used(&store->mirror) || !list_add(&store->unmirrored, block))
        block_pool_put_back(&store->pool, block);
}

static int64_t count_logs(void *context)
{
    return ((struct store *)context)->log_count;
}

static bool view_chunk(void *context, int64_t id, int64_t sequence, struct chunk_view *view)
{
    struct store *store = context;
    struct thread_log *log = store->logs[id];
    struct block *block = log ? log->oldest : NULL;
    if (!block)
        return false;
    if (block->sequence < sequence) {
        log->oldest = block->next;
        retire(store, block);
        block = log->oldest;
    }
    view->length = thread_log_block_length(log, block, &view->sealed);
    view->bytes = block->chunk->bytes;
    return true;
}

struct source store_source(struct store *store)
{
    return (struct source){.context = store, .count_logs = count_logs, .view_chunk = view_chunk};
}

void store_check_file(struct store *store)
{
    if (!capture_file_check(&store->pool.file))
        return;
    for (int64_t id = 0; id < store->log_count; id++)
        if (store->logs[id])
            thread_log_leave_block(store->logs[id]);
}

bool store_supply(struct store *store)
{
    if (store->unmirrored.count >= MAX_SPARES || (store->unmirrored.count && !block_pool_has_room(&store->pool)))
        store_mirror(store);
    return block_pool_supply(&store->pool);
}

static bool write_checkpoint(struct store *store, const uint8_t *bytes, size_t size)
{
    struct capture_file *file = &store->pool.file;
    int64_t generation = file->status.checkpoint + 1;
    block_list *blocks = &store->checkpoints[generation % 2];
    size_t room = file->block_bytes - sizeof(struct chunk), count = (size + room - 1) / room;
    for (size_t index = 0; index < count; index++) {
        struct block **block = list_reach(blocks, index);
        if (!block || (!*block && !(*block = block_pool_take_for_checkpoint(&store->pool))))
            return false;
        struct chunk *chunk = (*block)->chunk;
        chunk_wipe(chunk);
        chunk->owner = generation;
        chunk->sequence = (int64_t)index;
        (*block)->length = (uint32_t)min64((int64_t)(size - index * room), (int64_t)room);
        (*block)->mirrored_bytes = 0;
        memcpy(chunk->bytes, bytes + index * room, (*block)->length);
        chunk->length = (*block)->length;
        sign(*block, (*block)->length);
        chunk->kind = CHUNK_CHECKPOINT;
    }
    if (mirror_is_used(&store->mirror)) {
        mirror_blocks(store);
        for (size_t index = 0; index < count; index++)
            mirror_block(&store->mirror, file, blocks->items[index], blocks->items[index]->length, false);
    }
    capture_file_set_status(file, checkpoint, generation);
    return true;
}

void store_checkpoint(struct store *store, const uint8_t *bytes, size_t size)
{
    struct block_pool *pool = &store->pool;
    bool written = bytes && write_checkpoint(store, bytes, size);
    /* A checkpoint covers the blocks in memory that were read. A writer may take another at any moment. */
    if (written && !block_pool_is_in_memory(pool) && !pool->in_memory)
        capture_file_set_status(&pool->file, spilled, false);
    if (!written || pool->in_memory)
        capture_file_set_status(&pool->file, spilled, true);
    store_mirror(store);
    if (!pool->closed)
        block_pool_recycle(pool);
}

void store_close_logs(struct store *store, const struct merge_reader *reader)
{
    store_mirror(store);
    store->pool.closed = true;
    list_each(cursor, &reader->cursors) {
        struct thread_log *log = store->logs[(*cursor)->log];
        struct block *block = log ? log->oldest : NULL;
        if (block)
            sign(block, (uint32_t)cursor_offset(*cursor));
        if (block && !block->extent)
            block_pool_rescue(&store->pool, block, (uint32_t)cursor_offset(*cursor));
    }
}

void store_finalize(struct store *store, const struct merge_reader *reader, enum end_reason reason)
{
    struct capture_file *file = &store->pool.file;
    capture_file_trim(file);
    capture_file_set_status(file, end_reason, reason);
    capture_file_set_status(file, read_bytes, reader->read_bytes);
    for (size_t i = 0; i < sizeof file->status / sizeof(int64_t); i++)
        ((_Atomic int64_t *)&file->header->final)[i] = ((_Atomic int64_t *)&file->status)[i];
    file->header->final_checksum = capture_final_checksum(file->header);
    store_mirror(store);
    if (mirror_is_used(&store->mirror))
        mirror_remove_stand_in(file);
}

void store_set_unwritten(struct store *store, int64_t formats)
{
    capture_file_set_status(&store->pool.file, unwritten_formats, formats);
    if (!mirror_is_used(&store->mirror))
        return;
    mirror_begin(&store->mirror, &store->pool.file);
    mirror_end(&store->mirror, &store->pool.file);
}
