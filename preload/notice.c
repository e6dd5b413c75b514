#include "preload/notice.h"

#include "core/text.h"
#include "preload/guest.h"
#include "preload/opencl.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_MESSAGES = 128, WRITE_PATIENCE_MS = 300 };

static EARLY struct {
    dev_t device;
    ino_t inode;
} original;

/* No allocation, since running out of memory is one of the things to report. */
static char arena[64 * KIB];
static _Atomic size_t arena_used, posted;
static const char *_Atomic messages[MAX_MESSAGES];
static THREAD_LOCAL bool deferred;

void notice_init(void)
{
    struct stat file;
    if (!fstat(STDERR_FILENO, &file)) {
        original.device = file.st_dev;
        original.inode = file.st_ino;
    }
}

void notice_post(const char *text)
{
    size_t size = strlen(text) + 1, offset = atomic_fetch_add(&arena_used, size), index = posted++;
    if (offset + size <= sizeof arena && index < MAX_MESSAGES)
        messages[index] = memcpy(arena + offset, text, size);
}

void notice(const char *format, ...)
{
    KEEP_ERRNO;
    char raw[PATH_MAX], line[PATH_MAX] = "clprof: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_for_terminal(line + strlen(line), sizeof line - strlen(line) - 1, raw, PATH_MAX);
    memcpy(line + strlen(line), "\n", 2);
    notice_post(line);
    notice_flush();
}

/* A reader that has gone or stalled, or a size limit, must neither kill the program nor hold it up. */
static void write_to_stderr(const char *text)
{
    struct stat file;
    if (fstat(STDERR_FILENO, &file) || file.st_dev != original.device || file.st_ino != original.inode)
        return;
    sigset_t raised, before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    struct pollfd ready = {.fd = STDERR_FILENO, .events = POLLOUT};
    while (*text && TEMP_FAILURE_RETRY(poll(&ready, 1, WRITE_PATIENCE_MS)) > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(STDERR_FILENO, text, strnlen(text, PIPE_BUF)));
        if (written < 0 && (errno == EPIPE || errno == EFBIG))
            sigtimedwait(&raised, NULL, &(struct timespec){0});
        if (written <= 0)
            break;
        text += written;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void notice_flush(void)
{
    KEEP_ERRNO;
    NO_CANCELLATION;
    for (size_t i = 0; !deferred && i < posted && i < MAX_MESSAGES; i++) {
        const char *text = atomic_exchange(&messages[i], NULL);
        if (text)
            write_to_stderr(text);
    }
}

void notice_defer(void)
{
    deferred = true;
}

void notice_forget(void)
{
    for (size_t i = 0; i < posted && i < MAX_MESSAGES; i++)
        messages[i] = NULL;
    posted = arena_used = 0;
}
