/* clprof run */
#include "cli/cli.h"
#include "cli/recover.h"
#include "core/options.h"
#include "core/text.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const char *const placeholders[] = {
    [OPTION_SWITCH] = "[=0|1]", [OPTION_COUNT] = "COUNT",     [OPTION_SIZE] = "SIZE", [OPTION_DURATION] = "TIME",
    [OPTION_SIGNAL] = "SIGNAL", [OPTION_SHARE] = "SHARE",     [OPTION_PATH] = "PATH", [OPTION_NAME] = "TEXT",
    [OPTION_PAIRS] = "PAIRS",   [OPTION_FORMATS] = "FORMATS",
};

/* Each option of the library is a flag: CLPROF_SAMPLE_RATE is --sample-rate. */
struct option_flags {
    struct flag flags[OPTION_ID_COUNT];
    char names[OPTION_ID_COUNT][32], meanings[OPTION_ID_COUNT][256];
};

static void make_flags(struct option_flags *made)
{
    for (enum option_id id = 0; id < OPTION_ID_COUNT; id++) {
        const struct option_info *info = &option_infos[id];
        char *name = made->names[id];
        for (const char *at = info->variable + strlen("CLPROF_"); *at; at++)
            *name++ = (char)(*at == '_' ? '-' : tolower(*at));
        snprintf(made->meanings[id], sizeof made->meanings[id], "%s [%s%s%s]", info->meaning, info->variable,
                 info->fallback ? ", default " : "", info->fallback ? info->fallback : "");
        char letter = (char)(id == OPTION_ID_OUTPUT ? 'o' : id == OPTION_ID_QUIET ? 'q' : 0);
        made->flags[id] = (struct flag){made->names[id], letter, placeholders[info->type], made->meanings[id]};
    }
}

/* A variable with a bad value is only a warning, but a flag was typed just now. */
static void export_options(const struct option_flags *made, const char *const *values)
{
    struct options options = {0};
    for (enum option_id id = 0; id < OPTION_ID_COUNT; id++) {
        if (!values[id])
            continue;
        const char *value = option_infos[id].type == OPTION_SWITCH && !*values[id] ? "1" : values[id];
        const char *wanted = options_set(&options, id, value);
        if (wanted)
            fail("--%s takes %s, not \"%.60s\"", made->names[id], wanted, value);
        setenv(option_infos[id].variable, value, true);
    }
    /* Children may start in other folders. */
    char *folder = options.output && !strchr("/~", *options.output) ? get_current_dir_name() : NULL;
    if (folder && !strchr(folder, '%')) {
        folder = needed(text_append(folder, "/%s", options.output));
        setenv(option_infos[OPTION_ID_OUTPUT].variable, folder, true);
    }
    free(folder);
    fields_free(&options_layout, &options);
}

/* Ours goes last, since a sanitizer's runtime insists on coming first. */
static void export_preload(void)
{
    char *library = find_library();
    if (strpbrk(library, " :"))
        fail("LD_PRELOAD cannot name %s, which has a space or a colon in it; move it, or use \"make install\"",
             library);
    const char *old = getenv("LD_PRELOAD");
    char *preload = needed(old && *old ? text_format("%s:%s", old, library) : strdup(library));
    setenv("LD_PRELOAD", preload, true);
    free(preload);
    free(library);
}

static char *create_session_log(void)
{
    const char *folder = getenv("TMPDIR");
    char *path = needed(text_format("%s/clprof-run-XXXXXX", folder && *folder == '/' ? folder : "/tmp"));
    int fd = mkstemp(path);
    if (fd < 0)
        fail("cannot create %s: %s; set TMPDIR to a folder that can be written", path, strerror(errno));
    close(fd);
    setenv(SESSION_LOG_VARIABLE, path, true);
    return path;
}

/* Waits for the program, and passes it the signals that were meant for it. */
static int supervise(pid_t program, const sigset_t *watched)
{
    for (int status;;) {
        siginfo_t sent;
        int number = sigwaitinfo(watched, &sent);
        if (number == SIGCHLD && waitpid(program, &status, WNOHANG) == program)
            return status;
        /* What a terminal sends, the program has had already. */
        if (number > 0 && number != SIGCHLD && sent.si_code <= 0 && sent.si_pid != program)
            kill(program, number);
    }
}

static int run_program(char **argv)
{
    sigset_t watched, before;
    sigfillset(&watched);
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    for (size_t i = 0; i < LENGTH(left_alone); i++)
        sigdelset(&watched, left_alone[i]);
    sigprocmask(SIG_BLOCK, &watched, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t program = fork();
    if (program < 0)
        fail("cannot start %s: %s", argv[0], strerror(errno));
    if (program)
        return supervise(program, &watched);

    /* SIGKILL cannot be passed on, so the kernel is asked to. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, NULL);
    execvp(argv[0], argv);
    int error = errno;
    bool is_here = error == ENOENT && !strchr(argv[0], '/') && !access(argv[0], X_OK);
    say("cannot run %s: %s%s%s", argv[0], strerror(error), is_here ? "; try ./" : "", is_here ? argv[0] : "");
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void die_of(int number)
{
    /* The program has left its core file, and ours would replace it. */
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static int run(int argc, char **argv)
{
    static struct option_flags made;
    const char *values[OPTION_ID_COUNT] = {0};
    make_flags(&made);
    int first = parse_flags(&run_command, argc, argv, made.flags, OPTION_ID_COUNT, values, true);
    if (first == argc)
        fail("run needs a program, as in \"clprof run -- ./app\"");
    bool on;
    if (first > 1 && parse_switch(argv[first], &on) && !strncmp(argv[first - 1], "--", 2) && argv[first - 1][2] &&
        !strchr(argv[first - 1], '=') &&
        (isdigit(*argv[first]) || (first + 1 < argc && !strcmp(argv[first + 1], "--"))))
        fail("a switch takes its value after an equals sign, as in %s=%s", argv[first - 1], argv[first]);
    export_options(&made, values);
    export_preload();
    char *log = create_session_log();

    int status = run_program(argv + first), sessions = recover_sessions(log);
    unlink(log);
    free(log);
    bool never_ran =
        WIFEXITED(status) && (WEXITSTATUS(status) == EXIT_NOT_FOUND || WEXITSTATUS(status) == EXIT_CANNOT_RUN);
    if (!sessions && !never_ran)
        say("no OpenCL call was seen, so there is no profile. Likely causes: the program did not use OpenCL this time "
            "(it may need "
            "an option for that); no driver is installed; it is static or setuid, or cleared its environment; it opens "
            "a loader that "
            "takes no layers; or it started its work on other hosts. \"clprof doctor\" checks the loader and the "
            "drivers.");
    if (WIFSIGNALED(status))
        die_of(WTERMSIG(status));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

const struct subcommand run_command = {
    "run", "[options] [--] PROGRAM [ARG...]", "Profile a program",
    "Runs PROGRAM under the profiler, and exits as it did. If it or one of its children crashes, the\n"
    "profile is written from the capture. Each option sets the variable that is named after it.",
    run};
