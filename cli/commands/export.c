/* clprof export */
#include "cli/common/cli.h"
#include "cli/common/load.h"
#include "cli/common/progress.h"
#include "exporters/formats.h"
#include "exporters/input.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT, OUTPUT, EVENTS, FROM, TO, LAST, FLAG_COUNT };

static char *partial_path;

static void remove_partial_file(int number)
{
    unlink(partial_path);
    signal(number, SIG_DFL);
    raise(number);
}

static void refuse_to_destroy(const char *path, const struct sources *sources)
{
    struct stat output, input;
    if (stat(path, &output))
        return;
    if (S_ISDIR(output.st_mode))
        fail("%s is a folder; -o takes the name of a file", path);
    list_each(file, &sources->files)
        if (!stat(*file, &input) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            fail("%s is one of the inputs; choose another name for the output", path);
    struct profile intro = {0};
    if (S_ISREG(output.st_mode) && input_peek_capture(AT_FDCWD, path, &intro))
        fail("%s is a capture; choose another name for the output", path);
    profile_free(&intro);
}

static int export(int argc, char **argv)
{
    const struct flag flags[FLAG_COUNT] = {
        {"format", 0, format_choices,
         "A trace is in Chrome's JSON, and perfetto is far smaller. Without this flag, the extension of OUT decides."},
        {"output", 'o', "OUT", "The file to write, or - for standard output."},
        {"all-events", 0, NULL,
         "For json, list every command. For csv, list commands in place of statistics. For perfetto, keep brief calls "
         "however large the trace."},
        WINDOW_FLAGS,
    };
    const char *values[FLAG_COUNT] = {0};
    int first = parse_flags(&export_command, argc, argv, flags, FLAG_COUNT, values, false);
    if (!values[OUTPUT] || !*values[OUTPUT] || first == argc)
        fail("export needs -o OUT and a profile, a capture or a folder of them; see \"clprof export --help\"");
    const char *path = values[OUTPUT];
    const struct exporter *exporter =
        values[FORMAT] ? &exporters[choose(&flags[FORMAT], values[FORMAT])] : exporter_for_path(path);
    if (!exporter)
        fail("the name %s does not tell the format; add --format %s", path, format_choices);
    struct sources sources = {0};
    struct profile profile = {0};
    double loading_share = exporter->walks_timeline || values[EVENTS] ? 0.3 : 0.9;
    set_progress_span((struct progress_span){0, loading_share});
    load_merged(argv + first, argc - first, parse_window(values[FROM], values[TO], values[LAST]), &sources, &profile);

    struct export_job job = {&profile, sources.captures, values[EVENTS] != NULL, .notice = say,
                             .progress = show_progress};
    set_progress_span((struct progress_span){loading_share, 1});
    show_progress(0);
    /* The bar would be mixed up with what goes to the same terminal. */
    if ((!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) && isatty(STDOUT_FILENO)) {
        hide_progress();
        job.progress = NULL;
    }
    const char *problem;
    if (!strcmp(path, "-")) {
        problem = exporter->write(&job, stdout);
    } else {
        refuse_to_destroy(path, &sources);
        partial_path = needed(export_partial_path(path, &profile, getpid()));
        signal(SIGINT, remove_partial_file);
        signal(SIGTERM, remove_partial_file);
        signal(SIGHUP, remove_partial_file);
        signal(SIGXFSZ, SIG_IGN);
        problem = export_file(exporter, &job, path);
    }
    hide_progress();
    if (problem)
        fail("cannot write %s: %s", path, problem);
    profile_free(&profile);
    sources_free(&sources);
    return 0;
}

const struct subcommand export_command = {
    "export", "[options] -o OUT FILE...", "Write a profile as JSON, CSV, a trace or an HTML report",
    "Writes the profile of FILE in another format. FILE is a profile, a capture or a folder of them.\n"
    "Only a capture has every command, so give it for a trace, for HTML and for --all-events.",
    export};
