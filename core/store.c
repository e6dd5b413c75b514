#include "core/store.h"

#include "core/stats.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    RING_BLOCKS = 192,
    MAX_MEMORY_CHUNKS = 128,
    /* Chunks that wait for the fold leave resident memory past this many. */
    RESIDENT_BACKLOG = 96,
    /* What the keeper has not folded when the program ends delays its exit. */
    CHUNKS_PER_WAKE = 4,
};

#define RING_WAIT_NS (500 * MILLISECOND)

static struct capture_status *status_of(struct store *store)
{
    return &store->file.header->live;
}

static size_t room_bytes(const struct store *store)
{
    return store->file.block_bytes - sizeof(struct chunk);
}

struct store *store_create(const struct store_plan *plan)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store || plan->intro_bytes > plan->block_bytes - sizeof(struct capture_header) ||
        !capture_file_start(&store->file, plan->fd, plan->path, plan->block_bytes)) {
        free(store);
        return NULL;
    }
    sem_init(&store->wake, 0, 0);
    store->limit_blocks = plan->limit_bytes / (int64_t)plan->block_bytes;

    struct capture_header *header = store->file.header;
    header->version = CAPTURE_VERSION;
    header->block_bytes = (uint32_t)plan->block_bytes;
    header->mirrored = store->file.lock_holder != NULL;
    header->ring_start = max64(store->limit_blocks - min64(store->limit_blocks * 3 / 4, RING_BLOCKS), 2);
    header->intro_bytes = (uint32_t)plan->intro_bytes;
    memcpy(header->intro, plan->intro, plan->intro_bytes);
    memcpy(header->magic, CAPTURE_MAGIC, sizeof header->magic);
    header->checksum = capture_header_checksum(header);
    store_mirror(store);
    return store;
}

struct lane *store_add_lane(struct store *store)
{
    /* Cache lines of its own, since other threads write their lanes all the time. */
    size_t bytes = (sizeof(struct lane) + sizeof(struct chunk) + 127) & ~(size_t)127;
    struct lane *lane = aligned_alloc(128, bytes);
    int64_t id = store->lane_count;
    while (lane && id < MAX_LANES && !atomic_compare_exchange_weak(&store->lane_count, &id, id + 1))
        ;
    if (!lane || id >= MAX_LANES) {
        free(lane);
        return NULL;
    }
    memset(lane, 0, bytes);
    lane->store = store;
    lane->id = id;
    lane->chunk = lane->nowhere = (struct chunk *)(lane + 1);
    store->lanes[id] = lane;
    return lane;
}

void lane_set_thread(struct lane *lane, int64_t thread)
{
    lane->thread = thread;
    lane_set_scope(lane, 0);
    store_relaxed(&lane->chunk->thread, thread);
    store_relaxed(&lane->chunk->open_call, 0);
}

void lane_abandon(struct lane *lane)
{
    lane->store->closed = true;
    lane->chunk = lane->nowhere;
    lane->at = lane->end = lane->ready_until = NULL;
}

/* However low the limit, the ring has room for a chunk or two per lane and for the checkpoints. */
static int64_t ceiling_blocks(const struct store *store)
{
    int64_t ring_start = store->file.header->ring_start;
    int64_t saved_for_checkpoints = max64((store->limit_blocks - ring_start) * 2 / 3 - store->checkpoint_blocks, 0);
    int64_t least = ring_start + 2 * store->lane_count + store->checkpoint_blocks * 5 / 4 + 4;
    return max64(store->limit_blocks - saved_for_checkpoints, least);
}

static int64_t spares_held(const struct store *store)
{
    return (int64_t)(store->spares_given - store->spares_taken);
}

/* Grows with use, so that a short run leaves a short file. */
static int64_t spares_wanted(const struct store *store)
{
    return min64(store->chunks_taken - store->lane_count, MAX_SPARES);
}

static struct chunk *take_spare(struct store *store)
{
    for (uint64_t taken = store->spares_taken; taken < store->spares_given;) {
        struct chunk *chunk = store->spares[taken % MAX_SPARES];
        if (atomic_compare_exchange_weak(&store->spares_taken, &taken, taken + 1))
            return chunk;
    }
    return NULL;
}

