/* How a process may end, multiply and rearrange its surroundings. Each of these launches five times first. */
#include "tests/subjects/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static struct rig *late_rig;

static void work(struct rig *rig, long count)
{
    launch(rig->queue, rig->kernel, count);
    CHECK(clFinish(rig->queue));
}

static void *exit_from_here(void *unused)
{
    (void)unused;
    exit(3);
}

static void *outlive_main(void *rig)
{
    sleep_ns(200 * MILLISECOND);
    work(rig, 2);
    return NULL;
}

static void exit_on_signal(int number)
{
    _exit(number);
}

static void die_on_signal(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

SCENARIO(ends)
{
    const char *how = arguments[0];
    work(rig, 5);
    if (!strcmp(how, "from_thread"))
        run_threads(1, exit_from_here, NULL);
    if (!strcmp(how, "_exit"))
        _exit(3);
    if (!strcmp(how, "quick_exit"))
        quick_exit(3);
    if (!strcmp(how, "abort"))
        abort();
    if (!strcmp(how, "exec"))
        execv("/proc/self/exe", (char *[]){program_invocation_name, "script", "launch=other", "finish", NULL});
    if (!strcmp(how, "pthread_exit")) {
        pthread_t thread;
        pthread_create(&thread, NULL, outlive_main, rig);
        pthread_exit(NULL);
    }
    signal(SIGINT, strcmp(how, "handler_exits") ? die_on_signal : exit_on_signal);
    raise(SIGINT);
}

static void work_late(void)
{
    if (late_rig)
        work(late_rig, 2);
}

__attribute__((destructor)) static void work_in_destructor(void)
{
    work_late();
}

BARE_SCENARIO(works_at_exit)
{
    atexit(work_late);
    rig_open(late_rig = rig);
    work(rig, 5);
    atexit(work_late);
}

static void wait_for_children(int expected)
{
    int count = 0;
    for (int status; wait(&status) > 0; count++)
        EXPECT(status == 0);
    EXPECT(count == expected);
}

BARE_SCENARIO(forks_first)
{
    pid_t child = fork();
    rig_open(rig);
    work(rig, child ? 5 : 7);
    wait_for_children(child != 0);
}

/* With an argument the first child goes on with its parent's objects, which only the mock allows. */
SCENARIO(forks_later)
{
    work(rig, 5);
    if (!fork()) {
        cl_command_queue_properties flags = 0;
        if (*arguments) {
            work(rig, 7);
            CHECK(clGetCommandQueueInfo(rig->queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
            exit((int)flags);
        }
        _exit(0);
    }
    if (!vfork()) // NOLINT(clang-analyzer-security.insecureAPI.vfork): the case under test
        _exit(0);
    wait_for_children(2);
    EXPECT(system("true") == 0);
    work(rig, 1);
}

/* On the mock, which holds no descriptors of its own. */
SCENARIO(takes_descriptors)
{
    work(rig, 5);
    for (int round = 0; round < 200; round++) {
        closefrom(0);
        for (int fd = 0; fd < 8; fd++)
            if (open((char[]){'o', 'w', 'n', (char)('0' + fd), '\0'}, O_RDWR | O_CREAT, 0600) != fd)
                _exit(1);
        work(rig, 500);
    }
}

SCENARIO(moves)
{
    NEED(setlocale(LC_ALL, ""));
    printf("%.1f\n", 0.5);
    work(rig, 5);
    CHECK(chdir("/"));
    work(rig, 3000);
}
