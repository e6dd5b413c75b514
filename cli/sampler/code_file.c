#include "cli/sampler/code_file.h"

#include "cli/common/source_lines.h"
#include "cli/sampler/surely.h"
#include "core/base/hash.h"
#include "core/base/hash_map.h"
#include "core/base/text.h"
#include "core/python/origin.h"
#include "core/samples/channel.h"

#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past this many files, those that no process runs any more are closed. */
enum { KEPT_FILES = 128, LONGEST_FUNCTION_NAME = 300 };

/* A row of the sorted table in .eh_frame_hdr. Both count from the start of that section. */
struct table_row {
    int32_t function, description;
};

struct code_file {
    char *path;
    uint64_t identity;
    int users;
    bool is_program, is_installed;
    struct source_file source;
    struct {
        void *bytes;
        size_t size;
        Elf *elf;
        Dwarf_CFI *unwind_table;
    } image;
    LIST(GElf_Phdr) segments;
    struct {
        uint64_t address;
        const char *rows;
        size_t count;
    } functions;
    struct hash_map point_indexes;
    LIST(struct code_point *) points;
};

static LIST(struct code_file *) files;
static int64_t lookup_ns;

int64_t code_files_lookup_ns(void)
{
    return lookup_ns;
}

static void free_point(struct code_point *point)
{
    free(point->rule.base.steps);
    list_each(saved, &point->rule.saved)
        free(saved->formula.steps);
    list_free(&point->rule.saved);
    list_each(named, &point->frames)
        fields_free(&host_frame_layout, &named->frame);
    list_free(&point->frames);
    free(point);
}

static void free_file(struct code_file *file)
{
    list_each(point, &file->points)
        free_point(*point);
    list_free(&file->points);
    list_free(&file->segments);
    hash_map_free(&file->point_indexes);
    dwarf_cfi_end(file->image.unwind_table);
    elf_end(file->image.elf);
    if (file->image.bytes)
        munmap(file->image.bytes, file->image.size);
    source_close(&file->source);
    free(file->path);
    free(file);
}

static void close_unused_files(void)
{
    size_t kept = 0;
    list_each(file, &files)
        if ((*file)->users)
            files.items[kept++] = *file;
        else
            free_file(*file);
    files.count = kept;
}

/* Every linker writes the table in this one encoding. libdw uses it too, but does not say where a function starts. */
static void find_function_table(struct code_file *file, Elf *elf, const GElf_Phdr *segment)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { COUNT_OFFSET = 8, ROWS_OFFSET = 12 };
    const Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    if (!data || data->d_size < ROWS_OFFSET || memcmp(data->d_buf, usual, sizeof usual) != 0)
        return;
    uint32_t count;
    memcpy(&count, (const char *)data->d_buf + COUNT_OFFSET, sizeof count);
    file->functions.address = segment->p_vaddr;
    file->functions.rows = (const char *)data->d_buf + ROWS_OFFSET;
    file->functions.count = (size_t)min64(count, (int64_t)((data->d_size - ROWS_OFFSET) / sizeof(struct table_row)));
}

/*
 * A private copy of the file without its sections, so that libdw finds the unwind table as the loader does. By sections
 * it misses the table's index in what gold has linked, and then reads all of a driver's LLVM for its first frame.
 */
static void map_image(struct code_file *file, int fd)
{
    off_t size = fd >= 0 ? lseek(fd, 0, SEEK_END) : 0;
    Elf64_Ehdr *header = size > (off_t)sizeof *header
                             ? mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0)
                             : MAP_FAILED;
    if (header == MAP_FAILED)
        return;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    elf_version(EV_CURRENT);
    file->image.bytes = header;
    file->image.size = (size_t)size;
    file->image.elf = elf_memory(file->image.bytes, file->image.size);
    file->image.unwind_table = file->image.elf ? dwarf_getcfi_elf(file->image.elf) : NULL;
}

