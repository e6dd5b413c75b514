#include "preload/guest.h"

#include <signal.h>

_Atomic int quiet_threads;

bool start_quiet_thread(void *(*function)(void *), const char *name)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = !pthread_create(&thread, NULL, function, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        quiet_threads++;
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}
