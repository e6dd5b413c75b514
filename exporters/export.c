#include "exporters/export.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio_ext.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

const struct exporter exporters[] = {
    {"json", ".json", export_json},         {"text", ".txt", export_text},  {"csv", ".csv", export_csv},
    {"trace", ".trace.json", export_trace}, {"html", ".html", export_html}, {0},
};

const struct exporter *find_exporter(const char *name)
{
    for (const struct exporter *exporter = exporters; exporter->name; exporter++)
        if (!strcasecmp(exporter->name, name))
            return exporter;
    return NULL;
}

void make_parent_folders(const char *path)
{
    char *copy = strdup(path);
    for (char *slash = copy; slash && *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0777);
    }
    free(copy);
}

static const char *write_and_close(const struct exporter *exporter, const struct export_job *job, FILE *out)
{
    char buffer[64 * KIB];
    setvbuf(out, buffer, _IOFBF, sizeof buffer);
    __fsetlocking(out, FSETLOCKING_BYCALLER);
    locale_t before = uselocale(newlocale(LC_ALL_MASK, "C", NULL));
    const char *problem = exporter->write(job, out);
    uselocale(before);
    if (fflush(out) || ferror(out))
        problem = strerrordesc_np(errno ? errno : EIO);
    if (fclose(out) && !problem)
        problem = strerrordesc_np(errno);
    return problem;
}

char *export_partial_path(const char *path)
{
    return text_format("%s.%d.part", path, gettid());
}

const char *export_file(const struct exporter *exporter, const struct export_job *job, const char *path)
{
    /* A device or a pipe is written in place: renaming over it would replace it. */
    struct stat existing;
    bool in_place =
        !stat(path, &existing) && (!S_ISREG(existing.st_mode) || !strncmp(path, "/dev/std", strlen("/dev/std")));
    char *partial = in_place ? NULL : export_partial_path(path);
    make_parent_folders(path);
    FILE *out = in_place ? fopen(path, "we") : partial ? fopen(partial, "we") : NULL;
    const char *problem = out ? write_and_close(exporter, job, out) : strerrordesc_np(errno);
    if (out && partial && !problem && rename(partial, path))
        problem = strerrordesc_np(errno);
    if (out && partial && problem)
        unlink(partial);
    free(partial);
    return problem;
}
