#include "preload/output.h"

#include "core/diagnosis.h"
#include "core/text.h"
#include "exporters/export.h"
#include "exporters/text.h"
#include "preload/notice.h"
#include "preload/output_names.h"
#include "preload/process.h"
#include "preload/run.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

/* As the user would type it, from where they started the program. */
static const char *shown(const char *path)
{
    size_t length = strlen(process.folder);
    return !strncmp(path, process.folder, length) && path[length] == '/' ? path + length + 1 : path;
}

static void list_file(FILE *summary, const char *label, const char *path)
{
    char text[PATH_MAX];
    text_for_terminal(text, sizeof text, shown(path), PATH_MAX);
    fprintf(summary, "%s: %s\n", label, text);
}

static bool write_formats(struct output *output, const struct export_job *job, FILE *summary)
{
    bool written = true;
    for (const struct exporter *exporter = exporters; exporter->name; exporter++) {
        if (!options_has_format(&job->profile->session.options, exporter->name))
            continue;
        char *path =
            exporter == exporters ? text_copy(output->profile) : text_format("%s%s", output->stem, exporter->extension);
        const char *problem = path && output->stem
                                  ? export_file(exporter, job, exporter == exporters ? output->profile : path)
                                  : "out of memory";
        if (!problem && summary)
            list_file(summary, exporter == exporters ? "Profile" : "Export", path);
        if (problem && !output->complained)
            notice("cannot write %s: %s", path ? path : "the profile", problem);
        output->complained |= problem != NULL;
        written &= !problem;
        free(path);
    }
    return written;
}

static bool write_all(struct output *output, struct profile *profile, bool is_main)
{
    diagnose(profile);
    bool has_capture = run.output.capture && run.store->file.header->live.blocks > 1;
    struct export_job job = {profile, {&run.output.capture, has_capture, 1}, .notice = notice};
    /* One rank speaks for a job. */
    int64_t rank = profile->processes.count ? profile->processes.items[0].rank : UNMEASURED;
    char *text = NULL;
    size_t size;
    FILE *summary = is_main && !profile->session.options.quiet && rank <= 0 ? open_memstream(&text, &size) : NULL;
    if (summary)
        text_report(&(struct screen){summary}, profile, &(struct text_view){.brief = true});
    bool written = write_formats(output, &job, summary);
    if (!summary)
        return written;
    if (has_capture)
        list_file(summary, "Capture", run.output.capture);
    if (rank == 0)
        fputs("This is rank 0. Other ranks print nothing; \"clprof report FOLDER\" merges them all.\n", summary);
    if (!fclose(summary))
        notice_post(text);
    free(text);
    return written;
}

void output_announce(const struct output *output, const char *session_id)
{
    const char *path = getenv(SESSION_LOG_VARIABLE), *profile = output->profile ? output->profile : "";
    const char *capture = output->capture ? output->capture : "";
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    struct iovec entry[] = {{(void *)session_id, strlen(session_id) + 1},
                            {(void *)capture, strlen(capture) + 1},
                            {(void *)profile, strlen(profile) + 1}};
    /* Under a file size limit the write could raise a signal. */
    struct rlimit limit;
    if (fd >= 0 && !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur > (rlim_t)lseek(fd, 0, SEEK_END) + 3 * PATH_MAX)
        (void)!writev(fd, entry, LENGTH(entry));
    if (fd >= 0)
        close(fd);
}

bool output_write_main(struct output *output, struct profile *profile)
{
    return write_all(output, profile, true);
}

bool output_write_named(struct session *session)
{
    static _Atomic int written_before;
    struct profile *profile = &session->profile;
    const char *pattern = profile->session.options.output;
    struct output output = {0};
    char number[16];
    snprintf(number, sizeof number, "%d", ++written_before);
    bool named = pattern && profile->processes.count
                     ? output_name(&output, pattern, &profile->processes.items[0])
                     : run.output.profile && output_name(&output, run.output.profile, &(struct process){0});
    /* Only a file that the program named itself goes without the session's name and number. */
    if (named && (!pattern || !strncmp(basename(output.stem), "clprof-", strlen("clprof-"))))
        named = output_add_suffix(&output, profile->session.name) && output_add_suffix(&output, number);
    if (named && output_exists(&output) && !output_move_aside(&output))
        named = output_add_suffix(&output, profile->session.id);
    bool written = named && write_all(&output, profile, false);
    output_free(&output);
    return written;
}
