#include "cli/commands/inspect/flags.h"

#include "cli/commands/inspect/replay/scratch.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

enum {
    KERNEL,
    OUTPUT,
    FORMAT,
    BUDGET,
    SOURCE,
    OPTIONS,
    WITHOUT,
    GLOBAL,
    LOCAL,
    LOCAL_BYTES,
    ENTRY,
    PRINT_SOURCE,
    TOLERANCE,
    DEVICE,
    TRIAL_TIME,
    TIMEOUT,
    REMEASURE,
    FLAG_COUNT,
    FIRST_EDIT_FLAG = SOURCE,
    LAST_EDIT_FLAG = ENTRY
};

static const struct flag flags[FLAG_COUNT] = {
    [KERNEL] = {"kernel", 'k', "GLOB", "Inspect the kernels that match. Default: the three that take most time."},
    [OUTPUT] = {"output", 'o', "DIR",
                "Keep inspect.json there, and a NAME.clkernel for each kernel. Those hold the program's data."},
    [FORMAT] = {"format", 0, "text|json|html", "What to print. With json or html the program's output goes to stderr."},
    [BUDGET] = {"budget", 0, "SIZE",
                "Keep the snapshots within this size, and within half of the free disk. Default: 8GiB."},
    [SOURCE] = {"source", 0, "FILE", "Edit: build the kernel from this file."},
    [OPTIONS] = {"options", 0, "OPTIONS", "Edit: add these build options. A -DNAME replaces the program's."},
    [WITHOUT] = {"without", 0, "OPTIONS", "Edit: leave out these of the program's build options."},
    [GLOBAL] = {"global", 0, "SIZE", "Edit: launch with this global size, such as 64x1024."},
    [LOCAL] = {"local", 0, "SIZE", "Edit: launch with this local size, or with \"auto\" let the driver choose."},
    [LOCAL_BYTES] = {"local-bytes", 0, "SIZE,...", "Edit: give the kernel's local arguments these sizes, in order."},
    [ENTRY] = {"entry", 0, "NAME", "Edit: launch this kernel of the source, which must take the same arguments."},
    [PRINT_SOURCE] = {"print-source", 0, NULL, "Only print the source in a snapshot, as the start of an edit."},
    [TOLERANCE] = {"tolerance", 0, "ERROR",
                   "The relative error up to which outputs are the same. Default: 5e-5 for float, 1e-11 for double, "
                   "1e-2 for half. With 0 they must be equal."},
    [DEVICE] = {"device", 0, "TEXT",
                "Replay on the device with this in its name or its platform's. Default: the program's."},
    [TRIAL_TIME] =
        {"trial-time", 0, "DURATION",
         "Spend about this long at most on a kernel's local sizes and options, or with 0 none. Default: 10s."},
    [TIMEOUT] = {"timeout", 0, "DURATION", "Give up on a build or a launch after this long. Default: 60s."},
    [REMEASURE] = {"remeasure", 0, NULL, "Measure the limits of the device again, even if they are cached."},
};

static int64_t duration_of(const char **values, int flag, int64_t default_ns, int64_t least_ns)
{
    int64_t ns = values[flag] && !strcmp(values[flag], "0") ? 0 : default_ns;
    if (values[flag] && ((ns && !parse_duration(values[flag], &ns)) || ns < least_ns))
        fail("--%s takes a duration such as 30s, not \"%s\"", flags[flag].name, values[flag]);
    return ns;
}

static int64_t budget_of(const char *text)
{
    int64_t bytes = 8 * GIB;
    if (text && (!parse_size(text, &bytes) || bytes < 1))
        fail("--budget takes a size such as 2GiB, not \"%s\"", text);
    return bytes;
}

static double tolerance_of(const char *text)
{
    char *end = NULL;
    double tolerance = text ? strtod(text, &end) : NAN;
    if (text && (end == text || *end || !(tolerance >= 0 && tolerance < 1)))
        fail("--tolerance takes a number from 0 to 1, such as 1e-3, not \"%s\"", text);
    return tolerance;
}

static struct sizes sizes_of(const char **values, int flag)
{
    struct sizes sizes = {0};
    char *copy = values[flag] ? needed(strdup(values[flag])) : NULL;
    int64_t items = 1;
    for (char *rest = copy, *side; (side = strsep(&rest, "x,")); sizes.count++)
        if (sizes.count == 3 || !parse_count(side, &sizes.values[sizes.count]) || sizes.values[sizes.count] < 1 ||
            __builtin_mul_overflow(items, sizes.values[sizes.count], &items))
            fail("--%s takes up to three sides, as in 256 or 16x8, not \"%s\"", flags[flag].name, values[flag]);
    free(copy);
    return sizes;
}

