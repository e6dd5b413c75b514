#include "preload/entry/bindings.h"

#include "preload/entry/bypass.h"
#include "preload/entry/lookups.h"
#include "preload/entry/startup.h"
#include "preload/linker/providers.h"
#include "preload/linker/slots.h"
#include "preload/os/preserve.h"
#include "preload/os/process.h"
#include "preload/sampling/io_uring_watch.h"

#include <dlfcn.h>
#include <unistd.h>

static void note_opencl_slot(const struct slot *slot, void *found)
{
    *(bool *)found |= loader_api_named(slot->name) < LOADER_API_COUNT;
}

/* A quick test that spares most libraries the walk through their slots. */
static bool may_import_opencl(const struct library *library)
{
    uint32_t imports = library_import_count(library);
    if (!imports) {
        bool found = false;
        slots_visit(library, note_opencl_slot, &found);
        return found;
    }
    for (uint32_t i = 1; i < imports; i++)
        if (loader_api_named(library->names + library->symbols[i].st_name) < LOADER_API_COUNT)
            return true;
    return false;
}

/* A vendor's library calls itself by the public names. Those calls are not the program's, and must stay within it. */
static void rebind_inner_call(const struct slot *slot, void *global)
{
    struct library provider;
    if (global && library_holds(slot->library, global))
        slot_fill(slot, global);
    else if (!global && library_provider(slot->library, slot->name, &provider))
        slot_fill(slot, library_function(&provider, slot->name));
}

static void rebind(const struct slot *slot, void *unused)
{
    (void)unused;
    const char *name = slot->name;
    enum api api = loader_api_named(name);
    if (api == LOADER_API_COUNT)
        return;
    void *ours = own_export(api), *global = global_function(name), *bound = *slot->address;
    void *first = dlsym(dlopen(NULL, RTLD_LAZY), name);
    bool is_lazy = slot_is_lazy(slot);
    struct library provider;
    if (first != ours && first != global)
        return; /* Another tool is in front of us, and passes calls on as it sees fit. */
    if (slot->is_defined_here) {
        if (bound == ours || is_lazy)
            rebind_inner_call(slot, global);
    } else if (bound == ours) {
        if (!global && library_provider(slot->library, name, &provider))
            slot_fill(slot, loader_stand_in(&provider, api));
    } else if (first == global && (is_lazy || bound == global)) {
        /* A driver is in front of us. */
        slot_fill(slot, ours);
    } else if (!is_lazy && library_at(bound, &provider) && library_function(&provider, name) == bound &&
               !library_is_clprof(&provider)) {
        /* RTLD_DEEPBIND took the slot past us, to a loader that may take no layers. */
        slot_fill(slot, loader_stand_in(&provider, api));
    }
}

__attribute__((cold)) static void meet_library(const void *address)
{
    KEEP_ERRNO;
    /* This comes before any constructor that could start a loader, which must find us in OPENCL_LAYERS by then. */
    startup_ensure();
    struct library library;
    if (process.copy != COPY_PRELOADED || !library_at(address, &library) || library_holds(&library, &process))
        return;
    lookups_add(&library);
    io_uring_watch_library(&library);
    bool provides = library_provides_opencl(&library), imports = may_import_opencl(&library);
    if ((!provides && !imports) || library_is_clprof(&library))
        return;
    bypass_note_library(&library, provides);
    if (bypass_takes_no_layers(&library))
        lookups_start();
    slots_visit(&library, rebind, NULL);
}

/* Code that was built with a sanitizer cannot run before that has started, as it has by our constructors. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static bool can_run;

__attribute__((constructor)) static void allow_running(void)
{
    can_run = true;
}
#else
static const bool can_run = true;
#endif

/*
 * The start-up code that the compiler adds to every library and program calls this function if it exists, once the
 * slots are filled and before the constructors. It is meant for gprof, whose own takes precedence. Wrapping dlopen()
 * instead would change the folders that it searches, which depend on its caller.
 */
EXPORTED void __gmon_start__(void); // NOLINT(bugprone-reserved-identifier)

__attribute__((cold, no_sanitize("address", "thread", "undefined"))) void __gmon_start__(void)
{
    /* A library that does not need libc may be started before it. */
    if (can_run && environ)
        meet_library(__builtin_return_address(0));
}

struct caller_search {
    enum api api;
    const void *caller, *export;
    struct loader *by_slot, *by_caller;
    bool caller_has_slot;
};

/* A slot that is filled at its first call still holds our export, and so gives away who is calling. */
static void claim_slot(const struct slot *slot, void *state)
{
    struct caller_search *search = state;
    struct library provider;
    if (loader_api_named(slot->name) != search->api ||
        __atomic_load_n(slot->address, __ATOMIC_RELAXED) != search->export ||
        !library_provider(slot->library, slot->name, &provider))
        return;
    search->by_slot = loader_named(provider.path);
    search->caller_has_slot |= library_holds(slot->library, search->caller);
    /* Another thread may be loading this library. */
    if (slot_is_writable(slot))
        slot_fill(slot, loader_stand_in(&provider, search->api));
}

static bool visit_for_caller(const struct library *library, void *state)
{
    struct caller_search *search = state;
    struct library provider;
    if (may_import_opencl(library))
        slots_visit(library, claim_slot, search);
    if (library_holds(library, search->caller) && library_provider(library, api_name(search->api), &provider))
        search->by_caller = loader_named(provider.path);
    return false;
}

struct loader *bindings_find_loader(enum api api, const void *caller)
{
    struct caller_search search = {api, caller, own_export(api)};
    libraries_visit(visit_for_caller, &search);
    return search.by_slot && !search.caller_has_slot ? search.by_slot : search.by_caller;
}
