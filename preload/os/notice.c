#include "preload/os/notice.h"

#include "core/base/text.h"
#include "preload/os/at_fork.h"
#include "preload/os/preserve.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_WAITING = 32, LINE_BYTES = 2048, WRITE_PATIENCE_MS = 300 };
enum { FREE, TAKEN };

static EARLY struct {
    dev_t device;
    ino_t inode;
} original;

/* Neither the heap, since running out of memory is one of the things to report, nor the stack, which may be small. */
static struct message {
    _Atomic uint64_t turn; /* FREE, TAKEN, or from there on its place in the order of posting */
    const char *text;
} messages[MAX_WAITING];

/* Apart from the messages, so that looking through those touches one page and not many. */
static struct room {
    char raw[LINE_BYTES], line[LINE_BYTES];
} rooms[MAX_WAITING];
static _Atomic uint64_t posted;
static THREAD_LOCAL bool deferred;

void notice_init(void)
{
    struct stat file;
    if (!fstat(STDERR_FILENO, &file)) {
        original.device = file.st_dev;
        original.inode = file.st_ino;
    }
}

static struct message *take_message(void)
{
    for (struct message *message = messages; message < messages + MAX_WAITING; message++)
        if (atomic_compare_exchange_strong(&message->turn, &(uint64_t){FREE}, TAKEN))
            return message;
    return NULL;
}

static void post(struct message *message, const char *text)
{
    message->text = text;
    message->turn = TAKEN + ++posted;
}

void notice_post(const char *text)
{
    struct message *message = take_message();
    if (message)
        post(message, text);
}

void notice(const char *format, ...)
{
    static const char prefix[] = "clprof: ";
    KEEP_ERRNO;
    struct message *message = take_message();
    if (!message)
        return;
    struct room *room = &rooms[message - messages];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(room->raw, LINE_BYTES, format, arguments);
    va_end(arguments);
    char *text = stpcpy(room->line, prefix);
    text_for_terminal(text, LINE_BYTES - sizeof prefix, room->raw, LINE_BYTES);
    memcpy(text + strlen(text), "\n", 2);
    post(message, room->line);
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

static struct message *take_oldest(void)
{
    for (;;) {
        struct message *oldest = NULL;
        uint64_t first_turn = UINT64_MAX;
        for (struct message *message = messages; message < messages + MAX_WAITING; message++) {
            uint64_t turn = message->turn;
            if (turn > TAKEN && turn < first_turn) {
                oldest = message;
                first_turn = turn;
            }
        }
        if (!oldest || atomic_compare_exchange_strong(&oldest->turn, &first_turn, TAKEN))
            return oldest;
    }
}

void notice_flush(void)
{
    if (deferred || !posted)
        return;
    KEEP_ERRNO;
    NO_CANCELLATION;
    for (struct message *message; (message = take_oldest()); message->turn = FREE)
        write_to_stderr(message->text);
}

void notice_defer(void)
{
    deferred = true;
}

AFTER_FORK(reset_notice)
{
    for (size_t i = 0; posted && i < MAX_WAITING; i++)
        messages[i].turn = FREE;
}
