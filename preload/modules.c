#include "preload/modules.h"

#include "core/hash.h"
#include "preload/handles.h"
#include "preload/process.h"
#include "preload/thread.h"

#include <dlfcn.h>
#include <link.h>

struct module_record {
    struct handle handle;
    int32_t id;
};

static struct handles modules = HANDLES_OF(struct module_record);

#define each_segment(segment, module, type)                                                                            \
    for (const ElfW(Phdr) *segment = (module)->dlpi_phdr; segment < (module)->dlpi_phdr + (module)->dlpi_phnum;        \
         segment++)                                                                                                    \
        if (segment->p_type == (type))

static bool holds(const struct dl_phdr_info *module, const void *address)
{
    bool found = false;
    each_segment(segment, module, PT_LOAD)
        found |= (uintptr_t)address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    return found;
}

static bool is_loader(const struct dl_phdr_info *module)
{
    return !strncmp(basename(module->dlpi_name), "libOpenCL", strlen("libOpenCL"));
}

static void read_build_id(const char *notes, size_t size, size_t alignment, char text[41])
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t body = (at + sizeof *note + note->n_namesz + alignment - 1) & -alignment;
        at = (body + note->n_descsz + alignment - 1) & -alignment;
        bool is_id = note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && at <= size;
        for (size_t i = 0; is_id && i < note->n_descsz && i < 20; i++)
            sprintf(text + 2 * i, "%02x", (uint8_t)notes[body + i]);
    }
}

static int visit_for_place(struct dl_phdr_info *module, size_t size, void *state)
{
    (void)size;
    struct module_place *place = state;
    if (!holds(module, (const void *)place->base))
        return 0;
    *place = (struct module_place){.is_program = !is_loader(module) && !holds(module, &modules),
                                   .name = module->dlpi_name,
                                   .base = module->dlpi_addr,
                                   .offset = (int64_t)(place->base - module->dlpi_addr)};
    each_segment(segment, module, PT_NOTE)
        read_build_id((const char *)(module->dlpi_addr + segment->p_vaddr), segment->p_memsz,
                      segment->p_align == 8 ? 8 : 4, place->build_id);
    return 1;
}

struct module_place module_find(const void *address)
{
    struct module_place place = {.base = (uintptr_t)address};
    dl_iterate_phdr(visit_for_place, &place);
    return place;
}

int32_t module_define(const struct module_place *place)
{
    const void *key = (const void *)(uintptr_t)(hash_text(place->base, place->name) | 1);
    struct module_record *record = handles_find(&modules, key);
    if (record || modules.count >= MAX_SITES || !(record = handles_new(&modules)))
        return record ? record->id : 0;
    char *path = realpath(*place->name ? place->name : "/proc/self/exe", NULL);
    int32_t id = (int32_t)modules.count + 1;
    record->id = record_fact(&(struct fact){FACT_MODULE, {id}, {path ? path : place->name, place->build_id}}) ? id : 0;
    free(path);
    handles_publish(&modules, &record->handle, key);
    return record->id;
}

struct name_search {
    size_t index;
    char *name;
};

static int visit_for_name(struct dl_phdr_info *module, size_t size, void *state)
{
    (void)size;
    struct name_search *search = state;
    if (search->index--)
        return 0;
    search->name = strdup(module->dlpi_name);
    return 1;
}

char *module_name(size_t index)
{
    struct name_search search = {index};
    dl_iterate_phdr(visit_for_name, &search);
    return search.name;
}

void *module_symbol(const char *name, const char *symbol)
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
    *(unsigned long long *)count = module->dlpi_adds;
    return 1;
}

unsigned long long modules_loaded(void)
{
    unsigned long long count = 0;
    dl_iterate_phdr(visit_for_count, &count);
    return count;
}

/* Every driver exports this function for the loader. A program that calls it imports it, which is told apart. */
static bool exports_driver_entry(const struct dl_phdr_info *module)
{
    const char *names = NULL;
    const ElfW(Sym) *symbols = NULL;
    each_segment(segment, module, PT_DYNAMIC)
        for (const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++) {
            names = entry->d_tag == DT_STRTAB ? (const char *)entry->d_un.d_ptr : names;
            symbols = entry->d_tag == DT_SYMTAB ? (const ElfW(Sym) *)entry->d_un.d_ptr : symbols;
        }
    if (!names || !symbols || !holds(module, names) || !holds(module, symbols))
        return false;
    /* The table states no length. It ends where another begins, at the latest that of the names. */
    for (const ElfW(Sym) *symbol = symbols; (const char *)(symbol + 1) <= names; symbol++)
        if (symbol->st_shndx && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && holds(module, names + symbol->st_name) &&
            !strcmp(names + symbol->st_name, "clGetExtensionFunctionAddress"))
            return true;
    return false;
}

__attribute__((cold)) static int visit_for_driver(struct dl_phdr_info *module, size_t size, void *to_skip)
{
    (void)size;
    if (*(unsigned long long *)to_skip) {
        --*(unsigned long long *)to_skip;
        return 0;
    }
    return !is_loader(module) && !strstr(basename(module->dlpi_name), "clprof") && exports_driver_entry(module);
}

bool modules_have_driver(unsigned long long skipped)
{
    return dl_iterate_phdr(visit_for_driver, &skipped);
}

void modules_forget(void)
{
    handles_forget(&modules);
}