static void read_segments(struct code_file *file)
{
    Elf *elf = file->image.elf;
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            surely(list_add(&file->segments, segment));
        else if (segment.p_type == PT_GNU_EH_FRAME)
            find_function_table(file, elf, &segment);
        file->is_program |= segment.p_type == PT_INTERP && !strstr(basename(file->path), ".so");
    }
}

/* The kernel gives every process the same. */
static int copy_own_vdso(size_t bytes)
{
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    (void)!write(fd, (const void *)getauxval(AT_SYSINFO_EHDR), bytes);
    return fd;
}

/* The process may have a root of its own, or may be gone by now. */
static int open_as_process(int process_folder, const char *path)
{
    char *rooted = surely(text_format("root%s", path));
    int fd = source_open_file(process_folder, rooted);
    free(rooted);
    return fd >= 0 ? fd : source_open_file(AT_FDCWD, path);
}

static bool is_of_conda(const char *path)
{
    char *marker = surely(text_format("%.*s../conda-meta", (int)(basename(path) - path), path));
    bool found = !access(marker, F_OK);
    free(marker);
    return found;
}

/* Whether it is someone else's work. Any program but Python counts as the user's, wherever it lies. */
static bool is_installed(const struct code_file *file)
{
    if (file->is_program)
        return starts_with(basename(file->path), "python");
    return code_file_is_glibc(file) || !source_module_is_own(file->path) || is_of_conda(file->path);
}

