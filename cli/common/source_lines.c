#include "cli/common/source_lines.h"

#include "core/base/text.h"
#include "core/python/origin.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void source_stay_offline(void)
{
    unsetenv("DEBUGINFOD_URLS");
}

int source_open_file(int folder, const char *path)
{
    struct stat file;
    return !fstatat(folder, path, &file, 0) && S_ISREG(file.st_mode) ? openat(folder, path, O_RDONLY | O_CLOEXEC) : -1;
}

/* Where gdb and libdw look for the file that a program names as its debug file. */
static bool has_linked_debug_file(const char *path, const char *link)
{
    static const char *const patterns[] = {"%.*s%s", "%.*s.debug/%s", "/usr/lib/debug%.*s%s"};
    bool found = *link == '/';
    for (size_t i = 0; i < LENGTH(patterns) && !found; i++) {
        char *place = text_format(patterns[i], (int)(basename(path) - path), path, link);
        found = place && !access(place, R_OK);
        free(place);
    }
    return found;
}

/* Where libdw's usual search fails, it loads an HTTP client, which takes longer than a short run does. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *path,
                           const char *link, GElf_Word checksum, char **found)
{
    bool is_linked = path && link && has_linked_debug_file(path, link);
    return (is_linked ? dwfl_standard_find_debuginfo : dwfl_build_id_find_debuginfo)(module, data, name, base, path,
                                                                                     link, checksum, found);
}

struct source_file source_open(const char *path, int fd)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf, .find_debuginfo = find_debug_file};
    Dwfl *session = fd >= 0 ? dwfl_begin(&callbacks) : NULL;
    Dwfl_Module *module = session ? dwfl_report_elf(session, path, path, fd, 0, true) : NULL;
    if (session)
        dwfl_report_end(session, NULL, NULL);
    if (!module && fd >= 0)
        close(fd);
    return (struct source_file){session, module};
}

void source_close(struct source_file *file)
{
    symbol_index_free(&file->symbols);
    die_index_free(&file->dies);
    dwfl_end(file->session);
    *file = (struct source_file){0};
}

char *source_function_name(const char *symbol)
{
    char *name = text_demangle(symbol), *close = name ? strrchr(name, ')') : NULL;
    for (int depth = 0; close && close > name; close--) {
        depth += (*close == ')') - (*close == '(');
        if (!depth) {
            *close = '\0';
            break;
        }
    }
    return name ? name : text_copy(symbol);
}

static const char *name_of_die(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *linkage = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return linkage ? linkage : dwarf_diename(die);
}

/*
 * Adds the functions that were inlined at `address` within `outer`, innermost first. Each leaves the last line at the
 * place where it was called. dwarf_getscopes() would miss those that link-time optimization brought from other units.
 */
static void add_inlined(struct source_lines *found, Dwarf_Die *outer, Dwarf_Addr address, Dwarf_Files *files)
{
    Dwarf_Die inner;
    for (int last = dwarf_child(outer, &inner); !last; last = dwarf_siblingof(&inner, &inner)) {
        if (dwarf_haspc(&inner, address) <= 0)
            continue;
        add_inlined(found, &inner, address, files);
        if (dwarf_tag(&inner) != DW_TAG_inlined_subroutine)
            return;
        if (found->count < LENGTH(found->lines))
            found->lines[found->count++ - 1].symbol = name_of_die(&inner);
        Dwarf_Attribute attribute;
        Dwarf_Word file = 0, line = 0;
        bool has_file = !dwarf_formudata(dwarf_attr(&inner, DW_AT_call_file, &attribute), &file);
        dwarf_formudata(dwarf_attr(&inner, DW_AT_call_line, &attribute), &line);
        found->lines[found->count - 1] =
            (struct source_line){NULL, has_file ? dwarf_filesrc(files, file, NULL, NULL) : NULL, (int)line};
        return;
    }
}

void source_lines_at(struct source_file *file, Dwarf_Addr address, struct source_lines *found)
{
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = file->module ? die_index_find_unit(&file->dies, file->module, address, &bias) : NULL;
    Dwarf_Line *source = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    found->count = 1;
    found->lines[0] = (struct source_line){.file = source ? dwarf_linesrc(source, NULL, NULL) : NULL};
    if (source)
        dwarf_lineno(source, &found->lines[0].line);
    Dwarf_Files *files;
    Dwarf_Die *function = unit ? die_index_find_function(&file->dies, unit, address - bias) : NULL;
    if (function && !dwarf_getsrcfiles(unit, &files, NULL))
        add_inlined(found, function, address - bias, files);
}

const char *source_symbol_at(struct source_file *file, Dwarf_Addr address)
{
    return file->module ? symbol_index_find(&file->symbols, file->module, address) : NULL;
}

bool source_is_wrapper(const char *function, const char *file, const char *module)
{
    static const char *const headers[] = {"/usr/include/",  "/opencl.hpp", "/cl2.hpp", "/cl.hpp",
                                          "/boost/compute", "/sycl/",      NULL};
    static const char *const spaces[] = {"cl::", "boost::compute::", "sycl::", "std::"};
    bool found = text_has_part(file, headers) || text_has_part(module, (const char *[]){"/libc.so", "/libc-", NULL});
    /* A template's name comes after its return type. */
    const char *space = function ? memrchr(function, ' ', strcspn(function, "<")) : NULL;
    for (size_t i = 0; function && i < LENGTH(spaces); i++)
        found |= starts_with(space ? space + 1 : function, spaces[i]);
    return found || !text_compare(function, "_start");
}

/* conda's libraries often keep their debug information. */
static bool is_condas(const char *module)
{
    char *records = text_format("%.*s../conda-meta", (int)(basename(module) - module), module);
    bool found = records && strstr(module, ".so") && !access(records, F_OK);
    free(records);
    return found;
}

bool source_module_is_own(const char *module)
{
    return python_file_is_own(module) && strncmp(module, "/usr/lib", strlen("/usr/lib")) != 0 && !is_condas(module);
}
