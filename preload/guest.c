#include "preload/guest.h"

#include <signal.h>
#include <unistd.h>

enum { MAX_QUIET_THREADS = 4, STARTING = 0, GONE = -1 };

static struct {
    void *(*function)(void *);
    const char *name;
    _Atomic pid_t id;
} quiet[MAX_QUIET_THREADS];
static _Atomic int quiet_started;

static void *run_quietly(void *slot)
{
    __typeof__(*quiet) *own = slot;
    own->id = gettid();
    pthread_setname_np(pthread_self(), own->name);
    return own->function(NULL);
}

int count_quiet_threads(void)
{
    int count = 0;
    for (int i = 0; i < quiet_started && i < MAX_QUIET_THREADS; i++) {
        if (quiet[i].id > STARTING && tgkill(getpid(), quiet[i].id, 0))
            quiet[i].id = GONE;
        count += quiet[i].id != GONE;
    }
    return count;
}

void forget_quiet_threads(void)
{
    while (quiet_started)
        if (--quiet_started < MAX_QUIET_THREADS)
            quiet[quiet_started].id = STARTING;
}

bool start_quiet_thread(void *(*function)(void *), const char *name)
{
    int slot = quiet_started++;
    if (slot >= MAX_QUIET_THREADS)
        return false;
    quiet[slot].function = function;
    quiet[slot].name = name;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = !pthread_create(&thread, NULL, run_quietly, &quiet[slot]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    else
        quiet[slot].id = GONE;
    return started;
}
