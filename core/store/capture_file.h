/*
 * The file behind a live capture, mapped into memory as blocks. Each function says which thread may call it.
 *
 * The consumer keeps the file some way longer than what is in use, as a hole that takes no disk, and maps that too. So
 * a writer can claim a new block with no descriptor, path or privilege, and without waiting for the consumer.
 *
 *     block 0       1 .. claimed        claimed .. reserve_start      reserve_start .. length
 *     | header | in use, or released | mapped, not yet claimed | the same, but for a claim that must not fail |
 *
 * Anyone may truncate or overwrite the file. So nothing that is read from the mapping is trusted: what we must know
 * about a block is in its `struct block`, and a fault on the mapping is mended by capture_file_absorb_fault().
 */
#pragma once

#include "core/format/file_layout.h"
#include "core/store/held_file.h"

enum { EXTENT_BLOCKS = 256, RECENT_EXTENTS = 32, RELEASE_BATCH = 32, MOST_CLAIMED_AT_ONCE = 16 };
enum { LONGEST_RESERVE_BLOCKS = 4 * EXTENT_BLOCKS };

/* What `error` holds when another program has changed the file. */
enum { ERROR_FILE_CHANGED = -1 };

struct block {
    struct chunk *chunk;
    struct extent *extent; /* NULL for a block that is only in memory */
    int64_t number;        /* its place in the file, or 0 */
    _Atomic bool unmapped; /* the file's pages are no longer at `chunk` */
    bool reclaimed;        /* it was released once, and is in use again */

    /* While it is part of a log. */
    int64_t log, sequence;
    struct block *_Atomic next; /* stored after `length` */
    uint32_t length;            /* of its records, once there is a next */
    uint32_t mirrored_bytes;
};

/* One mapping. These structs are reused and never freed, so a signal handler can walk them. */
struct extent {
    char *_Atomic bytes;     /* NULL while the struct is free */
    int64_t first, released; /* the number of its first block, and how many are released */
    struct extent *older;
    struct block blocks[EXTENT_BLOCKS];
};

struct capture_file {
    struct held_file held;
    size_t block_bytes;
    bool frees_released; /* released blocks are of no more use, so they give their disk space back */

    struct capture_header *header;
    uint64_t header_checksum;
    struct capture_status status; /* the truth, of which header->live is a copy */

    _Atomic int64_t claimed, reserve_start, length; /* in blocks */
    _Atomic int error;                              /* the errno that stopped the file growing, for good */
    _Atomic bool faulted;
    struct extent *_Atomic newest, *_Atomic recent[RECENT_EXTENTS];

    /* The consumer's. */
    int64_t mapped; /* in blocks */
    struct block *released[RELEASE_BATCH];
    int released_count;
};

#define capture_file_set_status(file, member, value) ((file)->header->live.member = (file)->status.member = (value))

/* How long the file is to be. */
struct growth {
    int64_t most_blocks;    /* without the reserve */
    int64_t reserve_blocks; /* it gets only what the disk has room for */
    int64_t fewest_blocks;  /* the disk counts as full once no more than these can be had */
    int64_t writers;
};

/*
 * Starts a capture in the empty file that `file->held` holds, with a copy of `header`. If the file cannot be used,
 * `error` is set and the header is in memory. False if even that fails.
 */
bool capture_file_start(struct capture_file *file, const struct capture_header *header, struct growth growth);

/* Any thread. Sets `error`, unless it is set. */
void capture_file_give_up(struct capture_file *file, int error);

/* Any thread. */
void capture_file_count_loss(struct capture_file *file, enum loss loss, int64_t amount);

/* The consumer: lengthens the file ahead of the writers. It sets `error` if the disk is full. */
void capture_file_extend(struct capture_file *file, struct growth growth);

/* Any thread. A block below number `ceiling`, or NULL. */
struct block *capture_file_claim(struct capture_file *file, int64_t ceiling);

/* The consumer: the same for up to `*count` blocks in one array, at less cost for each. Sets `*count`. */
struct block *capture_file_claim_many(struct capture_file *file, int64_t *count, int64_t ceiling);

/* Any thread. A block that is in no file. NULL if memory is short. */
struct block *capture_file_memory_block(const struct capture_file *file);

/* The consumer: gives up a block. What it holds stays in the file. */
void capture_file_release(struct capture_file *file, struct block *block);

/* The consumer: takes back the released block of that number, empty. It needs no more disk. NULL on failure. */
struct block *capture_file_reclaim(struct capture_file *file, int64_t number);

/* A SIGBUS handler: if `address` is in the mapping, puts zeros there so that the thread can go on, and returns true. */
bool capture_file_absorb_fault(struct capture_file *file, const void *address);

/* The consumer: if another program has changed the file, lets go of it and returns true, once. */
bool capture_file_check(struct capture_file *file);

/* The consumer: ends all claiming, and cuts the file to what was claimed. */
void capture_file_trim(struct capture_file *file);

/* Lets the next fork()'s child have the mapping. Safe in a signal handler. */
void capture_file_share_with_child(const struct capture_file *file);

/* Only when no thread will use it again. */
void capture_file_close(struct capture_file *file);

/* Writes all of `bytes`, but never past the limit on file sizes, which would raise SIGXFSZ. Sets errno. */
bool write_at(int fd, const void *bytes, size_t size, off_t offset);
