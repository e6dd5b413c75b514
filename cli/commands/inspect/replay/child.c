#include "cli/commands/inspect/replay/child.h"

#include "cli/commands/inspect/replay/scratch.h"
#include "cli/common/cli.h"
#include "cli/common/progress.h"
#include "core/base/text.h"
#include "core/format/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_EVERY_MS = 100 };

/* Memory that the parent and the child share. */
struct board {
    _Atomic int64_t step_began_ns;
    _Atomic int64_t result_offset; /* of the last whole result in the file, or -1 */
    _Atomic double progress;
    bool finished;
    char doing[200], problem[4096];
};

/* The child's state. */
static struct board *board;
static const struct layout *result_layout;
static const void *own_result;
static FILE *results;

void child_step(const char *doing)
{
    snprintf(board->doing, sizeof board->doing, "%s", doing);
    board->step_began_ns = read_clock_ns(CLOCK_MONOTONIC);
}

void child_progress(double share)
{
    board->progress = share;
}

/* Each result goes after the last, so that a crash in the middle of one spoils no other. */
void child_publish(void)
{
    long offset = ftell(results);
    if (fields_save(result_layout, own_result, results) && !fflush(results))
        board->result_offset = offset;
}

void child_finish(void)
{
    child_publish();
    board->finished = true;
    _exit(0);
}

void child_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(board->problem, sizeof board->problem, format, arguments);
    va_end(arguments);
    child_publish();
    _exit(1);
}

static _Noreturn void be_the_child(const struct child_task *task, void *result)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A kernel that crashes is a result, and a core file would hold the user's data. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    int nowhere = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && nowhere >= 0; stream++)
        dup2(nowhere, stream);
    result_layout = task->layout;
    own_result = result;
    task->run(task->context, result);
    child_finish();
}

/* The child holds the other end of `lifeline`, so its exit ends the wait at once. False if it has run out of time. */
static bool await_child(pid_t child, int lifeline, int64_t limit_ns, int *status)
{
    bool is_closed = false;
    while (!waitpid(child, status, WNOHANG)) {
        if (read_clock_ns(CLOCK_MONOTONIC) - board->step_began_ns > limit_ns)
            return false;
        show_progress(board->progress);
        is_closed |= poll(&(struct pollfd){.fd = lifeline}, !is_closed, is_closed ? 1 : LOOK_EVERY_MS) > 0;
    }
    return true;
}

static void take_result(const struct layout *layout, void *result)
{
    int64_t offset = board->result_offset, size = lseek(fileno(results), 0, SEEK_END) - offset;
    if (offset < 0 || size <= 0)
        return;
    uint8_t *bytes = needed(malloc((size_t)size));
    void *loaded = needed(calloc(1, layout->size));
    struct input input = {bytes, bytes + max64(pread(fileno(results), bytes, (size_t)size, offset), 0)};
    fields_load(layout, loaded, &input);
    fields_free(layout, input.bad ? loaded : result);
    if (!input.bad)
        memcpy(result, loaded, layout->size);
    free(loaded);
    free(bytes);
}

/* A kernel on a CPU runs in the child's own memory, and may have written over the board. */
static char *describe_end(bool in_time, int status, int64_t limit_ns)
{
    board->doing[sizeof board->doing - 1] = board->problem[sizeof board->problem - 1] = '\0';
    if (!in_time)
        return needed(text_format("the time limit of %s passed while it %s (--timeout raises the limit)",
                                  label_duration(limit_ns).text, board->doing));
    if (WIFSIGNALED(status))
        return needed(text_format("the process crashed while it %s (%s)", board->doing, strsignal(WTERMSIG(status))));
    if (*board->problem)
        return needed(text_copy(board->problem));
    return board->finished ? NULL : needed(text_format("the driver ended the process while it %s", board->doing));
}

char *child_run(const struct child_task *task, void *result)
{
    int lifeline[2], status = 0;
    (void)scratch_folder(); /* It must be ours, to outlast the child. */
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    results = fdopen(memfd_create("clprof-result", MFD_CLOEXEC), "w");
    if (board == MAP_FAILED || !results || pipe2(lifeline, O_CLOEXEC))
        fail("cannot start a process: %s", strerror(errno));
    board->result_offset = -1;
    child_step("started");
    signal(SIGCHLD, SIG_DFL);
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        fail("cannot start a process: %s", strerror(errno));
    if (!child)
        be_the_child(task, result);
    close(lifeline[1]);
    bool in_time = await_child(child, lifeline[0], task->limit_ns, &status);
    /* A process that is stuck in a driver does not die of this, so it is not waited for. */
    if (!in_time)
        kill(child, SIGKILL);
    take_result(task->layout, result);
    char *problem = describe_end(in_time, status, task->limit_ns);
    close(lifeline[0]);
    fclose(results);
    munmap(board, sizeof *board);
    return problem;
}
