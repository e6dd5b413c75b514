#include "core/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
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

/* Writing zeros reserves the space, so that a full disk is an error here and not SIGBUS later. Sets errno. */
static void *add_blocks(const struct capture_file *file, int fd, int64_t first, int64_t count)
{
    static char zeros[CAPTURE_BLOCK_BYTES * MAX_GROWTH_BLOCKS];
    size_t bytes = (size_t)count * file->block_bytes;
    off_t offset = first * (off_t)file->block_bytes;
    errno = check_room(fd, offset + (off_t)bytes, bytes);
    if (errno)
        return NULL;
    for (size_t done = 0; done < bytes;) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, zeros, bytes - done, offset + (off_t)done));
        if (written <= 0)
            return NULL;
        done += (size_t)written;
    }
    return map_blocks(fd, bytes, offset);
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

static struct chunk *reopen_and_add(const struct capture_file *file, int64_t first, int64_t count)
{
    int fd = open(file->path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    struct chunk *chunks = NULL;
    struct stat status;
    errno = ESTALE;
    if (!fstat(fd, &status) && status.st_dev == file->device && status.st_ino == file->inode)
        chunks = add_blocks(file, fd, first, count);
    int error = errno;
    close(fd);
    errno = error;
    return chunks;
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
            file->error = errno ? errno : EIO;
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
    free(file->path);
}
