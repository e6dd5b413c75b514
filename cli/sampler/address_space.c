#include "cli/sampler/address_space.h"

#include "cli/sampler/surely.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void address_space_open(struct address_space *space, int folder)
{
    *space = (struct address_space){folder, openat(folder, "mem", O_RDONLY | O_CLOEXEC)};
}

static void free_mapping(struct code_mapping *mapping)
{
    if (mapping->file)
        code_file_release(mapping->file);
    free(mapping->path);
}

void address_space_close(struct address_space *space)
{
    list_each(mapping, &space->mappings)
        free_mapping(mapping);
    list_free(&space->mappings);
    free(space->pages);
    close(space->memory);
    close(space->folder);
}

static struct code_mapping *find_mapping(const struct address_space *space, uint64_t address)
{
    for (size_t low = 0, high = space->mappings.count; low < high;) {
        struct code_mapping *middle = &space->mappings.items[(low + high) / 2];
        if (address < middle->start)
            high = (low + high) / 2;
        else if (address >= middle->end)
            low = (low + high) / 2 + 1;
        else
            return middle;
    }
    return NULL;
}

/* A file that is deleted or replaced while it runs stays the one that we opened. False for a new mapping. */
static bool take_over(struct address_space *old, struct code_mapping *mapping)
{
    struct code_mapping *before = find_mapping(old, mapping->start);
    if (!before || before->start != mapping->start || before->inode != mapping->inode)
        return false;
    mapping->file = before->file;
    before->file = NULL;
    return true;
}

/* A line reads "start-end r-xp offset major:minor inode   path". */
static bool parse_mapping(char *line, struct code_mapping *mapping)
{
    char *at = line;
    mapping->start = strtoull(at, &at, 16);
    mapping->end = *at ? strtoull(at + 1, &at, 16) : 0;
    if (strnlen(at, sizeof " r-xp") < sizeof " r-xp" || at[3] != 'x')
        return false;
    mapping->file_offset = strtoull(at + strlen(" r-xp"), &at, 16);
    mapping->inode = strtoull(strchrnul(at + !!*at, ' '), &at, 10);
    at += strspn(at, " ");
    *strchrnul(at, '\n') = '\0';
    bool is_file = (*at == '/' && strncmp(at, "/memfd:", strlen("/memfd:")) != 0) || !strcmp(at, "[vdso]");
    mapping->path = is_file ? surely(strdup(at)) : NULL;
    return true;
}

int address_space_read_mappings(struct address_space *space, uint64_t up_to)
{
    space->fresh_below = ALL_ADDRESSES;
    int fd = openat(space->folder, "maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? ESRCH : errno;
    FILE *maps = surely(fdopen(fd, "r"));
    struct address_space fresh = {0};
    char *line = NULL;
    uint64_t known_end = 0;
    /* Libraries that were loaded together lie together, so this goes on to one that we knew. */
    for (size_t room = 0; known_end <= up_to && getline(&line, &room, maps) > 0;) {
        struct code_mapping mapping = {0};
        if (!parse_mapping(line, &mapping))
            continue;
        known_end = take_over(space, &mapping) ? mapping.end : known_end;
        surely(list_add(&fresh.mappings, mapping));
    }
    free(line);
    fclose(maps);
    if (!fresh.mappings.count)
        return ESRCH;
    space->fresh_below = known_end > up_to ? known_end : ALL_ADDRESSES;
    list_each(old, &space->mappings)
        if (old->start >= space->fresh_below)
            surely(list_add(&fresh.mappings, *old));
        else
            free_mapping(old);
    list_free(&space->mappings);
    space->mappings = fresh.mappings;
    return 0;
}

bool address_space_has_code(const struct address_space *space, uint64_t address)
{
    return find_mapping(space, address);
}

struct code_point *address_space_point(struct address_space *space, uint64_t address)
{
    struct code_mapping *mapping = find_mapping(space, address);
    /* New libraries come low in the list, and reading all of a large program's takes milliseconds. */
    uint64_t up_to = space->fresh_below ? ALL_ADDRESSES : address;
    if (!mapping && address >= space->fresh_below && space->fresh_below != ALL_ADDRESSES &&
        !address_space_read_mappings(space, up_to))
        mapping = find_mapping(space, address);
    if (!mapping || !mapping->path)
        return NULL;
    if (!mapping->file)
        mapping->file = code_file_open(space->folder, mapping->path, mapping->end - mapping->start);
    return code_file_point(mapping->file,
                           code_file_address(mapping->file, address - mapping->start + mapping->file_offset));
}

static const uint8_t *read_page(struct address_space *space, uint64_t number)
{
    size_t slot = number % CACHED_PAGES;
    if (!space->pages)
        space->pages = surely(malloc(CACHED_PAGES * sizeof *space->pages));
    if (space->page_numbers[slot] != number) {
        bool read = pread(space->memory, space->pages[slot], CACHED_PAGE_BYTES, (off_t)(number * CACHED_PAGE_BYTES)) ==
                    CACHED_PAGE_BYTES;
        space->page_numbers[slot] = read ? number : 0;
    }
    return number && space->page_numbers[slot] == number ? space->pages[slot] : NULL;
}

bool address_space_read(void *space, void *out, uint64_t address, size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        size_t offset = (address + done) % CACHED_PAGE_BYTES;
        const uint8_t *page = read_page(space, (address + done) / CACHED_PAGE_BYTES);
        if (!page)
            return false;
        part = (size_t)min64((int64_t)(bytes - done), (int64_t)(CACHED_PAGE_BYTES - offset));
        memcpy((char *)out + done, page + offset, part);
    }
    return true;
}

void address_space_forget_pages(struct address_space *space)
{
    memset(space->page_numbers, 0, sizeof space->page_numbers);
}
