#include "cli/recover.h"

#include "cli/cli.h"
#include "cli/symbols.h"
#include "core/diagnosis.h"
#include "core/text.h"
#include "exporters/export.h"
#include "exporters/input.h"
#include "exporters/text.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <unistd.h>

static bool is_of_session(const char *path, const char *id)
{
    struct profile intro = {0};
    bool same = input_peek_capture(path, &intro) && !text_compare(intro.session.id, id);
    profile_free(&intro);
    return same;
}

static char *stem_of(const char *capture)
{
    return needed(strndup(capture, strlen(capture) - strlen(".clprof")));
}

/* A later process with the same output path has moved it aside, under a name that holds the old one. */
static char *find_capture(const char *logged, const char *id)
{
    if (is_of_session(logged, id))
        return needed(strdup(logged));
    char *stem = stem_of(logged), *pattern = needed(malloc(2 * strlen(stem) + sizeof ".*.clprof")), *out = pattern,
         *found = NULL;
    for (const char *at = stem; *at; at++)
        out = stpcpy(out, (char[]){'\\', *at, '\0'} + (*at == '/'));
    memcpy(out, ".*.clprof", sizeof ".*.clprof");
    glob_t others = {0};
    for (size_t i = 0, count = glob(pattern, 0, NULL, &others) ? 0 : others.gl_pathc; i < count && !found; i++)
        found = is_of_session(others.gl_pathv[i], id) ? needed(strdup(others.gl_pathv[i])) : NULL;
    globfree(&others);
    free(pattern);
    free(stem);
    return found;
}

static bool was_abandoned(const char *path)
{
    struct capture capture = {.fd = open(path, O_RDONLY | O_CLOEXEC)};
    bool abandoned =
        capture.fd >= 0 && capture_read_header(&capture) && !capture.finalized && !flock(capture.fd, LOCK_SH | LOCK_NB);
    capture_close(&capture);
    close(capture.fd);
    return abandoned;
}

static void write_outputs(char *capture, const char *profile_extension)
{
    struct profile profile = {0};
    char *problem = input_read(capture, WHOLE_SESSION, &profile, &(struct input_file){0}), *stem = stem_of(capture);
    if (problem)
        say("%s %s", capture, problem);
    symbolize(&profile);
    diagnose(&profile);
    bool quiet = profile.session.options.quiet;
    struct screen screen = screen_of(stderr);
    if (!problem && !quiet)
        text_report(&screen, &profile, &(struct text_view){.brief = true});
    for (const struct exporter *exporter = exporters; !problem && exporter->name; exporter++) {
        if (!options_has_format(&profile.session.options, exporter->name))
            continue;
        char *path = needed(text_format("%s%s", stem, exporter == exporters ? profile_extension : exporter->extension));
        const char *failure =
            export_file(exporter, &(struct export_job){&profile, {&capture, 1, 1}, .notice = say}, path);
        if (failure)
            say("cannot write %s: %s", path, failure);
        else if (!quiet)
            say("recovered from the capture: %s", path);
        free(path);
    }
    profile_free(&profile);
    free(problem);
    free(stem);
}

int recover_sessions(const char *log_path)
{
    enum { ID, CAPTURE, PROFILE, PARTS };
    FILE *log = fopen(log_path, "re");
    char *parts[PARTS] = {0};
    size_t sizes[PARTS] = {0};
    int read = 0;
    for (; log && getdelim(&parts[read % PARTS], &sizes[read % PARTS], '\0', log) > 0; read++) {
        size_t stem_length = read % PARTS == PROFILE ? strlen(parts[CAPTURE]) - strlen(".clprof") : SIZE_MAX;
        char *capture = stem_length < SIZE_MAX / 2 && stem_length <= strlen(parts[PROFILE])
                            ? find_capture(parts[CAPTURE], parts[ID])
                            : NULL;
        if (capture && was_abandoned(capture))
            write_outputs(capture, parts[PROFILE] + stem_length);
        free(capture);
    }
    for (int i = 0; i < PARTS; i++)
        free(parts[i]);
    if (log)
        fclose(log);
    return read / PARTS;
}
