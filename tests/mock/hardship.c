/*
 * Preloaded after clprof, this makes the system fail it and no one else. HARDSHIP names how:
 *
 *   disk       writes fail with ENOSPC past HARDSHIP_AFTER bytes
 *   memory     allocations fail from the HARDSHIP_AFTER'th on
 *   threads    no thread can be started
 *   read_only  no file can be created
 *   nfs        every file system claims to be NFS
 *   counted    nothing fails, and hardship_count() tells how often this thread allocated or locked
 */
#include "core/base.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC visibility push(default)

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define AFFLICTED(kind) is_afflicted(kind, __builtin_return_address(0))

// NOLINTBEGIN(bugprone-reserved-identifier)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static __attribute__((tls_model("initial-exec"))) _Thread_local long counted;

static bool is_afflicted(const char *kind, void *caller)
{
    const char *hardship = getenv("HARDSHIP");
    struct dl_find_object found;
    return hardship && !strcmp(hardship, kind) && !_dl_find_object(caller, &found) &&
           strstr(found.dlfo_link_map->l_name, "libclprof");
}

static long threshold(void)
{
    const char *after = getenv("HARDSHIP_AFTER");
    return after ? strtol(after, NULL, 0) : 0;
}

static bool allocation_fails(void *caller)
{
    static _Atomic long made;
    counted += is_afflicted("counted", caller);
    if (!is_afflicted("memory", caller) || made++ < threshold())
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *reallocarray(void *old, size_t count, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_realloc(old, count * size);
}

char *strdup(const char *text)
{
    char *copy = allocation_fails(__builtin_return_address(0)) ? NULL : __libc_malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static __typeof__(pthread_mutex_lock) *_Atomic real;
    counted += AFFLICTED("counted");
    if (!real)
        real = REAL(pthread_mutex_lock);
    return real(mutex);
}

long hardship_count(void)
{
    return counted;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    if (!AFFLICTED("disk") || offset + (off_t)size <= threshold())
        return REAL(pwrite)(fd, bytes, size, offset);
    errno = ENOSPC;
    return -1;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)
{
    return AFFLICTED("threads") ? EAGAIN : REAL(pthread_create)(thread, attributes, function, argument);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if (!(flags & O_CREAT) || !AFFLICTED("read_only"))
        return REAL(open)(path, flags, mode);
    errno = EROFS;
    return -1;
}

FILE *fopen(const char *path, const char *mode)
{
    if (*mode != 'w' || !AFFLICTED("read_only"))
        return REAL(fopen)(path, mode);
    errno = EROFS;
    return NULL;
}

int fstatfs(int fd, struct statfs *system)
{
    int failed = REAL(fstatfs)(fd, system);
    if (!failed && AFFLICTED("nfs"))
        system->f_type = NFS_SUPER_MAGIC;
    return failed;
}
