#include "preload/entry/loaders.h"

#include "core/base/text.h"
#include "preload/entry/bypass.h"
#include "preload/entry/startup.h"
#include "preload/linker/libraries.h"
#include "preload/os/clock.h"
#include "preload/os/notice.h"
#include "preload/os/preserve.h"
#include "preload/os/process.h"
#include "preload/os/tables_lock.h"
#include "preload/wrappers/loader_calls.h"
#include "preload/wrappers/routes.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define LOADER_NAME "libOpenCL.so.1"
#define DRIVER_SYMBOL "clIcdGetPlatformIDsKHR"

struct loader {
    char *_Atomic path;
    const union dispatch *_Atomic way_on; /* set by the first call */
    union dispatch own;
};

static struct loader global, absent, named[MAX_LOADERS];

enum api loader_api_named(const char *name)
{
    int api = name[0] == 'c' && name[1] == 'l' && name[2] >= 'A' && name[2] <= 'Z' ? api_number(name) : -1;
    return api < 0 || api > LOADER_API_COUNT ? LOADER_API_COUNT : api;
}

void *own_export(enum api api)
{
    struct library own;
    return library_at(&process, &own) ? library_function(&own, api_name(api)) : NULL;
}

void *global_function(const char *name)
{
    /* A library in front of us passes calls on to us, unless it is a driver, as Oclgrind's is. */
    void *first = dlsym(dlopen(NULL, RTLD_LAZY), name);
    struct library front;
    if (first && library_at(first, &front) && library_function(&front, DRIVER_SYMBOL))
        return first;
    void *found = dlsym(RTLD_NEXT, name);
    dlerror();
    return found;
}

struct loader *loader_global(void)
{
    return &global;
}

struct loader *loader_named(const char *path)
{
    char *copy = strdup(path);
    for (struct loader *loader = named; copy && loader < named + MAX_LOADERS; loader++) {
        char *taken = NULL;
        if (atomic_compare_exchange_strong(&loader->path, &taken, copy))
            return loader;
        if (!strcmp(taken, path)) {
            free(copy);
            return loader;
        }
    }
    free(copy);
    return NULL;
}

static bool visit_for_loader(const struct library *library, void *found)
{
    if (!library_is_loader(library) || library_is_clprof(library) || !library_function(library, "clGetPlatformIDs"))
        return false;
    *(struct loader **)found = loader_named(library->path);
    return true;
}

/* NULL if the file is missing, or is clprof installed under the loader's name. */
static struct loader *open_loader(const char *path)
{
    void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
    struct link_map *map;
    if (library && !dlsym(library, IDENTITY_SYMBOL) && !dlinfo(library, RTLD_DI_LINKMAP, &map))
        return loader_named(map->l_name);
    if (library)
        dlclose(library);
    return NULL;
}

/* Goes on through the folders that the dynamic linker would have tried, had it not found us. */
static struct loader *search_folders(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size;
    Dl_serinfo *folders = dlinfo(program, RTLD_DI_SERINFOSIZE, &size) ? NULL : malloc(size.dls_size);
    if (!folders)
        return NULL;
    *folders = size;
    struct loader *found = NULL;
    unsigned count = dlinfo(program, RTLD_DI_SERINFO, folders) ? 0 : folders->dls_cnt;
    for (const Dl_serpath *folder = folders->dls_serpath; !found && count--; folder++) {
        char *path = text_format("%s/" LOADER_NAME, folder->dls_name);
        found = open_loader(path);
        free(path);
    }
    free(folders);
    return found;
}

struct loader *loader_fallback(void)
{
    struct loader *found = NULL;
    libraries_visit(visit_for_loader, &found);
    found = found ? found : open_loader(LOADER_NAME);
    found = found ? found : search_folders();
    dlerror();
    return found ? found : &absent;
}

bool loader_has(const struct loader *loader, enum api api)
{
    return loader->way_on && dispatch_has(&loader->own, api);
}

struct loader *loader_with(enum api api)
{
    if (loader_has(&global, api))
        return &global;
    for (struct loader *loader = named; loader < named + MAX_LOADERS; loader++)
        if (loader_has(loader, api))
            return loader;
    return NULL;
}