static struct chunk *take_memory_chunk(struct store *store)
{
    if (store->memory_chunks >= MAX_MEMORY_CHUNKS + store->lane_count)
        return NULL;
    struct chunk *chunk = capture_file_memory_block(&store->file);
    store->memory_chunks += chunk != NULL;
    status_of(store)->spilled = true;
    return chunk;
}

/* Waits only when there is no room left at all, which takes a writer that outruns the fold past the limit. */
static struct chunk *take_chunk(struct store *store)
{
    int64_t deadline_ns = 0, taken = -1;
    for (;;) {
        int64_t one = 1;
        struct chunk *chunk = take_spare(store);
        if (!chunk)
            chunk = capture_file_grow(&store->file, &one, ceiling_blocks(store));
        if (!chunk && (store->file.error || store->stalled))
            chunk = take_memory_chunk(store);
        if (chunk || store->stalled || store->closed)
            return chunk;
        sem_post(&store->wake);
        /* While other writers get chunks the keeper is at work, and this one has only lost the race. */
        if (taken != store->chunks_taken) {
            taken = store->chunks_taken;
            deadline_ns = read_clock_ns(CLOCK_MONOTONIC) + RING_WAIT_NS;
        }
        sleep_ns(100 * MICROSECOND);
        if (read_clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            store->stalled = true;
    }
}

static void note_timeline_end(struct store *store, const struct chunk *chunk, int64_t time_ns)
{
    if (chunk->block && chunk->block < store->file.header->ring_start)
        return;
    int64_t whole = TIMELINE_WHOLE;
    if (atomic_compare_exchange_strong(&status_of(store)->timeline_end, &whole,
                                       chunk->block ? TIMELINE_LIMIT : TIMELINE_DISK))
        status_of(store)->timeline_end_ns = time_ns;
}

static void continue_in(struct lane *lane, struct chunk *chunk)
{
    struct store *store = lane->store;
    struct chunk *full = lane->chunk;
    note_timeline_end(store, chunk, max64(lane->codec.time_ns, status_of(store)->alive_ns));
    chunk->owner = lane->id;
    chunk->sequence = lane->chunks;
    store_relaxed(&chunk->thread, lane->thread);
    store_relaxed(&chunk->open_call, load_relaxed(&full->open_call));
    store_relaxed(&chunk->open_kernel, load_relaxed(&full->open_kernel));
    store_release(&chunk->kind, CHUNK_RECORDS);

    lane->chunk = chunk;
    lane->at = chunk->bytes;
    lane->end = chunk->bytes + room_bytes(store);
    lane->codec = (struct codec){0};
    int64_t taken = ++store->chunks_taken;
    bool behind = taken - store->chunks_retired - store->lane_count > RESIDENT_BACKLOG;
    store_release(full == lane->nowhere ? &lane->oldest : &full->next, chunk);
    /* Any later touch would bring the full chunk back. Once the next is counted, the keeper may unmap it. */
    if (behind && full->block && !store->file.lock_holder)
        madvise(full, store->file.block_bytes, MADV_DONTNEED);
    lane->chunks++;
    if (taken % CHUNKS_PER_WAKE == 0 || spares_held(store) * 2 < spares_wanted(store))
        sem_post(&store->wake);
}

static bool change_chunk(struct lane *lane)
{
    if (lane->store->closed)
        return false;
    int error = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct chunk *chunk = take_chunk(lane->store);
    if (chunk)
        continue_in(lane, chunk);
    else
        store_count_loss(lane->store, LOSS_RECORDS);
    pthread_setcancelstate(cancellation, NULL);
    errno = error;
    return chunk;
}

uint8_t *lane_make_room(struct lane *lane, size_t bytes)
{
    if ((size_t)(lane->end - lane->at) < bytes && !change_chunk(lane))
        return NULL;
    uint8_t *out = lane_has_context(lane) ? lane->at : put_context(lane->at, &lane->codec, lane->thread, lane->scope);
    lane_set_scope(lane, lane->scope);
    return out;
}

bool lane_add_fact(struct lane *lane, int64_t time_ns, const struct fact *fact)
{
    size_t text_bytes = (room_bytes(lane->store) - RECORD_MAX_BYTES) / FACT_TEXTS;
    uint8_t *out = lane_make_room(lane, fact_bytes(fact, text_bytes));
    if (out)
        lane_publish(lane, put_fact(out, &lane->codec, time_ns, fact, text_bytes));
    return out;
}

/* Each munmap() interrupts the program's threads, so chunks that lie side by side go in one. */
static void unmap_spent(struct store *store)
{
    int64_t *spent = store->spent, block_bytes = (int64_t)store->file.block_bytes;
    qsort(spent, (size_t)store->spent_count, sizeof *spent, compare_values);
    for (int64_t first = 0, end = 1; first < store->spent_count; first = end++) {
        while (end < store->spent_count && spent[end] == spent[end - 1] + block_bytes)
            end++;
        munmap((void *)spent[first], (size_t)((end - first) * block_bytes));
    }
    store->spent_count = 0;
}

static void put_away(struct store *store, struct chunk *chunk)
{
    struct chunk **kept = chunk->block >= store->file.header->ring_start ? list_append(&store->folded) : NULL;
    if (kept)
        *kept = chunk;
    else
        store->spent[store->spent_count++] = (intptr_t)chunk;
    if (store->spent_count == MAX_SPENT)
        unmap_spent(store);
}

static void retire(struct store *store, struct chunk *chunk)
{
    chunk->check = chunk_check(chunk, chunk->length);
    store->chunks_retired++;
    store->memory_chunks -= !chunk->block;
    store->stalled = false;
    struct chunk **kept = store->file.lock_holder ? list_append(&store->unwritten) : NULL;
    if (kept)
        *kept = chunk;
    else
        put_away(store, chunk);
}

/* Returns the descriptor that it used, or -1. */
static int mirror_chunks(struct store *store)
{
    int fd = capture_file_open(&store->file);
    for (int64_t id = 0; id < store->lane_count; id++) {
        struct lane *lane = store->lanes[id];
        struct chunk *oldest = lane ? lane->oldest : NULL;
        for (struct chunk *later = oldest ? oldest->next : NULL; later; later = later->next)
            capture_file_write_chunk(&store->file, fd, later, &(uint32_t){0});
        if (oldest)
            capture_file_write_chunk(&store->file, fd, oldest, &lane->mirrored_bytes);
    }
    while (store->unwritten.count) {
        struct chunk *chunk = store->unwritten.items[--store->unwritten.count];
        capture_file_write_chunk(&store->file, fd, chunk, &(uint32_t){0});
        put_away(store, chunk);
    }
    return fd;
}

void store_mirror(struct store *store)
{
    int fd = store->file.lock_holder ? mirror_chunks(store) : -1;
    if (fd >= 0) {
        capture_file_write_header(&store->file, fd);
        close(fd);
    }
}

static int64_t count_lanes(void *context)
{
    return ((struct store *)context)->lane_count;
}

static bool view_chunk(void *context, int64_t id, int64_t sequence, struct chunk_view *view)
{
    struct store *store = context;
    struct lane *lane = store->lanes[id];
    struct chunk *chunk = lane ? lane->oldest : NULL;
    if (!chunk)
        return false;
    if (chunk->sequence < sequence) {
        lane->oldest = chunk->next;
        lane->mirrored_bytes = 0;
        retire(store, chunk);
        chunk = lane->oldest;
    }
    /* Read in this order, a sealed chunk's length is its last. */
    view->sealed = chunk->sequence + 1 < load_acquire(&lane->chunks);
    view->length = load_acquire(&chunk->length);
    view->bytes = chunk->bytes;
    return true;
}

struct source store_source(struct store *store)
{
    return (struct source){.context = store, .count_lanes = count_lanes, .view_chunk = view_chunk};
}

static void wipe(struct chunk *chunk)
{
    chunk->kind = CHUNK_UNUSED;
    chunk->length = 0;
    chunk->check = 0;
    chunk->next = NULL;
}

static void give_spare(struct store *store, struct chunk *chunk)
{
    store->spares[store->spares_given % MAX_SPARES] = chunk;
    store->spares_given++;
}

bool store_supply(struct store *store)
{
    if (store->unwritten.count >= MAX_SPARES || (store->unwritten.count && !spares_held(store)))
        store_mirror(store);
    if (spares_held(store) * 2 > spares_wanted(store))
        return false;
    for (int64_t count; (count = spares_wanted(store) - spares_held(store)) > 0;) {
        if (store->reusable.count) {
            give_spare(store, store->reusable.items[--store->reusable.count]);
            continue;
        }
        char *chunks = (char *)capture_file_grow(&store->file, &count, ceiling_blocks(store));
        if (!chunks) /* A checkpoint that frees less than it writes can wait until the spares are gone. */
            return store->folded.count > (spares_held(store) ? (size_t)store->checkpoint_blocks : 0);
        for (int64_t i = 0; i < count; i++)
            give_spare(store, (struct chunk *)(chunks + (size_t)i * store->file.block_bytes));
    }
    return false;
}

/* The `index`th chunk of one of the two slots, which grow as needed. */
static struct chunk *checkpoint_chunk(struct store *store, int64_t slot, size_t index)
{
    struct chunk **chunk = list_reach(&store->checkpoints[slot], index);
    int64_t one = 1;
    if (!chunk || *chunk)
        return chunk ? *chunk : NULL;
    /* Not a folded chunk: those are all that a crash would leave until this checkpoint is whole. */
    *chunk = store->reusable.count ? store->reusable.items[--store->reusable.count]
                                   : capture_file_grow(&store->file, &one, INT64_MAX);
    store->checkpoint_blocks += *chunk != NULL;
    return *chunk;
}

static bool write_checkpoint(struct store *store, const uint8_t *bytes, size_t size)
{
    /* The other slot holds the last checkpoint, so a kill at any moment leaves one that is whole. */
    int64_t generation = status_of(store)->checkpoint + 1;
    for (size_t done = 0, index = 0; done < size; index++) {
        struct chunk *chunk = checkpoint_chunk(store, generation % 2, index);
        if (!chunk)
            return false;
        uint32_t length = (uint32_t)min64((int64_t)(size - done), (int64_t)room_bytes(store));
        wipe(chunk);
        chunk->owner = generation;
        chunk->sequence = (int64_t)index;
        memcpy(chunk->bytes, bytes + done, length);
        done += length;
        chunk->length = length;
        chunk->check = chunk_check(chunk, length);
        chunk->kind = CHUNK_CHECKPOINT;
    }
    if (store->file.lock_holder) {
        int fd = mirror_chunks(store);
        for (size_t index = 0; index * room_bytes(store) < size; index++)
            capture_file_write_chunk(&store->file, fd, store->checkpoints[generation % 2].items[index], &(uint32_t){0});
        close(fd);
    }
    status_of(store)->checkpoint = generation;
    store_mirror(store);
    return true;
}

void store_checkpoint(struct store *store, const uint8_t *bytes, size_t size)
{
    if (!bytes || !write_checkpoint(store, bytes, size))
        status_of(store)->spilled = true;
    for (struct chunk **kept; store->folded.count && (kept = list_append(&store->reusable));) {
        *kept = store->folded.items[--store->folded.count];
        wipe(*kept);
    }
}

void store_finalize(struct store *store, const struct fold *fold, enum end_reason reason)
{
    store->closed = true;
    list_each(cursor, &fold->cursors) {
        struct lane *lane = store->lanes[(*cursor)->lane];
        struct chunk *chunk = lane ? lane->oldest : NULL;
        if (chunk)
            chunk->check = chunk_check(chunk, (uint32_t)cursor_place(*cursor).offset);
    }
    struct capture_header *header = store->file.header;
    header->live.end_reason = reason;
    header->live.folded_bytes = fold->folded_bytes;
    for (size_t i = 0; i < sizeof header->live / sizeof(int64_t); i++)
        ((_Atomic int64_t *)&header->final)[i] = ((_Atomic int64_t *)&header->live)[i];
    header->final_checksum = capture_final_checksum(header);
    store_mirror(store);
}

void store_destroy(struct store *store)
{
    size_t block_bytes = store->file.block_bytes;
    unmap_spent(store);
    for (int64_t id = 0; id < store->lane_count; id++) {
        for (struct chunk *chunk = store->lanes[id]->oldest, *next; chunk; chunk = next) {
            next = chunk->next;
            munmap(chunk, block_bytes);
        }
        free(store->lanes[id]);
    }
    for (struct chunk *chunk; (chunk = take_spare(store));)
        munmap(chunk, block_bytes);
    __typeof__(store->folded) *lists[] = {&store->folded, &store->reusable, &store->unwritten, store->checkpoints,
                                          store->checkpoints + 1};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        list_each(chunk, lists[i])
            if (*chunk)
                munmap(*chunk, block_bytes);
        list_free(lists[i]);
    }
    capture_file_close(&store->file);
    free(store);
}
