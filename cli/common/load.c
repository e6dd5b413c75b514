#include "cli/common/load.h"

#include "cli/common/cli.h"
#include "cli/common/progress.h"
#include "cli/common/symbols.h"
#include "core/base/hash_map.h"
#include "core/base/procfs.h"
#include "core/base/text.h"
#include "core/diagnosis/diagnosis.h"
#include "core/profile/merge.h"
#include "exporters/input.h"
#include "exporters/outputs.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

struct candidate {
    char *path;
    bool named; /* by the user, so it must be ours; a folder may hold anything */
    bool is_plain_file, is_capture;
    int64_t start_time, end_time; /* of a capture, whose process may have run a little longer than that says */
};

enum { READ = 1 };

struct loading {
    LIST(struct candidate) candidates;
    struct hash_map processes, sessions; /* those that were read map to READ */
    int64_t earliest_time, latest_time;
    size_t captures, done;
};

static int may_be_ours(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return *name != '.' && (ends_with(name, CAPTURE_EXTENSION) || exporter_for_path(name) == exporters);
}

static void add_candidate(struct loading *loading, char *path, bool named)
{
    struct profile intro = {0};
    struct stat file;
    bool is_plain_file = !stat(needed(path), &file) && S_ISREG(file.st_mode);
    bool is_capture = is_plain_file && input_peek_capture(AT_FDCWD, path, &intro);
    int64_t start_time = intro.session.start_time, end_time = start_time + intro.session.elapsed_ns;
    needed(list_add(&loading->candidates, {path, named, is_plain_file, is_capture, start_time, end_time}));
    if (is_capture) {
        loading->captures++;
        loading->earliest_time = min64(loading->earliest_time, start_time);
        loading->latest_time = max64(loading->latest_time, end_time);
    }
    profile_free(&intro);
}

static void add_path(struct loading *loading, const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, may_be_ours, versionsort);
    if (count < 0 && errno != ENOTDIR)
        fail("%s cannot be read: %s", path, strerror(errno));
    if (count < 0) {
        add_candidate(loading, strdup(path), true);
        return;
    }
    if (!count)
        fail("%s is a folder with no profile or capture in it", path);
    for (int i = 0; i < count; i++) {
        add_candidate(loading, text_format("%s%s%s", path, ends_with(path, "/") ? "" : "/", entries[i]->d_name), false);
        free(entries[i]);
    }
    free(entries);
}

/* A named session, or a part of a run, has the process's id but not its start. */
static int64_t *state_of_process(struct loading *loading, const struct process *process)
{
    return needed(
        hash_map_at(&loading->processes, hash_word(hash_text(0, process->session_id), (uint64_t)process->start_time)));
}

static int64_t *state_of_session(struct loading *loading, const char *id)
{
    return needed(hash_map_at(&loading->sessions, hash_text(0, id)));
}

/* Whether the profile has no process that was read before. Remembers its processes. */
static bool is_new(struct loading *loading, const struct profile *profile, const char *path)
{
    size_t known = 0;
    list_each(process, &profile->processes)
        known += *state_of_process(loading, process) == READ;
    if (known && known < profile->processes.count)
        fail("%s is a merged profile that overlaps the other files; give either it or its parts", path);
    list_each(process, &profile->processes)
        *state_of_process(loading, process) = READ;
    return !known;
}

static struct window window_within(const struct loading *loading, const struct candidate *candidate,
                                   struct window window)
{
    if (!candidate->is_capture)
        return window;
    /* A process that ended before the window began gets an empty one. */
    int64_t last_ns = window.last_ns - (loading->latest_time - candidate->end_time);
    if (window.last_ns)
        return last_ns > 0 ? (struct window){0, INT64_MAX, last_ns} : (struct window){0};
    int64_t late_ns = candidate->start_time - loading->earliest_time;
    return (struct window){max64(window.from_ns - late_ns, 0),
                           window.to_ns == INT64_MAX ? INT64_MAX : window.to_ns - late_ns};
}

/*
 * A profile that is plainly of a session that was read is passed over. Parsing it would multiply the instructions that
 * a folder with one run of 10,000 launches takes by 15.
 */
static bool is_known_session(struct loading *loading, const struct candidate *candidate)
{
    static const char before_id[] = "\"session\": {\"id\":\"";
    char head[256];
    char *id = candidate->is_plain_file && read_small_file(candidate->path, head, sizeof head) ? strstr(head, before_id)
                                                                                               : NULL;
    if (!id)
        return false;
    id += strlen(before_id);
    *strchrnul(id, '"') = '\0';
    return *state_of_session(loading, id) == READ;
}

