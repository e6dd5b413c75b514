/* Reads and writes the file of a snapshot. */
#include "core/base/hash.h"
#include "core/base/procfs.h"
#include "core/base/text.h"
#include "core/clkernel/check.h"
#include "core/clkernel/file_header.h"
#include "core/format/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DATA_ALIGNMENT = 128 };

typedef LIST(struct clkernel_bytes *) bytes_list;

/* Lists every `struct clkernel_bytes` in the order of the file, in which `after` follows `before`. */
static bool list_bytes(struct clkernel *kernel, bytes_list *all)
{
    bool whole = list_add(all, &kernel->program.binary);
    list_each(unit, &kernel->program.units) {
        whole &= !!list_add(all, &unit->code);
        list_each(header, &unit->headers)
            whole &= !!list_add(all, &header->text);
    }
    list_each(argument, &kernel->arguments)
        whole &= !!list_add(all, &argument->value);
    list_each(memory, &kernel->memory)
        whole &= list_add(all, &memory->before) && list_add(all, &memory->after);
    return whole;
}

static int64_t checksum_of(const struct clkernel_bytes *bytes)
{
    return (int64_t)hash_bytes(0, bytes->data, (size_t)bytes->size);
}

static void write_data(const bytes_list *all, FILE *file)
{
    static const char zeros[DATA_ALIGNMENT];
    struct clkernel_bytes last = {0};
    list_each(each, all) {
        struct clkernel_bytes *bytes = *each;
        if (!bytes->data) {
            *bytes = (struct clkernel_bytes){0};
        } else if (bytes->data == last.data && bytes->size == last.size) {
            *bytes = last;
        } else {
            bytes->file_offset = ftello(file);
            bytes->checksum = checksum_of(bytes);
            fwrite(bytes->data, 1, (size_t)bytes->size, file);
            fwrite(zeros, 1, (size_t)(DATA_ALIGNMENT - bytes->size % DATA_ALIGNMENT), file);
            last = *bytes;
        }
    }
}

static bool write_description(const struct clkernel *kernel, FILE *file)
{
    char *description = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&description, &size);
    if (!stream)
        return false;
    bool whole = fields_save(&clkernel_layout, kernel, stream);
    whole &= !fclose(stream);
    if (whole) {
        struct clkernel_file_header header = {CLKERNEL_MAGIC, CLKERNEL_VERSION, (uint64_t)ftello(file), size,
                                              hash_bytes(0, description, size)};
        whole = fwrite(description, size, 1, file) && !fflush(file) && !ftruncate(fileno(file), ftello(file)) &&
                !fseeko(file, 0, SEEK_SET) && fwrite(&header, sizeof header, 1, file);
    }
    free(description);
    return whole;
}

/* Closes `descriptor`. */
static bool write_file(int descriptor, struct clkernel *kernel)
{
    FILE *file = fdopen(descriptor, "w");
    if (!file) {
        close(descriptor);
        return false;
    }
    bytes_list all = {0};
    bool whole = list_bytes(kernel, &all) && !fseeko(file, DATA_ALIGNMENT, SEEK_SET);
    if (whole)
        write_data(&all, file);
    whole = whole && !ferror(file) && write_description(kernel, file);
    list_free(&all);
    return !fclose(file) && whole;
}

/* An earlier file at `path` becomes the draft. New pages in the cache cost a run with 1 GiB of buffers 9% more. */
static int open_draft(char *draft, const char *path)
{
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0 || access(path, W_OK))
        return descriptor;
    close(descriptor);
    /* ext4 flushes a file that is renamed over another. */
    unlink(draft);
    rename(path, draft);
    return open(draft, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

int clkernel_write(const char *path, struct clkernel *kernel)
{
    char *draft = text_format("%s.XXXXXX", path);
    int descriptor = draft ? open_draft(draft, path) : -1;
    int error = descriptor >= 0 && write_file(descriptor, kernel) && !rename(draft, path) ? 0 : errno;
    if (error && descriptor >= 0)
        unlink(draft);
    free(draft);
    return error;
}

int clkernel_amend(const char *path, const struct clkernel *kernel)
{
    const struct clkernel_file_header *header = kernel->mapping.start;
    FILE *file = fopen(path, "r+e");
    if (!file)
        return errno;
    bool whole = !fseeko(file, (off_t)header->description_offset, SEEK_SET) && write_description(kernel, file);
    return !fclose(file) && whole ? 0 : errno;
}

/* Data may not overlap, which bounds the time that the checksums take. */
static bool find_data(const bytes_list *all, const char *file, int64_t data_end)
{
    struct clkernel_bytes last = {.size = sizeof(struct clkernel_file_header)};
    list_each(each, all) {
        struct clkernel_bytes *bytes = *each;
        if (!bytes->file_offset && !bytes->size)
            continue;
        if (last.data && bytes->file_offset == last.file_offset && bytes->size == last.size) {
            *bytes = last;
            continue;
        }
        if (bytes->file_offset <= last.file_offset + last.size || bytes->file_offset % DATA_ALIGNMENT ||
            bytes->size < 0 || bytes->size >= data_end - bytes->file_offset || file[bytes->file_offset + bytes->size])
            return false;
        bytes->data = file + bytes->file_offset;
        if (checksum_of(bytes) != bytes->checksum)
            return false;
        last = *bytes;
    }
    return true;
}

static const char *parse(const char *file, size_t size, struct clkernel *kernel)
{
    struct clkernel_file_header header;
    if (size < sizeof header.magic || memcmp(file, CLKERNEL_MAGIC, sizeof header.magic) != 0)
        return "not a snapshot of clprof inspect";
    if (size < sizeof header)
        return "the snapshot is cut short";
    memcpy(&header, file, sizeof header);
    if (header.version > CLKERNEL_VERSION)
        return "the snapshot is from a newer clprof";
    if (header.description_offset > size || header.description_size > size - header.description_offset)
        return "the snapshot is cut short";

    const uint8_t *description = (const uint8_t *)file + header.description_offset;
    struct input input = {description, description + header.description_size};
    input.bad = hash_bytes(0, description, header.description_size) != header.description_checksum;
    if (!input.bad)
        fields_load(&clkernel_layout, kernel, &input);
    if (input.bad)
        return "the snapshot is damaged: its description of the launch cannot be read";

    bytes_list all = {0};
    bool found = list_bytes(kernel, &all) && find_data(&all, file, (int64_t)header.description_offset);
    list_free(&all);
    return found ? clkernel_check(kernel) : "the snapshot is damaged: its data is not what was saved";
}

const char *clkernel_parse(const void *bytes, size_t size, struct clkernel *kernel)
{
    *kernel = (struct clkernel){0};
    const char *problem = parse(bytes, size, kernel);
    if (problem)
        clkernel_free(kernel);
    return problem;
}

const char *clkernel_read(const char *path, struct clkernel *kernel)
{
    *kernel = (struct clkernel){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return text_of_error(errno);
    struct stat status;
    size_t size = !fstat(descriptor, &status) && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    void *start = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    const char *problem = start == MAP_FAILED ? text_of_error(errno) : clkernel_parse(start, size, kernel);
    close(descriptor);
    if (!problem) {
        kernel->mapping.start = start;
        kernel->mapping.size = size;
    } else if (start && start != MAP_FAILED) {
        munmap(start, size);
    }
    return problem;
}

bool clkernel_is_snapshot(const char *path)
{
    char start[sizeof CLKERNEL_MAGIC];
    struct stat file;
    return !stat(path, &file) && S_ISREG(file.st_mode) && read_small_file(path, start, sizeof start) &&
           !strcmp(start, CLKERNEL_MAGIC);
}
