#include "preload/linker/libraries.h"

#include "core/base/text.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

uintptr_t library_number(const struct library *library, int tag)
{
    for (const ElfW(Dyn) *entry = library->dynamic; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *library_table(const struct library *library, int tag)
{
    /* The dynamic linker adds the base to these only where the section can be written. */
    uintptr_t address = library_number(library, tag);
    return (const void *)(address && address < library->base ? address + library->base : address);
}

static struct library outline(const struct dl_phdr_info *module)
{
    return (struct library){module->dlpi_name, module->dlpi_addr, module->dlpi_phdr, module->dlpi_phnum};
}

static void find_tables(struct library *library)
{
    each_segment(segment, library, PT_DYNAMIC)
        library->dynamic = (const void *)(library->base + segment->p_vaddr);
    library->symbols = library_table(library, DT_SYMTAB);
    library->names = library_table(library, DT_STRTAB);
    library->gnu_hash = library_table(library, DT_GNU_HASH);
    library->old_hash = library_table(library, DT_HASH);
}

struct visit {
    bool (*function)(const struct library *library, void *state);
    void *state;
};

static int visit_module(struct dl_phdr_info *module, size_t size, void *state)
{
    (void)size;
    const struct visit *visit = state;
    struct library library = outline(module);
    find_tables(&library);
    return visit->function(&library, visit->state);
}

bool libraries_visit(bool (*visit)(const struct library *library, void *state), void *state)
{
    return dl_iterate_phdr(visit_module, &(struct visit){visit, state});
}

bool library_holds(const struct library *library, const void *address)
{
    each_segment(at, library, PT_LOAD)
        if ((uintptr_t)address - library->base - at->p_vaddr < at->p_memsz)
            return true;
    return false;
}

struct address_search {
    const void *address;
    struct library *library;
};

static int visit_for_address(struct dl_phdr_info *module, size_t size, void *state)
{
    (void)size;
    const struct address_search *search = state;
    /* This spares the headers of most libraries, which are not in the cache. */
    if ((intptr_t)((uintptr_t)search->address - module->dlpi_addr) < 0)
        return 0;
    *search->library = outline(module);
    if (!library_holds(search->library, search->address))
        return 0;
    find_tables(search->library);
    return 1;
}

bool library_at(const void *address, struct library *library)
{
    return dl_iterate_phdr(visit_for_address, &(struct address_search){address, library});
}

/* The hash table of a program that exports nothing does not say where they end. */
uint32_t library_import_count(const struct library *library)
{
    return library->gnu_hash && library->gnu_hash[1] > 1 ? library->gnu_hash[1] : 0;
}

static void *function_if_named(const struct library *library, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &library->symbols[index];
    bool found = symbol->st_shndx != SHN_UNDEF && !strcmp(library->names + symbol->st_name, name);
    return found ? (void *)(library->base + symbol->st_value) : NULL;
}

void *library_function(const struct library *library, const char *name)
{
    enum { BUCKET_COUNT, FIRST_HASHED, FILTER_WORDS, HEADER_WORDS = 4, OLD_SYMBOL_COUNT = 1 };
    const uint32_t *table = library->gnu_hash;
    void *found = NULL;
    if (!table) {
        for (uint32_t i = 0; library->old_hash && i < library->old_hash[OLD_SYMBOL_COUNT] && !found; i++)
            found = function_if_named(library, i, name);
        return found;
    }
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)(table + HEADER_WORDS) + table[FILTER_WORDS]);
    const uint32_t *chains = buckets + table[BUCKET_COUNT];
    for (uint32_t i = table[BUCKET_COUNT] ? buckets[hash % table[BUCKET_COUNT]] : 0; i && !found; i++) {
        /* A chain holds each symbol's hash, with the lowest bit set on its last. */
        uint32_t entry = chains[i - table[FIRST_HASHED]];
        found = (entry | 1) == (hash | 1) ? function_if_named(library, i, name) : NULL;
        if (entry & 1)
            break;
    }
    return found;
}

bool library_is_clprof(const struct library *library)
{
    return library_function(library, IDENTITY_SYMBOL);
}

bool library_provides_opencl(const struct library *library)
{
    return library_function(library, "clGetPlatformIDs") || library_function(library, "clGetExtensionFunctionAddress");
}

bool library_is_loader(const struct library *library)
{
    return starts_with(basename(library->path), "libOpenCL");
}

const char *library_soname(const struct library *library)
{
    uintptr_t offset = library_number(library, DT_SONAME);
    return offset ? library->names + offset : NULL;
}

static bool answers_to(const struct library *library, const char *name)
{
    return !text_compare(library_soname(library), name) || !strcmp(basename(library->path), basename(name));
}

static bool needs(const struct library *user, void *library)
{
    each_dependency(entry, user)
        if (answers_to(library, user->names + entry->d_un.d_val))
            return true;
    return false;
}

bool library_is_needed(const struct library *library)
{
    return libraries_visit(needs, (void *)library);
}

struct name_search {
    size_t index;
    char *name;
};

static bool visit_for_name(const struct library *library, void *state)
{
    struct name_search *search = state;
    if (search->index--)
        return false;
    search->name = strdup(library->path);
    return true;
}

char *library_name(size_t index)
{
    struct name_search search = {index};
    libraries_visit(visit_for_name, &search);
    return search.name;
}

void *library_symbol(const char *name, const char *symbol)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library && !dlsym(library, IDENTITY_SYMBOL) ? dlsym(library, symbol) : NULL;
    if (library)
        dlclose(library);
    dlerror();
    return found;
}

__attribute__((cold)) static int visit_for_count(struct dl_phdr_info *module, size_t size, void *count)
{
    (void)size;
    *(struct library_counts *)count = (struct library_counts){module->dlpi_adds, module->dlpi_subs};
    return 1;
}

struct library_counts libraries_count(void)
{
    struct library_counts count = {0};
    dl_iterate_phdr(visit_for_count, &count);
    return count;
}

void pin_library(const void *address)
{
    Dl_info library;
    if (dladdr(address, &library) && !dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror();
}