static cl_int no_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    (void)room;
    (void)platforms;
    if (count)
        *count = 0;
    return CL_PLATFORM_NOT_FOUND_KHR;
}

static void resolve(const struct loader *loader, union dispatch *table)
{
    /* It is never closed, since we go on calling it from our own thread. Its plug-in stays free to unload. */
    void *library = loader->path ? dlopen(loader->path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    /* Looking in front of us for each function takes two more look-ups, and finds something only in a driver. */
    bool looks_in_front = loader == &global && dlsym(dlopen(NULL, RTLD_LAZY), DRIVER_SYMBOL);
    library = loader == &global ? RTLD_NEXT : library;
    for (int api = 0; api < LOADER_API_COUNT; api++)
        table->functions[api] = looks_in_front ? global_function(api_name(api))
                                : library      ? dlsym(library, api_name(api))
                                               : NULL;
    if (table->clGetPlatformIDs) {
        pin_library(table->clGetPlatformIDs);
        bypass_note_reached(table->clGetPlatformIDs);
    } else {
        table->clGetPlatformIDs = no_platforms;
    }
    if (loader == &absent)
        notice("the program called OpenCL, but there is no OpenCL loader to pass the call to: no " LOADER_NAME
               " other than clprof itself is in LD_LIBRARY_PATH or the system's library folders");
    dlerror();
    dispatch_complete(table);
}

/* Threads that race here each do the work, since waiting for another that is inside dlopen() could deadlock. */
__attribute__((cold, noinline)) static const union dispatch *find_way_on(struct loader *loader)
{
    KEEP_ERRNO;
    startup_ensure();
    int64_t start_ns = clock_now();
    union dispatch table;
    resolve(loader, &table);
    struct probe state = {.loader = &table, .reached = process.copy == COPY_SPARE}, *outer = probe;
    cl_uint platforms;
    probe = &state;
    if (!state.reached)
        table.clGetPlatformIDs(0, NULL, &platforms);
    probe = outer;
    loading_since_ns = start_ns;

    LOCK_TABLES;
    if (!loader->way_on) {
        loader->own = table;
        const union dispatch *wrappers = state.reached ? NULL : route_to(&table);
        loader->way_on = wrappers ? wrappers : &loader->own;
    }
    return loader->way_on;
}

void *loader_function(struct loader *loader, enum api api)
{
    const union dispatch *table = load_acquire(&loader->way_on);
    /* A driver that calls OpenCL while it is being loaded is not the program. */
    return (table ? table : probe ? probe->loader : find_way_on(loader))->functions[api];
}

#define ENTRY(index, name, type, ...)                                                                                  \
    static type name##_##index(PARAMETERS(__VA_ARGS__))                                                                \
    {                                                                                                                  \
        return enter_##name(ARGUMENTS(__VA_ARGS__), &named[index]);                                                    \
    }
#define ENTRIES(name, type, ...)                                                                                       \
    __attribute__((noinline)) static type enter_##name(PARAMETERS(__VA_ARGS__), struct loader *loader)                 \
    {                                                                                                                  \
        __typeof__(next.name) function = loader_function(loader, API_##name);                                          \
        return function(ARGUMENTS(__VA_ARGS__));                                                                       \
    }                                                                                                                  \
    EACH_LOADER(ENTRY, name, type, __VA_ARGS__)
#define API(name, role, wrapper, result, type, ...) IF_LOADER(wrapper, ENTRIES(name, type, __VA_ARGS__))
#include "core/opencl/api.def"
#undef API

#define CHOOSE(index, name) entry = api == API_##name && loader == &named[index] ? (void *)name##_##index : entry;

void *loader_stand_in(const struct library *provider, enum api api)
{
    const struct loader *loader = loader_named(provider->path);
    if (!loader)
        return library_function(provider, api_name(api));
    void *entry = NULL;
#define API(name, role, wrapper, ...) IF_LOADER(wrapper, EACH_LOADER(CHOOSE, name))
#include "core/opencl/api.def"
#undef API
    /* A function that takes an object needs no entry of its own, since any loader can pass it on. */
    return entry ? entry : own_export(api);
}
