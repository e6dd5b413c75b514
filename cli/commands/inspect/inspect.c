/* clprof inspect: says why a kernel is slow. docs/inspect.md describes it for users. */
#include "cli/commands/inspect/examine.h"
#include "cli/commands/inspect/flags.h"
#include "cli/commands/inspect/measure/kernel_text.h"
#include "cli/commands/inspect/replay/scratch.h"
#include "cli/commands/inspect/snapshot/take.h"
#include "core/base/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct clkernel read_snapshot(const char *path)
{
    struct clkernel saved;
    const char *problem = clkernel_read(path, &saved);
    if (problem)
        fail("%s: %s", path, problem);
    return saved;
}

static int print_source(const char *path)
{
    struct clkernel saved = read_snapshot(path);
    int64_t unit = unit_of_kernel(&saved);
    if (unit < 0)
        fail("%s has no source, since the program gave only IL or a binary", path);
    fputs(saved.program.units.items[unit].code.data ? saved.program.units.items[unit].code.data : "", stdout);
    clkernel_free(&saved);
    return 0;
}

/* Before the program runs, so that no work is lost to a folder that cannot be written. */
static void make_folder(const char *folder)
{
    char *path = needed(text_format("%s/", folder));
    int error = make_parent_folders(path, 0777);
    if (error)
        fail("cannot create %s: %s", folder, strerror(error));
    if (!*folder || access(path, W_OK | X_OK))
        fail("cannot write in \"%s\": %s", folder, strerror(*folder ? errno : ENOENT));
    free(path);
}

/* It quotes the source and may quote the data, so it is as private as a snapshot. */
static void save_json(const char *folder, const inspected_list *kernels)
{
    char *path = needed(text_format("%s/inspect.json", folder));
    FILE *file = fdopen(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), "w");
    if (file)
        print_inspections_json(file, kernels);
    if (!file || ferror(file) || fclose(file))
        fail("cannot write %s: %s", path, strerror(errno));
    free(path);
}

static inspected_list examine_all(const struct inspect_request *request, const path_list *paths)
{
    inspected_list kernels = {0};
    for (size_t i = 0; i < paths->count; i++) {
        struct progress_span span = {(double)i / (double)paths->count, (double)(i + 1) / (double)paths->count};
        set_progress_span(span);
        show_progress(0);
        struct clkernel saved = read_snapshot(paths->items[i]);
        struct inspected_kernel *kernel = needed(
            list_add(&kernels, examine(&saved, request->has_edit ? &request->edit : NULL, &request->settings, span)));
        if (request->folder || request->has_snapshots)
            kernel->original.snapshot = needed(text_copy(paths->items[i]));
        clkernel_free(&saved);
    }
    hide_progress();
    return kernels;
}

static void print_report(const struct inspect_request *request, const inspected_list *kernels)
{
    struct screen screen = screen_of(stdout);
    if (request->format == INSPECT_JSON)
        print_inspections_json(stdout, kernels);
    else if (request->format == INSPECT_HTML)
        print_inspections_html(stdout, kernels);
    else
        print_inspections_text(&screen, kernels);
    if (request->folder)
        save_json(request->folder, kernels);
}

static int inspect(int argc, char **argv)
{
    struct inspect_request request = parse_inspect_flags(&inspect_command, argc, argv);
    if (request.prints_source)
        return print_source(request.operands[0]);
    if (request.folder)
        make_folder(request.folder);
    path_list paths = {0};
    int status = 0;
    if (request.has_snapshots)
        for (char **path = request.operands; *path; path++)
            needed(list_add(&paths, needed(strdup(*path))));
    else
        status = take_snapshots(request.operands, request.glob, request.budget_bytes,
                                request.folder ? request.folder : scratch_folder(),
                                request.format == INSPECT_TEXT ? STDOUT_FILENO : STDERR_FILENO, &paths);

    if (!paths.count && status > 128)
        say("the program was ended by signal %d before a launch could be saved", status - 128);

    inspected_list kernels = examine_all(&request, &paths);
    bool any_replayed = false;
    list_each(kernel, &kernels)
        any_replayed |= !kernel->original.problem;
    /* If nothing could be replayed there is only the reason to tell, but a script still gets its JSON. */
    if (any_replayed || request.format == INSPECT_JSON)
        print_report(&request, &kernels);
    list_each(kernel, &kernels) {
        if (!any_replayed)
            say("%s cannot be replayed: %s", kernel->original.name, kernel->original.problem);
        fields_free(&inspection_layout, &kernel->original);
        fields_free(&inspection_layout, &kernel->edited);
    }
    list_free(&kernels);
    list_each(path, &paths)
        free(*path);
    list_free(&paths);
    return status ? status : any_replayed ? 0 : EXIT_ERROR;
}

const struct subcommand inspect_command = {
    "inspect", "[options] -- PROGRAM [ARG...] | [options] NAME.clkernel...", "Say why a kernel is slow, and test a fix",
    "Runs PROGRAM once, saves a typical launch of its costliest kernels, and replays each on the same\n"
    "device. Says which limit of the device holds it back and on which line, and times other local sizes\n"
    "and build options. With the flags marked \"Edit\" it times a change to a saved launch against the\n"
    "original, checks its outputs, and examines it in turn. The counts by line need Oclgrind.",
    inspect};
