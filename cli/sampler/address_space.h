/* The memory of a process that runs on, and the files whose code it holds. The sampler's thread. */
#pragma once

#include "cli/sampler/code_file.h"

enum { CACHED_PAGES = 32, CACHED_PAGE_BYTES = 4096 };

#define ALL_ADDRESSES UINT64_MAX

struct code_mapping {
    uint64_t start, end, file_offset, inode;
    char *path;             /* NULL for code that was made at run time */
    struct code_file *file; /* opened when it is first needed */
};

struct address_space {
    int folder; /* the process's, in /proc */
    int memory; /* -1 if it may not be read */
    LIST(struct code_mapping) mappings;
    uint64_t fresh_below; /* for an address from here on that is in no mapping, the mappings are read again */
    uint64_t page_numbers[CACHED_PAGES];
    uint8_t (*pages)[CACHED_PAGE_BYTES];
};

/* Takes over the folder. */
void address_space_open(struct address_space *space, int folder);
void address_space_close(struct address_space *space);

/* Reads at least those up to an address. Returns 0, or an errno. It is ESRCH once the process has ended. */
int address_space_read_mappings(struct address_space *space, uint64_t up_to);

bool address_space_has_code(const struct address_space *space, uint64_t address);

/* NULL if the address is in no file. */
struct code_point *address_space_point(struct address_space *space, uint64_t address);

/* Reads by way of a cache, which the second function empties. The first suits struct python_memory. */
bool address_space_read(void *space, void *out, uint64_t address, size_t bytes);
void address_space_forget_pages(struct address_space *space);
