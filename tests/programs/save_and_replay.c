/*
 * The first steps of "clprof inspect", without its measurements: save_and_replay GLOB PROGRAM [ARG...]
 *
 * It saves snapshots in the current folder, replays each once, and prints a JSON array that describes them. An empty
 * GLOB means the top kernels. With "-" in place of GLOB, the arguments are snapshots to replay. The program's output
 * goes to stderr.
 */
#include "cli/commands/inspect/replay/child.h"
#include "cli/commands/inspect/replay/replay.h"
#include "cli/commands/inspect/snapshot/take.h"
#include "cli/common/cli.h"

#include <jansson.h>
#include <unistd.h>

struct comparison {
    int64_t different_bytes;
};

#define T struct comparison
LAYOUT(comparison_layout, INT(different_bytes));
#undef T

static void replay_once(const void *snapshot, void *result)
{
    const struct clkernel *saved = snapshot;
    struct open_device device = device_open(&saved->device, saved->device.platform, saved->device.name);
    struct replay *replay = replay_open(&device, saved);
    struct built_kernel built = replay_build(replay, &(struct build_changes){0});
    if (!built.kernel || built.used_binary)
        child_fail("%s", built.kernel ? "the saved source does not build" : built.problem);
    replay_restore(replay);
    struct range range = saved_range(saved);
    require(replay_launch(replay, built.kernel, &range, &(int64_t){0}), "the launch");
    list_each(memory, &saved->memory) {
        char *contents = needed(malloc((size_t)memory->size_bytes));
        if (memory->parent < 0)
            memory_read(&replay->memory, (size_t)(memory - saved->memory.items), contents);
        for (int64_t i = 0; i < memory->after.size; i++)
            ((struct comparison *)result)->different_bytes += contents[i] != ((const char *)memory->after.data)[i];
        free(contents);
    }
}

static json_t *describe(const char *path)
{
    static const char *const codes[] = {"source", "il", "binary"};
    static const char *const memories[] = {"buffer", "sub-buffer", "image", "svm", "host", "device", "shared"};
    static const char *const arguments[] = {"bytes", "local", "memory", "pointer", "sampler", "null"};
    struct clkernel saved;
    const char *problem = clkernel_read(path, &saved);
    if (problem)
        fail("%s: %s", path, problem);
    json_t *units = json_array(), *headers = json_array(), *memory = json_array(), *kinds = json_array();
    list_each(unit, &saved.program.units) {
        json_array_append_new(units, json_string(codes[unit->kind]));
        list_each(header, &unit->headers)
            json_array_append_new(headers, json_string(basename(header->name)));
    }
    list_each(entry, &saved.memory)
        json_array_append_new(memory, json_pack("{ss sI sb}", "kind", memories[entry->kind], "bytes",
                                                (json_int_t)entry->size_bytes, "changed", clkernel_changed(entry)));
    list_each(argument, &saved.arguments)
        json_array_append_new(kinds, json_string(arguments[argument->kind]));
    struct comparison comparison = {0};
    char *failure = child_run(&(struct child_task){replay_once, &saved, &comparison_layout, 600 * SECOND}, &comparison);
    json_t *description = json_pack("{ss ss sI sI sI sI so so so so ss? sI}", "path", path, "name", saved.name, "width",
                                    (json_int_t)saved.global_size[0], "number", (json_int_t)saved.launch_number,
                                    "launches", (json_int_t)saved.launches, "total_ns", (json_int_t)saved.total_ns,
                                    "units", units, "headers", headers, "memory", memory, "arguments", kinds, "failure",
                                    failure, "different_bytes", (json_int_t)comparison.different_bytes);
    free(failure);
    clkernel_free(&saved);
    return description;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        fail("usage: save_and_replay GLOB PROGRAM [ARG...]");
    path_list paths = {argv + 2, (size_t)argc - 2};
    int status = 0;
    if (strcmp(argv[1], "-") != 0) {
        paths = (path_list){0};
        status = take_snapshots(argv + 2, *argv[1] ? argv[1] : NULL, 8 * GIB, ".", STDERR_FILENO, &paths);
    }
    json_t *all = json_array();
    list_each(path, &paths)
        json_array_append_new(all, describe(*path));
    return json_dumpf(all, stdout, 0) ? EXIT_ERROR : status;
}
