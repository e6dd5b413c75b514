#include "cli/commands/inspect/snapshot/take.h"

#include "cli/commands/inspect/snapshot/gather.h"
#include "cli/commands/run/environment.h"
#include "cli/commands/run/program_file.h"
#include "cli/commands/run/supervise.h"
#include "cli/common/cli.h"
#include "cli/common/progress.h"
#include "core/base/text.h"
#include "core/options/options.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const settings[] = {
    /* All that is wanted of the profiler is that it turns profiling on in each queue. */
    "CLPROF_QUIET=1",
    "CLPROF_KERNELS=0",
    "CLPROF_MEMORY=0",
    "CLPROF_SYSTEM=0",
    "CLPROF_DETAILED=0",
    /* A binary from one of these caches would come without its source. */
    "PYOPENCL_NO_CACHE=1",
    "OPENCV_OPENCL_CACHE_ENABLE=false",
    "SYCL_CACHE_PERSISTENT=0",
};

static char **copy_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    return memcpy(needed(calloc(count + 1, sizeof *environ)), environ, count * sizeof *environ);
}

static void export_settings(const char *work_folder)
{
    for (enum option_id id = 0; id < OPTION_ID_COUNT; id++)
        unsetenv(option_infos[id].variable);
    for (size_t i = 0; i < LENGTH(settings); i++)
        putenv((char *)settings[i]);
    setenv(INSPECT_VARIABLE, work_folder, true);
    export_output(work_folder, "profile-%p.json");
    export_library();
}

/* Returns the status that wait() gave. The command's own variables, signals and stdout are as before afterwards. */
static int run_program(char **argv, const char *work_folder, int program_stdout)
{
    char **own_environment = copy_environment();
    export_settings(work_folder);
    sigset_t own_mask;
    sigprocmask(SIG_BLOCK, NULL, &own_mask);
    fflush(stdout);
    int own_stdout = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(program_stdout, STDOUT_FILENO);

    int status = supervise(argv, NULL);

    if (own_stdout >= 0) {
        dup2(own_stdout, STDOUT_FILENO);
        close(own_stdout);
    }
    /* A Ctrl-C that ended the program is not for us: what was saved until then can be inspected. */
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigtimedwait(&interrupt, NULL, &(struct timespec){0});
    sigprocmask(SIG_SETMASK, &own_mask, NULL);
    environ = own_environment;
    return status;
}

static int64_t free_bytes_in(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) ? INT64_MAX : (int64_t)(disk.f_bavail * disk.f_frsize);
}

static void explain_no_launch(const char *program)
{
    const char *obstacle = preload_obstacle(program);
    if (obstacle)
        say("no launch of a kernel was seen: %s %s, so it ignores LD_PRELOAD", program, obstacle);
    else
        say("no launch of a kernel was seen, so there is nothing to inspect; \"clprof run\" shows what the program "
            "did");
}

int take_snapshots(char **argv, const char *glob, int64_t budget_bytes, const char *folder, int program_stdout,
                   path_list *paths)
{
    /* It lies within `folder`, so that a snapshot is moved and not copied. */
    char *parent = realpath(folder, NULL), *work_folder = parent ? text_format("%s/.running-XXXXXX", parent) : NULL;
    if (!work_folder || !mkdtemp(work_folder))
        fail("cannot write to %s: %s", folder, strerror(errno));
    struct launch_table *table = launch_table_create(work_folder, glob, min64(budget_bytes, free_bytes_in(folder) / 2));
    int error = errno, status = table ? run_program(argv, work_folder, program_stdout) : 0;
    int exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    show_progress(0);
    if (WIFSIGNALED(status) && !signal_to_end())
        say("the program was ended by a signal: %s", strsignal(WTERMSIG(status)));
    if (table && table->kernel_count)
        gather_snapshots(table, work_folder, folder, paths);
    else if (table && exit_status != EXIT_NOT_FOUND && exit_status != EXIT_CANNOT_RUN)
        explain_no_launch(argv[0]);
    remove_tree(work_folder);
    if (!table)
        fail("cannot write to %s: %s", folder, strerror(error));
    if (signal_to_end()) {
        hide_progress();
        die_of(signal_to_end());
    }
    launch_table_close(table);
    free(work_folder);
    free(parent);
    return exit_status;
}
