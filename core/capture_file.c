#include "core/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

/* A forked child must neither write to its parent's capture nor keep it locked. */
static void *map_blocks(int fd, size_t bytes, off_t offset)
{
    void *blocks =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, offset);
    if (blocks == MAP_FAILED)
        return NULL;
    madvise(blocks, bytes, MADV_DONTFORK);
    return blocks;
}

/* Returns an errno. Writing past the size limit would raise SIGXFSZ, and the program needs the disk too. */
static int check_room(int fd, off_t end, size_t added_bytes)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)end > limit.rlim_cur)
        return EFBIG;
    struct statvfs disk;
    if (!fstatvfs(fd, &disk) && disk.f_blocks && disk.f_bavail * disk.f_frsize < added_bytes + (size_t)end)
        return ENOSPC;
    return 0;
}

static bool is_remote(int fd)
{
    enum {
        NFS = 0x6969,
        LUSTRE = 0x0bd00bd0,
        GPFS = 0x47504653,
        BEEGFS = 0x19830326,
        CEPH = 0x00c36400,
        AFS = 0x5346414f,
        V9FS = 0x01021997,
        FUSE = 0x65735546
    };
    static const uint32_t remote[] = {
        NFS,       LUSTRE, GPFS, BEEGFS, CEPH, AFS, V9FS, FUSE, 0xaad7aaea /* PanFS */, 0xff534d42 /* CIFS */,
        0xfe534d42 /* SMB2 */};
    struct statfs system;
    for (size_t i = 0, known = !fstatfs(fd, &system); known && i < LENGTH(remote); i++)
        if ((uint32_t)system.f_type == remote[i])
            return true;
    return false;
}

static bool write_at(int fd, const void *bytes, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done));
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

/* Writing zeros reserves the space, so that a full disk is an error here and not SIGBUS later. Sets errno. */
static void *add_blocks(const struct capture_file *file, int fd, int64_t first, int64_t count)
{
    static char zeros[CAPTURE_BLOCK_BYTES * MAX_GROWTH_BLOCKS];
    size_t bytes = (size_t)count * file->block_bytes;
    off_t offset = first * (off_t)file->block_bytes;
    errno = check_room(fd, offset + (off_t)bytes, bytes);
    return errno || !write_at(fd, zeros, bytes, offset) ? NULL
           : file->lock_holder                          ? map_blocks(-1, bytes, 0)
                                                        : map_blocks(fd, bytes, offset);
}

void *capture_file_memory_block(const struct capture_file *file)
{
    return map_blocks(-1, file->block_bytes, 0);
}

bool capture_file_start(struct capture_file *file, int fd, const char *path, size_t block_bytes)
{
    *file = (struct capture_file){.block_bytes = block_bytes, .blocks = 1};
    struct stat status;
    if (!fstat(fd, &status) && (file->path = strdup(path))) {
        file->device = status.st_dev;
        file->inode = status.st_ino;
        void *holder = is_remote(fd) ? mmap(NULL, block_bytes, PROT_NONE, MAP_PRIVATE, fd, 0) : MAP_FAILED;
        file->lock_holder = holder == MAP_FAILED || madvise(holder, block_bytes, MADV_DONTFORK) ? NULL : holder;
        file->header = add_blocks(file, fd, 0, 1);
    }
    if (!file->header) {
        file->error = errno;
        file->header = capture_file_memory_block(file);
    }
    if (!file->header) {
        free(file->path);
        return false;
    }
    file->header->live.blocks = 1;
    return true;
}

/* Sets errno. */
static int reopen(const struct capture_file *file)
{
    struct stat status;
    int fd = open(file->path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || (!fstat(fd, &status) && status.st_dev == file->device && status.st_ino == file->inode))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static struct chunk *reopen_and_add(const struct capture_file *file, int64_t first, int64_t count)
{
    if (file->lock_holder)
        return map_blocks(-1, (size_t)count * file->block_bytes, 0);
    int fd = reopen(file);
    struct chunk *chunks = fd < 0 ? NULL : add_blocks(file, fd, first, count);
    int error = errno;
    if (fd >= 0)
        close(fd);
    errno = error;
    return chunks;
}

static void give_up(struct capture_file *file)
{
    file->error = errno ? errno : EIO;
}

int capture_file_open(struct capture_file *file)
{
    int fd = file->error ? -1 : reopen(file);
    if (fd < 0 && !file->error)
        give_up(file);
    return fd;
}

void capture_file_write_header(struct capture_file *file, int fd)
{
    /* Blocks that were never written read as unused. */
    struct capture_header *header = file->header;
    struct stat status;
    off_t length = header->live.blocks * (off_t)file->block_bytes;
    if ((!file->error && !fstat(fd, &status) && status.st_size < length &&
         ((errno = check_room(fd, length, 0)) || ftruncate(fd, length))))
        give_up(file);
    header->live.spilled |= file->error != 0;
    if (!write_at(fd, header, sizeof *header + header->intro_bytes, 0))
        give_up(file);
}

void capture_file_write_chunk(struct capture_file *file, int fd, struct chunk *chunk, uint32_t *from)
{
    /* Its thread may be adding to it, so the header is copied first, and admits only the bytes that are written. */
    struct chunk *next = chunk->next;
    struct chunk head = {chunk->kind,  chunk->length,    chunk->owner,       chunk->sequence,
                         chunk->check, chunk->open_call, chunk->open_kernel, chunk->thread,
                         next,         chunk->block};
    off_t offset = chunk->block * (off_t)file->block_bytes;
    if (chunk->block && !file->error &&
        (!write_at(fd, chunk->bytes + *from, head.length - *from, offset + (off_t)(sizeof head + *from)) ||
         !write_at(fd, &head, sizeof head, offset)))
        give_up(file);
    *from = head.length;
}

struct chunk *capture_file_grow(struct capture_file *file, int64_t *count, int64_t ceiling)
{
    int64_t first = file->blocks;
    do {
        *count = min64(min64(*count, MAX_GROWTH_BLOCKS), ceiling - first);
        if (*count <= 0 || file->error)
            return NULL;
    } while (!atomic_compare_exchange_weak(&file->blocks, &first, first + *count));

    struct chunk *chunks = reopen_and_add(file, first, *count);
    if (!chunks) {
        /* A program that is out of descriptors does not hinder the service thread, which has its own. */
        if (errno != EMFILE)
            give_up(file);
        return NULL;
    }
    /* Taking the page faults here keeps them off the launch path. */
    madvise(chunks, (size_t)*count * file->block_bytes, MADV_POPULATE_WRITE);
    for (int64_t i = 0; i < *count; i++)
        ((struct chunk *)((char *)chunks + (size_t)i * file->block_bytes))->block = first + i;
    int64_t stated = file->header->live.blocks;
    while (stated < first + *count &&
           !atomic_compare_exchange_weak(&file->header->live.blocks, &stated, first + *count))
        ;
    return chunks;
}

void capture_file_close(struct capture_file *file)
{
    munmap(file->header, file->block_bytes);
    if (file->lock_holder)
        munmap(file->lock_holder, file->block_bytes);
    free(file->path);
}