/* False if the file has nothing to add. */
static bool load_one(struct loading *loading, const struct candidate *candidate, struct window window,
                     struct sources *sources, struct profile *profile)
{
    bool windowed = window_is_partial(window);
    struct window own = window_within(loading, candidate, window);
    if (own.to_ns <= 0 || (!candidate->is_capture && is_known_session(loading, candidate)))
        return false;
    /* Where there are captures, most profiles are theirs, and are passed over. */
    double share = 1 / (double)(loading->captures ? loading->captures : loading->candidates.count);
    struct input_file file = {{show_progress, share * (double)loading->done++, share}, sources->may_skip_events};
    meter_show(file.meter, 0, 1);
    char *problem = input_read(candidate->path, own, profile, &file);
    bool is_foreign = !candidate->named && file.kind == INPUT_FOREIGN && !ends_with(candidate->path, CAPTURE_EXTENSION);
    bool passed_over = problem && (is_foreign || (file.lacks_window && loading->candidates.count > 1));
    if (problem && !passed_over)
        fail("%s %s", candidate->path, problem);
    free(problem);
    if (passed_over || !is_new(loading, profile, candidate->path))
        return false;
    if (windowed && file.kind != INPUT_CAPTURE && !candidate->named)
        return false;
    if (windowed && file.kind != INPUT_CAPTURE)
        fail("%s is a profile, whose statistics cover the whole run; --from, --to and --last need its .clprof capture",
             candidate->path);
    if (file.cut && !sources->quiet)
        say("%s is cut short; %s", candidate->path,
            profile->capture.incomplete ? "this is the part that is whole" : "nothing was lost");
    if (file.unknown && !sources->quiet)
        say("%s is from a newer version of clprof; %s of its records or chunks %s passed over", candidate->path,
            label_count(file.unknown).text, file.unknown == 1 ? "was" : "were");
    if (file.kind == INPUT_CAPTURE)
        needed(list_add(&sources->captures, needed(strdup(candidate->path))));
    return true;
}

void load_each(char *const *paths, int count, struct window window, struct sources *sources, profile_fn *take,
               void *context)
{
    struct loading loading = {.earliest_time = INT64_MAX};
    show_progress(0);
    for (int i = 0; i < count; i++)
        add_path(&loading, paths[i]);
    size_t taken = 0;
    /* Captures come first, since they hold all that a profile does, and more. */
    for (int captures = 1; captures >= 0; captures--)
        list_each(candidate, &loading.candidates) {
            if (candidate->is_capture != captures)
                continue;
            struct profile profile = {0};
            needed(list_add(&sources->files, needed(strdup(candidate->path))));
            if (load_one(&loading, candidate, window, sources, &profile)) {
                if (candidate->is_capture && profile.session.id && !profile.capture.incomplete)
                    *state_of_session(&loading, profile.session.id) = READ;
                take(context, &profile);
                taken++;
            }
            profile_free(&profile);
        }
    list_each(candidate, &loading.candidates)
        free(candidate->path);
    list_free(&loading.candidates);
    hash_map_free(&loading.processes);
    hash_map_free(&loading.sessions);
    if (!taken)
        fail("%s has %s", paths[0],
             window_is_partial(window) ? "no capture that reaches that window" : "no clprof profile or capture in it");
}

struct merging {
    struct merger merger;
    bool unrelated;
};

static void merge_in(void *context, struct profile *profile)
{
    struct merging *merging = context;
    const struct profile *first = merging->merger.parts;
    merging->unrelated |=
        merging->merger.added && text_compare(first->session.correlation_id, profile->session.correlation_id);
    if (!merger_add(&merging->merger, profile))
        fail("out of memory");
}

void load_merged(char *const *paths, int count, struct window window, struct sources *sources, struct profile *profile)
{
    struct merging merging = {0};
    load_each(paths, count, window, sources, merge_in, &merging);
    if (!merger_take(&merging.merger, profile))
        fail("out of memory");
    if (merging.unrelated && !sources->quiet)
        say("these files have different correlation ids, so they may be of different runs; they are merged all the "
            "same");
    symbolize(profile);
    profile_merge_finish(profile);
    diagnose(profile);
}

static int64_t parse_instant(const char *flag, const char *value, int64_t fallback)
{
    if (value && !parse_duration(value + strspn(value, " "), &fallback))
        fail("--%s takes a time with its unit, such as 250ms or 1.5s, not \"%s\"", flag, value);
    return fallback;
}

struct window parse_window(const char *from, const char *to, const char *last)
{
    struct window window = {parse_instant("from", from, 0), parse_instant("to", to, INT64_MAX),
                            parse_instant("last", last, 0)};
    if (last && (from || to))
        fail("--last cannot go with --from or --to");
    if (last && !window.last_ns)
        fail("--last must be longer than 0");
    if (window.to_ns <= window.from_ns)
        fail("--to must be later than --from");
    return window;
}

void sources_free(struct sources *sources)
{
    text_list_free(&sources->files);
    text_list_free(&sources->captures);
}
