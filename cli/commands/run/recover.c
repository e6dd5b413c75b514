#include "cli/commands/run/recover.h"

#include "cli/common/cli.h"
#include "cli/common/progress.h"
#include "cli/common/symbols.h"
#include "core/base/text.h"
#include "core/diagnosis/diagnosis.h"
#include "core/store/mirror.h"
#include "exporters/input.h"
#include "exporters/outputs.h"
#include "exporters/text/text.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

static bool is_of_session(const char *path, const char *id)
{
    struct profile intro = {0};
    bool same = input_peek_capture(AT_FDCWD, path, &intro) && !text_compare(intro.session.id, id);
    profile_free(&intro);
    return same;
}

static char *stem_of(const char *capture)
{
    return needed(strndup(capture, strlen(capture) - strlen(CAPTURE_EXTENSION)));
}

/* A later process with the same output path has moved it aside, under a name that holds the old one. */
static char *find_capture(const char *logged, const char *id)
{
    if (is_of_session(logged, id))
        return needed(strdup(logged));
    char *stem = stem_of(logged), *pattern = strdup(""), *found = NULL;
    for (const char *at = stem; *at; at++)
        pattern = text_append(pattern, *at == '/' ? "%c" : "\\%c", *at);
    pattern = needed(text_append(pattern, ".*" CAPTURE_EXTENSION));
    glob_t others = {0};
    for (size_t i = 0, count = glob(pattern, 0, NULL, &others) ? 0 : others.gl_pathc; i < count && !found; i++)
        found = is_of_session(others.gl_pathv[i], id) ? needed(strdup(others.gl_pathv[i])) : NULL;
    globfree(&others);
    free(pattern);
    free(stem);
    return found;
}

/* The formats that a process which is gone did not write. A crashed one's capture loses the room that it held ahead. */
static int64_t find_unwritten(const char *path, bool *crashed)
{
    struct capture capture = {.fd = open(path, O_RDONLY | O_CLOEXEC)};
    bool gone = capture.fd >= 0 && capture_read_header(&capture) && !capture_is_running(&capture);
    int64_t formats = gone ? capture.header->live.unwritten_formats : 0;
    *crashed = gone && !capture.finalized;
    if (gone && capture.header->mirrored)
        mirror_restore(path, capture.header);
    else if (*crashed && lseek(capture.fd, 0, SEEK_END) / capture.header->block_bytes > capture.status->blocks)
        (void)!truncate(path, capture.status->blocks * capture.header->block_bytes);
    capture_close(&capture);
    close(capture.fd);
    return formats;
}

struct recovery {
    const char *folder;
    bool quiet;
};

static void report_file(void *context, const struct exporter *exporter, const char *name, const char *problem)
{
    (void)exporter;
    const struct recovery *recovery = context;
    if (problem)
        say("cannot write %s/%s: %s", recovery->folder, name, problem);
    else if (!recovery->quiet)
        say("recovered from the capture: %s/%s", recovery->folder, name);
}

static void write_outputs(char *capture, char *profile_extension, int64_t formats, bool with_summary)
{
    struct profile profile = {0};
    char *problem = input_read(capture, WHOLE_SESSION, &profile, &(struct input_file){{show_progress, 0, 1}});
    char *folder = stem_of(capture);
    char *stem = strrchr(folder, '/') + 1;
    stem[-1] = '\0';
    struct output_files files = {open(*folder ? folder : "/", O_PATH | O_CLOEXEC), stem, profile_extension};
    struct recovery recovery = {folder, profile.session.options.quiet};
    if (problem) {
        say("%s %s", capture, problem);
    } else {
        symbolize(&profile);
        diagnose(&profile);
        hide_progress();
        struct screen screen = screen_of(stderr);
        if (with_summary && !recovery.quiet)
            text_report(&screen, &profile, &(struct text_view){.brief = true});
        show_progress(0);
        outputs_write(&files, formats,
                      &(struct export_job){&profile, {&capture, 1, 1}, .notice = say, .progress = show_progress},
                      &(struct output_listener){&recovery, .finished = report_file});
        hide_progress();
    }
    close(files.folder);
    profile_free(&profile);
    free(problem);
    free(folder);
}

int recover_sessions(const char *log_path)
{
    enum { ID, CAPTURE, PROFILE, PARTS };
    FILE *log = fopen(log_path, "re");
    char *parts[PARTS] = {0};
    size_t sizes[PARTS] = {0};
    int read = 0;
    for (; log && getdelim(&parts[read % PARTS], &sizes[read % PARTS], '\0', log) > 0; read++) {
        size_t stem_length = read % PARTS == PROFILE ? strlen(parts[CAPTURE]) - strlen(CAPTURE_EXTENSION) : SIZE_MAX;
        char *capture = stem_length < SIZE_MAX / 2 && stem_length <= strlen(parts[PROFILE])
                            ? find_capture(parts[CAPTURE], parts[ID])
                            : NULL;
        bool crashed;
        int64_t formats = capture && *capture == '/' ? find_unwritten(capture, &crashed) : 0;
        if (formats)
            write_outputs(capture, parts[PROFILE] + stem_length, formats, crashed);
        free(capture);
    }
    for (int i = 0; i < PARTS; i++)
        free(parts[i]);
    if (log)
        fclose(log);
    return read / PARTS;
}
