#include "core/store/capture_file.h"

#include "core/base/system_calls.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The file runs ahead by as much as is in use, within the first two bounds, and further for a crowd of writers. */
enum { SHORTEST_LEAD_BLOCKS = EXTENT_BLOCKS, LONGEST_LEAD_BLOCKS = 4 * EXTENT_BLOCKS };
enum { BLOCKS_PER_WRITER = 24, CROWDED_LEAD_BLOCKS = 24 * EXTENT_BLOCKS };
_Static_assert((CROWDED_LEAD_BLOCKS + LONGEST_RESERVE_BLOCKS) / EXTENT_BLOCKS + 2 <= RECENT_EXTENTS,
               "all that is unclaimed must be recent");

/* Added to `claimed`, this makes every later claim fail. */
#define NO_MORE_CLAIMS (INT64_C(1) << 60)

static int64_t largest_file_bytes(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur > INT64_MAX ? INT64_MAX : (int64_t)limit.rlim_cur;
}

bool write_at(int fd, const void *bytes, size_t size, off_t offset)
{
    errno = EFBIG;
    if (offset + (off_t)size > largest_file_bytes())
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done));
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

void capture_file_give_up(struct capture_file *file, int error)
{
    int none = 0;
    atomic_compare_exchange_strong(&file->error, &none, error ? error : EIO);
}

void capture_file_count_loss(struct capture_file *file, enum loss loss, int64_t amount)
{
    atomic_fetch_add_explicit(&file->status.losses[loss], amount, memory_order_relaxed);
    atomic_fetch_add_explicit(&file->header->live.losses[loss], amount, memory_order_relaxed);
}

static size_t extent_bytes(const struct capture_file *file)
{
    return EXTENT_BLOCKS * file->block_bytes;
}

static struct extent *map_extent(struct capture_file *file, int fd, int64_t first)
{
    struct extent *extent = file->newest;
    while (extent && extent->bytes)
        extent = extent->older;
    if (!extent) {
        if (!(extent = calloc(1, sizeof *extent)))
            return NULL;
        extent->older = file->newest;
        file->newest = extent;
    }
    char *bytes =
        mmap(NULL, extent_bytes(file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, first * (off_t)file->block_bytes);
    if (bytes == MAP_FAILED)
        return NULL;
    /* A forked child must neither write to its parent's capture nor keep it locked. */
    madvise(bytes, extent_bytes(file), MADV_DONTFORK);
    if (extent->released)
        memset(extent->blocks, 0, sizeof extent->blocks);
    extent->released = 0;
    extent->first = first;
    extent->bytes = bytes;
    return extent;
}

static bool map_next_extent(struct capture_file *file, int fd)
{
    struct extent *extent = map_extent(file, fd, file->mapped);
    if (!extent)
        return false;
    file->recent[file->mapped / EXTENT_BLOCKS % RECENT_EXTENTS] = extent;
    file->mapped += EXTENT_BLOCKS;
    return true;
}

/* The program needs the disk too, so the capture leaves as much free as it takes. Sets `*reason` to an errno. */
static int64_t longest_possible_blocks(const struct capture_file *file, int fd, int *reason)
{
    struct statvfs disk;
    int64_t by_limit = largest_file_bytes() / (int64_t)file->block_bytes, by_disk = INT64_MAX;
    if (!fstatvfs(fd, &disk) && disk.f_blocks)
        by_disk = ((int64_t)(disk.f_bavail * disk.f_frsize / file->block_bytes) + file->claimed) / 2;
    *reason = by_limit < by_disk ? EFBIG : ENOSPC;
    return min64(by_limit, by_disk);
}

void capture_file_extend(struct capture_file *file, struct growth growth)
{
    int64_t claimed = file->claimed, lead = clamp64(claimed, SHORTEST_LEAD_BLOCKS, LONGEST_LEAD_BLOCKS);
    lead = clamp64(growth.writers * BLOCKS_PER_WRITER, lead, CROWDED_LEAD_BLOCKS);
    bool is_long_enough = file->reserve_start >= min64(claimed + lead * 3 / 4, growth.most_blocks) &&
                          file->length >= file->reserve_start + growth.reserve_blocks;
    if (file->error || claimed >= NO_MORE_CLAIMS || is_long_enough)
        return;
    /* Lengthening a file that was just truncated would hide that, and turn its records into zeros. */
    int fd = held_file_fd(&file->held), reason;
    struct stat status;
    if (fd < 0 || fstat(fd, &status)) {
        capture_file_give_up(file, errno);
        return;
    }
    if (status.st_size < file->length * (off_t)file->block_bytes)
        return;
    int64_t possible = longest_possible_blocks(file, fd, &reason);
    int64_t reserve_start = max64(min64(min64(claimed + lead, growth.most_blocks), possible), file->reserve_start);
    int64_t length = min64(reserve_start + growth.reserve_blocks, possible);
    bool done = length <= file->length || !ftruncate(fd, length * (off_t)file->block_bytes);
    while (done && file->mapped < length)
        done = map_next_extent(file, fd);
    if (!done) {
        capture_file_give_up(file, errno);
        return;
    }
    raise_to(&file->length, length);
    file->reserve_start = reserve_start;
    if (possible < growth.most_blocks && reserve_start - claimed <= growth.fewest_blocks)
        capture_file_give_up(file, reason);
}

static struct block *set_up_block(const struct capture_file *file, struct extent *extent, int64_t number)
{
    struct block *block = &extent->blocks[number % EXTENT_BLOCKS];
    block->chunk = (struct chunk *)(extent->bytes + (size_t)(number % EXTENT_BLOCKS) * file->block_bytes);
    block->extent = extent;
    block->number = number;
    return block;
}

static struct block *claim(struct capture_file *file, int64_t *count, int64_t ceiling)
{
    int64_t first = file->claimed, wanted = *count;
    struct extent *extent;
    do {
        *count = min64(min64(wanted, EXTENT_BLOCKS - first % EXTENT_BLOCKS), min64(ceiling, file->length) - first);
        if (*count <= 0 || file->error)
            return NULL;
        /* Read before the claim: as long as `first` is unclaimed, its extent is among the recent ones. */
        extent = file->recent[first / EXTENT_BLOCKS % RECENT_EXTENTS];
    } while (!atomic_compare_exchange_weak(&file->claimed, &first, first + *count));

