/* Wraps dlclose(), so that call sites are not taken for those of a library that was at the same address before. */
#include "preload/linker/libraries.h"
#include "preload/record/sites.h"
#include "preload/runtime/lifecycle.h"
#include "preload/sampling/handover.h"

#include <dlfcn.h>

static __typeof__(dlclose) *find_next(void)
{
    void *found = dlsym(RTLD_NEXT, "dlclose");
    /* There is none after us if the C library was loaded first, and then only our own calls come here. */
    return found ? found : dlsym(dlopen(NULL, RTLD_LAZY), "dlclose");
}

UNSEEN EXPORTED int dlclose(void *library)
{
    static __typeof__(dlclose) *_Atomic next_dlclose;
    if (!next_dlclose)
        next_dlclose = find_next();
    struct channel *channel = sampling_channel;
    unsigned long long unloaded = channel ? libraries_count().unloaded : 0;
    int result = next_dlclose(library);
    if (lifecycle_has_started())
        sites_notice_unloads();
    /* Most calls only drop a reference. The channel is gone if a destructor has forked. */
    if (channel && channel == sampling_channel && libraries_count().unloaded != unloaded)
        channel->unloads++;
    return result;
}