static index_list local_bytes_of(const char *text)
{
    index_list sizes = {0};
    char *copy = text ? needed(strdup(text)) : NULL;
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        int64_t *bytes = needed(list_append(&sizes));
        if (!parse_size(word, bytes) || *bytes < 1)
            fail("--local-bytes takes sizes such as 1024 or 4KiB,512, not \"%s\"", text);
    }
    free(copy);
    return sizes;
}

/* A name for a file's folder that can stand in a compiler's options. NULL if it has none, as a pipe has not. */
static char *folder_of(const char *path)
{
    char *folder = realpath(path, NULL);
    if (!folder)
        return NULL;
    char *slash = strrchr(folder, '/');
    slash[slash == folder] = '\0';
    if (!strpbrk(folder, " \t\"'\\"))
        return folder;
    /* Drivers disagree on how to quote such characters. */
    char *link = needed(text_format("%s/edit-folder", scratch_folder()));
    if (symlink(folder, link))
        fail("cannot create %s: %s", link, strerror(errno));
    free(folder);
    return link;
}

static struct edit edit_of(const char **values)
{
    struct edit edit = {.source = values[SOURCE] ? read_source_file(values[SOURCE]) : NULL,
                        .kernel_name = values[ENTRY],
                        .build = {values[OPTIONS], values[WITHOUT]},
                        .global = sizes_of(values, GLOBAL),
                        .leaves_local_to_driver = !text_compare(values[LOCAL], "auto"),
                        .local_bytes = local_bytes_of(values[LOCAL_BYTES])};
    if (!edit.leaves_local_to_driver)
        edit.local = sizes_of(values, LOCAL);
    if (edit.source && strstr(edit.source, "include"))
        edit.include_folder = folder_of(values[SOURCE]);
    return edit;
}

/* The name counts too, so that one which is missing or damaged is not taken for a program. */
static bool is_snapshot(const char *path)
{
    return ends_with(path, CLKERNEL_SUFFIX) || clkernel_is_snapshot(path);
}

struct inspect_request parse_inspect_flags(const struct subcommand *command, int argc, char **argv)
{
    const char *values[FLAG_COUNT] = {0};
    int first = parse_flags(command, argc, argv, flags, FLAG_COUNT, values, true);
    bool has_snapshots = first < argc && is_snapshot(argv[first]);
    /* A program's own flags must stay its own, but those after a snapshot are ours. */
    if (has_snapshots)
        first = parse_flags(command, argc, argv, flags, FLAG_COUNT, values, false);
    if (first == argc)
        fail("inspect needs a program or a snapshot, as in \"clprof inspect -- ./app\"");
    struct inspect_request request = {.operands = argv + first,
                                      .has_snapshots = has_snapshots,
                                      .glob = values[KERNEL],
                                      .folder = values[OUTPUT],
                                      .budget_bytes = budget_of(values[BUDGET]),
                                      .format = (enum inspect_format)choose(&flags[FORMAT], values[FORMAT]),
                                      .prints_source = values[PRINT_SOURCE],
                                      .settings = {.device = values[DEVICE],
                                                   .timeout_ns = duration_of(values, TIMEOUT, 60 * SECOND, 1),
                                                   .trial_time_ns = duration_of(values, TRIAL_TIME, 10 * SECOND, 0),
                                                   .tolerance = tolerance_of(values[TOLERANCE]),
                                                   .remeasure = values[REMEASURE]}};
    for (int flag = FIRST_EDIT_FLAG; flag <= PRINT_SOURCE; flag++) {
        if (values[flag] && !(request.has_snapshots && first == argc - 1))
            fail("--%s needs one snapshot, such as DIR/NAME.clkernel, which \"clprof inspect -o DIR -- PROGRAM\" saves",
                 flags[flag].name);
        request.has_edit |= values[flag] && flag <= LAST_EDIT_FLAG;
    }
    if (request.has_snapshots && request.glob)
        fail("--kernel picks among a program's kernels, but a snapshot holds only one");
    request.edit = edit_of(values);
    return request;
}
