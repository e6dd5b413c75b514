/* pthread_create(), wrapped so that a thread of the program's can be sampled from its start. */
#include "preload/linker/libraries.h"
#include "preload/record/thread.h"
#include "preload/sampling/handover.h"
#include "preload/sampling/sampled_threads.h"

/* Our own threads count as a driver's here, since this library offers OpenCL's functions too. */
static bool is_for_a_driver(void *(*function)(void *))
{
    struct library library;
    return (this_thread && load_relaxed(&this_thread->log->chunk->open_call)) ||
           (library_at(function, &library) && *library.path && library_provides_opencl(&library));
}

UNSEEN EXPORTED int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *),
                                   void *argument)
{
    if (!handover_own_channel())
        return find_thread_creator(CREATOR_NEXT)(id, attributes, function, argument);
    return sampled_threads_create(id, attributes, function, argument, is_for_a_driver(function));
}