struct code_file *code_file_open(int process_folder, const char *path, size_t mapped_bytes)
{
    int fd = *path == '/' ? open_as_process(process_folder, path) : -1;
    struct stat status = {0};
    if (fd >= 0)
        fstat(fd, &status);
    int64_t stamp[] = {(int64_t)status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    uint64_t identity = hash_bytes(hash_text(0, path), stamp, sizeof stamp);
    list_each(known, &files)
        if ((*known)->identity == identity) {
            close(fd);
            (*known)->users++;
            return *known;
        }
    if (files.count >= KEPT_FILES)
        close_unused_files();
    struct code_file *file = surely(calloc(1, sizeof *file));
    *file = (struct code_file){surely(strdup(path)), identity, 1};
    fd = strcmp(path, "[vdso]") ? fd : copy_own_vdso(mapped_bytes);
    map_image(file, fd);
    file->source = source_open(path, fd);
    read_segments(file);
    file->is_installed = is_installed(file);
    surely(list_add(&files, file));
    return file;
}

void code_file_release(struct code_file *file)
{
    file->users--;
}

uint64_t code_file_address(const struct code_file *file, uint64_t file_offset)
{
    list_each(segment, &file->segments)
        if (file_offset - segment->p_offset < segment->p_filesz)
            return file_offset - segment->p_offset + segment->p_vaddr;
    return file_offset;
}

bool code_file_is_glibc(const struct code_file *file)
{
    return text_has_part(file->path, (const char *[]){"/libc.so", "/libc-2", "/libm.so", "/libm-2", "/libpthread",
                                                      "/ld-linux", "/ld-2", NULL});
}

bool code_file_is_loader(const struct code_file *file)
{
    return strstr(file->path, "/libOpenCL.so");
}

static uint64_t find_function_start(const struct code_file *file, uint64_t address)
{
    uint64_t start = 0;
    for (size_t low = 0, high = file->functions.count; low < high;) {
        size_t middle = (low + high) / 2;
        struct table_row row;
        memcpy(&row, file->functions.rows + middle * sizeof row, sizeof row);
        if (file->functions.address + (uint64_t)row.function <= address) {
            start = file->functions.address + (uint64_t)row.function;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return start;
}

static struct formula copy_formula(const Dwarf_Op *steps, size_t count)
{
    return (struct formula){memcpy(surely(malloc(count * sizeof *steps)), steps, count * sizeof *steps), count};
}

/* On the heap. NULL if the table, which may be NULL, has nothing for the address. */
static Dwarf_Frame *find_frame_state(Dwarf_CFI *table, const Dwarf_Addr *bias, uint64_t address)
{
    Dwarf_Frame *state;
    return table && !dwarf_cfi_addrframe(table, address - *bias, &state) ? state : NULL;
}

static void read_rule(Dwarf_Frame *state, struct unwind_rule *rule)
{
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_cfa(state, &steps, &count) || !count)
        return;
    rule->base = copy_formula(steps, count);
    dwarf_frame_info(state, NULL, NULL, &rule->is_signal_frame);
    for (int number = 0; number <= REGISTER_RETURN; number++) {
        if (number == REGISTER_SP || dwarf_frame_register(state, number, room, &steps, &count))
            continue;
        /* With no steps, libdw means that the register is lost, or with no array either that it is unchanged. */
        if (count)
            surely(list_add(&rule->saved, {number, copy_formula(steps, count)}));
        else if (number == REGISTER_RETURN && steps)
            rule->is_outermost = true;
    }
}

struct code_point *code_file_point(struct code_file *file, uint64_t address)
{
    int64_t *index = surely(hash_map_at(&file->point_indexes, hash_word(0, address)));
    if (*index >= 0)
        return file->points.items[*index];
    int64_t began_ns = read_clock_ns(CLOCK_MONOTONIC);
    *index = (int64_t)file->points.count;
    struct code_point *point = surely(calloc(1, sizeof *point));
    *point = (struct code_point){file, address};
    surely(list_add(&file->points, point));
    Dwarf_Addr bias = 0;
    Dwarf_Frame *state = find_frame_state(file->image.unwind_table, &bias, address);
    /* Go, for one, has its table among the debug information, which is opened only if it must be. */
    if (state)
        point->function_start = find_function_start(file, address);
    else if (file->source.module && !file->is_installed)
        state = find_frame_state(dwfl_module_dwarf_cfi(file->source.module, &bias), &bias, address);
    if (state)
        read_rule(state, &point->rule);
    free(state);
    lookup_ns += read_clock_ns(CLOCK_MONOTONIC) - began_ns;
    return point;
}

/* The copies and pieces that a compiler makes of a function all count as that function. */
static char *plain_name(const char *symbol)
{
    static const char *const suffixes[] = {"@", ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    char *name = surely(source_function_name(symbol));
    for (size_t i = 0; i < LENGTH(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (suffix && suffix > name)
            *suffix = '\0';
    }
    if (strlen(name) > LONGEST_FUNCTION_NAME)
        memcpy(name + LONGEST_FUNCTION_NAME - strlen("..."), "...", sizeof "...");
    return name;
}

/* A library with no debug information is taken for someone else's too. */
static bool is_library(const struct code_file *file, const struct host_frame *frame)
{
    return file->is_installed || (!file->is_program && !frame->file) ||
           source_is_wrapper(frame->function, frame->file, file->path);
}

struct named_frame frame_with_hash(struct host_frame frame)
{
    uint64_t hash = hash_text(hash_text(hash_text(0, frame.function), frame.file), frame.module);
    return (struct named_frame){frame, hash};
}

void code_point_name(struct code_point *point)
{
    if (point->frames.count)
        return;
    int64_t began_ns = read_clock_ns(CLOCK_MONOTONIC);
    struct code_file *file = point->file;
    struct source_lines found = {.count = 1};
    /* Nobody can change those lines, and unpacking the C library's alone takes longer than a short run does. */
    if (!file->is_installed)
        source_lines_at(&file->source, point->address, &found);
    found.lines[found.count - 1].symbol =
        point->rule.is_signal_frame ? "(signal)" : source_symbol_at(&file->source, point->address);
    for (const struct source_line *line = found.lines; line < found.lines + found.count; line++) {
        struct host_frame frame = {
            .file = text_copy(line->file), .line = line->line, .module = surely(text_copy(file->path))};
        frame.function = line->symbol ? plain_name(line->symbol)
                         : point->function_start
                             ? text_format("%s+0x%" PRIx64, basename(file->path), point->function_start)
                             : text_copy(basename(file->path));
        frame.is_library = is_library(file, &frame);
        surely(list_add(&point->frames, frame_with_hash(frame)));
    }
    lookup_ns += read_clock_ns(CLOCK_MONOTONIC) - began_ns;
}
