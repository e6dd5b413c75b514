/*
 * Preloaded into Python, this plays a thread that ends at the worst moment: its state is unmapped just after someone
 * has asked the kernel whether it can be read. The script calls spin_beside_vanishing_state() with the GIL.
 */
#include "tests/sampling/common.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define PYTHON(type, name) ((type)dlsym(RTLD_DEFAULT, name))

enum { STATE_BYTES = 1 << 16, RAW_DOMAIN = 0 };

static char *state_page;
static long (*next_syscall)(long number, ...);

EXPORTED long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (!next_syscall)
        next_syscall = dlsym(RTLD_NEXT, "syscall");
    long result = next_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_futex && state_page && words[0] == (long)state_page)
        munmap(state_page, STATE_BYTES);
    return result;
}

/* Python's PyMemAllocatorEx. */
struct allocator {
    void *context, *allocate, *allocate_zeros, *resize, *release;
};

static void *give_page(void)
{
    return state_page = mmap(NULL, STATE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

APART void *spin_without_python(void *unused)
{
    for (struct timespec used = {0}; used.tv_nsec < 100000000; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used))
        compute_for(100000);
    return unused;
}

EXPORTED void spin_beside_vanishing_state(void);

void spin_beside_vanishing_state(void)
{
    struct allocator usual, paged;
    PYTHON(void (*)(int, void *), "PyMem_GetAllocator")(RAW_DOMAIN, &usual);
    paged = usual;
    paged.allocate = paged.allocate_zeros = give_page;
    PYTHON(void (*)(int, void *), "PyMem_SetAllocator")(RAW_DOMAIN, &paged);
    PYTHON(void *(*)(void *), "PyThreadState_New")(PYTHON(void *(*)(void), "PyInterpreterState_Get")());
    PYTHON(void (*)(int, void *), "PyMem_SetAllocator")(RAW_DOMAIN, &usual);
    pthread_t thread;
    if (!state_page || pthread_create(&thread, NULL, spin_without_python, NULL) || pthread_join(thread, NULL))
        exit(1);
}
