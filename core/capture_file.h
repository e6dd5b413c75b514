/*
 * Lengthens a capture and maps its blocks. Any thread, without locks.
 *
 * No descriptor stays open, since the program may close it and reuse its number.
 *
 * On a network file system a store to a mapping can stall on the server, or raise SIGBUS when a quota is reached or
 * another host removes the file. There the file is mirrored: blocks are plain memory, and the keeper writes them out.
 */
#pragma once

#include "core/capture.h"

#include <sys/types.h>

enum { MAX_GROWTH_BLOCKS = 16 };

struct capture_file {
    struct capture_header *header;
    char *path;
    dev_t device;
    ino_t inode;
    size_t block_bytes;
    _Atomic int64_t blocks; /* claimed so far */
    void *lock_holder;      /* if the file is mirrored: a mapping that is never touched */
    _Atomic int error;      /* the errno that stopped it growing, for good */
};

/*
 * Starts a capture in the empty file `fd`, whose lock lasts as long as the header is mapped. If the file cannot be
 * used, or `fd` is negative, the header is in memory and `error` is set. False if even that fails.
 */
bool capture_file_start(struct capture_file *file, int fd, const char *path, size_t block_bytes);

/* Maps up to `*count` new blocks below block `ceiling`, side by side, and sets `*count`. NULL if there are none. */
struct chunk *capture_file_grow(struct capture_file *file, int64_t *count, int64_t ceiling);

/* For a mirrored file. A descriptor of it, or -1 after setting `error`. */
int capture_file_open(struct capture_file *file);

/* For a mirrored file. These set `error` if they fail. A chunk's bytes from `from` on go before its header. */
void capture_file_write_header(struct capture_file *file, int fd);
void capture_file_write_chunk(struct capture_file *file, int fd, struct chunk *chunk, uint32_t *from);

/* A block that is in no file. NULL if memory is short. */
void *capture_file_memory_block(const struct capture_file *file);

void capture_file_close(struct capture_file *file);
