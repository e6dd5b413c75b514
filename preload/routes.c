/* The wrappers that the table of functions is enough to write. */
#include "preload/routes.h"

#include "preload/call.h"
#include "preload/extensions.h"
#include "preload/memory.h"

union dispatch next;
static union dispatch second_loader;
THREAD_LOCAL struct probe *probe;
THREAD_LOCAL int64_t loading_since_ns;

/* For each kind of result: what to do before the call, its error code, and what a missing function returns. */
#define PREPARE_STATUS
#define PREPARE_CREATE ERROR_OUTPUT(a1)
#define PREPARE_POINTER
#define ERROR_STATUS(result) (result)
#define ERROR_CREATE(result) *a1
#define ERROR_POINTER(result) CL_SUCCESS
#define FAIL_STATUS return CL_INVALID_OPERATION
#define FAIL_CREATE return a1 ? *a1 = CL_INVALID_OPERATION : 0, NULL
#define FAIL_POINTER return NULL
#define FAIL_VOID return

#define WRAP_OWN(name, result, type, ...)

#define WRAP_PLAIN(name, result, type, ...)                                                                            \
    static type on_##name(PARAMETERS(__VA_ARGS__))                                                                     \
    {                                                                                                                  \
        PREPARE_##result;                                                                                              \
        struct call call = call_begin(API_##name);                                                                     \
        type returned = next.name(ARGUMENTS(__VA_ARGS__));                                                             \
        call_end(&call, ERROR_##result(returned));                                                                     \
        return returned;                                                                                               \
    }

#define WRAP_MEMORY(name, result, type, ...)                                                                           \
    static type on_##name(PARAMETERS(__VA_ARGS__))                                                                     \
    {                                                                                                                  \
        PREPARE_##result;                                                                                              \
        struct call call = notable_call_begin(API_##name);                                                             \
        type memory = next.name(ARGUMENTS(__VA_ARGS__));                                                               \
        call_end(&call, *a1);                                                                                          \
        memory_created(memory, call.site);                                                                             \
        return memory;                                                                                                 \
    }

#define WRAP_LOADER(name, result, type, ...)                                                                           \
    WRAP_ROUTE(on_##name, next, name, result, type, __VA_ARGS__)                                                       \
    WRAP_ROUTE(second_##name, second_loader, name, result, type, __VA_ARGS__)

#define WRAP_ROUTE(wrapper, loader, name, result, type, ...)                                                           \
    static type wrapper(PARAMETERS(__VA_ARGS__))                                                                       \
    {                                                                                                                  \
        PREPARE_##result;                                                                                              \
        struct call call = loader_call_begin(API_##name);                                                              \
        type returned = loader.name(ARGUMENTS(__VA_ARGS__));                                                           \
        call_end(&call, ERROR_##result(returned));                                                                     \
        return ADAPT_##result(returned, ARGUMENTS(__VA_ARGS__));                                                       \
    }

/* The only loader functions that return a pointer are the two that find extensions, by a name that comes last. */
#define ADAPT_STATUS(returned, ...) returned
#define ADAPT_CREATE(returned, ...) returned
#define ADAPT_POINTER(returned, ...) extension_wrap(a1, returned, PLATFORM_AMONG(__VA_ARGS__))
#define PLATFORM_AMONG(...) THIRD(__VA_ARGS__, a2, NULL, )
#define THIRD(first, second, third, ...) third

cl_int call_end(struct call *call, cl_int status)
{
    return call_end_inline(call, status);
}

static struct call loader_call_begin(enum api api)
{
    if (probe) {
        probe->reached = true;
        return (struct call){0};
    }
    struct call call = call_begin(api);
    if (call.thread && loading_since_ns && call.start_ns != UNMEASURED)
        call.start_ns = loading_since_ns;
    loading_since_ns = 0;
    return call;
}

#define API(name, wrapper, result, type, ...) WRAP_##wrapper(name, result, type, __VA_ARGS__)
#include "core/api.def"
#undef API

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define API(name, wrapper, result, type, ...)                                                                          \
    static type missing_##name(PARAMETERS(__VA_ARGS__))                                                                \
    {                                                                                                                  \
        FAIL_##result;                                                                                                 \
    }
#include "core/api.def"
#undef API

void dispatch_complete(union dispatch *table)
{
#define API(name, ...) table->name = table->name ? table->name : missing_##name;
#include "core/api.def"
#undef API
}

#define SECOND_LOADER(name) wrappers->name = route == 1 ? second_##name : target->name;
#define SECOND_OWN(name)
#define SECOND_PLAIN(name)
#define SECOND_MEMORY(name)

/* Filled here and not by an initializer, which every process that loads us would have to relocate. */
static void fill_wrappers(union dispatch *wrappers, const union dispatch *target, int route)
{
#define API(name, ...) wrappers->name = on_##name;
#include "core/api.def"
#undef API
    if (!route)
        return;
#define API(name, wrapper, ...) SECOND_##wrapper(name)
#include "core/api.def"
#undef API
}

const union dispatch *route_to(const union dispatch *target)
{
    static struct {
        union dispatch target, wrappers;
    } routes[8];
    static int count;
    union dispatch complete = *target;
    dispatch_complete(&complete);

    LOCK_TABLES;
    for (int route = 0; route < count; route++)
        if (!memcmp(&routes[route].target, &complete, sizeof complete))
            return &routes[route].wrappers;
    if (count == LENGTH(routes))
        return NULL;
    routes[count].target = complete;
    if (count < 2)
        *(count ? &second_loader : &next) = complete;
    fill_wrappers(&routes[count].wrappers, &complete, count);
    return &routes[count++].wrappers;
}
