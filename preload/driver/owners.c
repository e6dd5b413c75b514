#include "preload/driver/owners.h"

#include "preload/os/tables_lock.h"

enum { MAX_DRIVERS = 64, LOWEST_ADDRESS = 4096 };

/* Each table has NULL where its loader lacks a function. */
static struct owner {
    const union dispatch *completed;
    union dispatch table;
} owners[MAX_LOADERS];

static struct {
    uintptr_t first_word;
    const struct owner *owner;
} drivers[MAX_DRIVERS];

static _Atomic int owner_count, driver_count;

/* It gets the objects whose first word is new to us. */
static const struct owner *_Atomic last_resort = owners;

/* A library that no loader can load is free to number its platforms and devices. */
ALWAYS_INLINE uintptr_t first_word_of(const void *object)
{
    return (uintptr_t)object < LOWEST_ADDRESS ? 0 : *(const uintptr_t *)object;
}

const struct owner *owners_note(const union dispatch *completed, const void *object)
{
    uintptr_t first_word = first_word_of(object);
    const struct owner *owner = owners;
    while (owner->completed != completed)
        owner++;
    LOCK_TABLES;
    for (int i = 0; i < driver_count; i++)
        if (drivers[i].first_word == first_word && drivers[i].owner == owner)
            return NULL;
    if (driver_count < MAX_DRIVERS) {
        drivers[driver_count].first_word = first_word;
        drivers[driver_count].owner = owner;
        driver_count++;
    }
    return owner;
}

void owners_note_context(const union dispatch *owner, const void *context)
{
    /* A context that starts unlike its device suggests a library whose objects carry no dispatch table. */
    const struct owner *unusual = owners_note(owner, context);
    if (unusual)
        last_resort = unusual;
}

void *owners_function_for(enum api api, const void *object)
{
    uintptr_t first_word = first_word_of(object);
    for (int i = 0, count = load_acquire(&driver_count); i < count; i++)
        if (drivers[i].first_word == first_word && drivers[i].owner->table.functions[api])
            return drivers[i].owner->table.functions[api];
    const struct owner *owner = last_resort;
    for (int i = 0; i < owner_count && !owner->table.functions[api]; i++)
        owner = &owners[i];
    return owner->completed->functions[api];
}

ALWAYS_INLINE const void *object_among(enum api api, const uintptr_t *arguments)
{
    if (api == API_clWaitForEvents)
        return arguments[0] && arguments[1] ? *(const cl_event *)arguments[1] : NULL;
    return (const void *)arguments[0];
}

#define API(name, role, wrapper, result, type, ...)                                                                    \
    static type by_object_##name(PARAMETERS(__VA_ARGS__))                                                              \
    {                                                                                                                  \
        __typeof__(next.name) function =                                                                               \
            owners_function_for(API_##name, object_among(API_##name, ARGUMENT_WORDS(__VA_ARGS__)));                    \
        return function(ARGUMENTS(__VA_ARGS__));                                                                       \
    }
#include "core/opencl/api.def"
#undef API

void owners_add(const union dispatch *owner)
{
    struct owner *added = &owners[owner_count];
    added->completed = owner;
    for (int api = 0; api < LOADER_API_COUNT; api++)
        added->table.functions[api] = dispatch_has(owner, api) ? owner->functions[api] : NULL;
    if (++owner_count == 1) {
        next = *owner;
        return;
    }
    /* Other threads are calling through `next`, and either function is right for the objects that they hold. */
#define API(name, ...) __atomic_store_n(&next.name, by_object_##name, __ATOMIC_RELEASE);
#include "core/opencl/api.def"
#undef API
}