    for (int64_t number = first; number < first + *count; number++)
        set_up_block(file, extent, number);
    return &extent->blocks[first % EXTENT_BLOCKS];
}

/* Takes the page faults now, which keeps them off the launch path, and makes a full disk an error and not SIGBUS. */
static struct block *populate(struct capture_file *file, struct block *first, int64_t count)
{
    if (madvise(first->chunk, (size_t)count * file->block_bytes, ADVICE_POPULATE_WRITE) && errno == EFAULT) {
        file->faulted = true;
        capture_file_give_up(file, ENOSPC);
        return NULL;
    }
    raise_to(&file->status.blocks, first->number + count);
    if (file->header)
        raise_to(&file->header->live.blocks, first->number + count);
    return first;
}

struct block *capture_file_claim(struct capture_file *file, int64_t ceiling)
{
    struct block *block = claim(file, &(int64_t){1}, ceiling);
    return block ? populate(file, block, 1) : NULL;
}

struct block *capture_file_claim_many(struct capture_file *file, int64_t *count, int64_t ceiling)
{
    static char zeros[CAPTURE_BLOCK_BYTES * MOST_CLAIMED_AT_ONCE];
    *count = min64(*count, MOST_CLAIMED_AT_ONCE);
    struct block *first = claim(file, count, ceiling);
    if (!first)
        return NULL;
    /* The kernel finds pages faster for one write than for a fault on each. */
    int fd = held_file_fd(&file->held);
    if (fd >= 0 && write_at(fd, zeros, (size_t)*count * file->block_bytes, first->number * (off_t)file->block_bytes))
        return populate(file, first, *count);
    capture_file_give_up(file, errno);
    return NULL;
}

static void *map_memory(void *address, size_t bytes)
{
    void *memory =
        mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct block *capture_file_memory_block(const struct capture_file *file)
{
    char *memory = map_memory(NULL, file->block_bytes + sizeof(struct block));
    struct block *block = memory ? (struct block *)(memory + file->block_bytes) : NULL;
    if (block)
        block->chunk = (struct chunk *)memory;
    return block;
}

bool capture_file_start(struct capture_file *file, const struct capture_header *header, struct growth growth)
{
    file->block_bytes = header->block_bytes;
    file->header_checksum = header->checksum;
    capture_file_extend(file, growth);
    struct block *block = capture_file_claim_many(file, &(int64_t){1}, 1);
    if (!block)
        capture_file_give_up(file, 0);
    file->header = block ? (void *)block->chunk : map_memory(NULL, file->block_bytes);
    if (!file->header)
        return false;
    memcpy(file->header, header, sizeof *header + header->intro_bytes);
    capture_file_set_status(file, blocks, 1);
    return true;
}

static int compare_blocks(const void *first, const void *second)
{
    return compare64((*(struct block *const *)first)->number, (*(struct block *const *)second)->number);
}

/* Each call to the kernel interrupts the program's threads, so blocks that lie side by side go in one. */
static void drop_released_pages(struct capture_file *file)
{
    struct block **blocks = file->released;
    qsort(blocks, (size_t)file->released_count, sizeof *blocks, compare_blocks);
    for (int first = 0, end = 1; first < file->released_count; first = end++) {
        while (end < file->released_count && blocks[end] == blocks[end - 1] + 1)
            end++;
        struct extent *extent = blocks[first]->extent;
        madvise(blocks[first]->chunk, (size_t)(end - first) * file->block_bytes,
                file->frees_released && !file->error ? MADV_REMOVE : MADV_DONTNEED);
        extent->released += end - first;
        if (extent->released == EXTENT_BLOCKS)
            munmap(atomic_exchange(&extent->bytes, NULL), extent_bytes(file));
    }
    file->released_count = 0;
}

void capture_file_release(struct capture_file *file, struct block *block)
{
    if (!block->extent) {
        munmap(block->chunk, file->block_bytes + sizeof *block);
        return;
    }
    /* A block that only stood in for the capture's must never be copied over that again. */
    if (file->frees_released && !file->error)
        block->chunk->kind = CHUNK_UNUSED;
    block->unmapped = true;
    file->released[file->released_count++] = block;
    if (file->released_count == RELEASE_BATCH)
        drop_released_pages(file);
}

struct block *capture_file_reclaim(struct capture_file *file, int64_t number)
{
    drop_released_pages(file);
    int64_t first = number - number % EXTENT_BLOCKS;
    struct extent *extent = file->newest;
    while (extent && !(extent->bytes && extent->first == first))
        extent = extent->older;
    if (!extent) {
        if (!(extent = map_extent(file, held_file_fd(&file->held), first)))
            return NULL;
        extent->released = EXTENT_BLOCKS;
    }
    extent->released--;
    struct block *block = set_up_block(file, extent, number);
    block->unmapped = false;
    block->reclaimed = true;
    return populate(file, block, 1);
}

static bool replace_with_zeros(const struct capture_file *file, struct extent *extent, size_t index)
{
    return atomic_exchange(&extent->blocks[index].unmapped, true) ||
           map_memory(extent->bytes + index * file->block_bytes, file->block_bytes);
}

bool capture_file_absorb_fault(struct capture_file *file, const void *address)
{
    for (struct extent *extent = file->newest; extent; extent = extent->older) {
        uintptr_t start = (uintptr_t)extent->bytes, offset = (uintptr_t)address - start;
        if (start && offset < extent_bytes(file)) {
            file->faulted = true;
            return replace_with_zeros(file, extent, offset / file->block_bytes);
        }
    }
    return false;
}

static bool was_changed(struct capture_file *file)
{
    struct stat status;
    int fd = held_file_fd(&file->held);
    return (fd >= 0 && !fstat(fd, &status) && status.st_size < file->length * (off_t)file->block_bytes) ||
           memcmp(file->header->magic, CAPTURE_MAGIC, sizeof file->header->magic) != 0 ||
           file->header->checksum != file->header_checksum;
}

bool capture_file_check(struct capture_file *file)
{
    if (file->error == ERROR_FILE_CHANGED || !file->newest)
        return false;
    if (!was_changed(file)) {
        /* The file is still ours, so it was the disk that refused a page. */
        if (file->faulted)
            capture_file_give_up(file, ENOSPC);
        return false;
    }
    /* What the file holds now is someone else's, and must not be written over. */
    file->error = ERROR_FILE_CHANGED;
    file->claimed |= NO_MORE_CLAIMS;
    for (struct extent *extent = file->newest; extent; extent = extent->older)
        for (size_t index = 0; extent->bytes && index < EXTENT_BLOCKS; index++)
            replace_with_zeros(file, extent, index);
    return true;
}

void capture_file_trim(struct capture_file *file)
{
    int64_t claimed = atomic_fetch_or(&file->claimed, NO_MORE_CLAIMS);
    int fd = claimed < file->length ? held_file_fd(&file->held) : -1;
    if (fd >= 0 && !ftruncate(fd, claimed * (off_t)file->block_bytes))
        file->length = claimed;
}

void capture_file_share_with_child(const struct capture_file *file)
{
    for (const struct extent *extent = file->newest; extent; extent = extent->older)
        if (extent->bytes)
            madvise(extent->bytes, extent_bytes(file), MADV_DOFORK);
}

void capture_file_close(struct capture_file *file)
{
    munmap(file->header, file->block_bytes);
    for (struct extent *extent = file->newest, *older; extent; extent = older) {
        older = extent->older;
        if (extent->bytes)
            munmap(extent->bytes, extent_bytes(file));
        free(extent);
    }
    held_file_close(&file->held);
}
