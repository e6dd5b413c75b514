#include "preload/output_names.h"

#include "core/text.h"
#include "exporters/export.h"
#include "exporters/input.h"
#include "preload/notice.h"
#include "preload/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CAPTURE_EXTENSION ".clprof"

enum { MAX_NAME_PART = 96, MAX_ATTEMPTS = 64 };

char *output_resolve(const char *path)
{
    const char *home = getenv("HOME");
    if (home && path[0] == '~' && path[1] == '/')
        return text_format("%s%s", home, path + 1);
    return *path == '/' ? strdup(path) : text_format("%s/%s", process.folder, path);
}

/* A program's name may hold anything, and a file's should be easy to type. */
static void put_name_part(FILE *out, const char *text)
{
    for (int i = 0; text && text[i] && i < MAX_NAME_PART; i++) {
        unsigned char c = (unsigned char)text[i];
        fputc(c <= ' ' || c == 0x7f || strchr("/\\\"'`$<>|;&*?", c) ? '_' : c, out);
    }
}

static char *expand(const char *pattern, const struct process *own)
{
    char *path = NULL;
    size_t size;
    FILE *out = open_memstream(&path, &size);
    for (const char *at = pattern; out && *at; at++) {
        bool placeholder = at[0] == '%' && at[1] && strchr("nphr%", at[1]);
        at += placeholder;
        if (!placeholder || *at == '%')
            fputc(*at, out);
        else if (*at == 'n' || *at == 'h')
            put_name_part(out, *at == 'n' ? program_invocation_short_name : own->host);
        else
            fprintf(out, "%" PRId64, *at == 'p' ? own->pid : max64(own->rank, 0));
    }
    char *resolved = out && !fclose(out) ? output_resolve(path) : NULL;
    free(path);
    return resolved;
}

/* Takes over `stem`. `extension` may point into the old paths. */
static bool set_paths(struct output *output, char *stem, const char *extension)
{
    char *profile = stem ? text_format("%s%s", stem, extension) : NULL;
    output_free(output);
    output->stem = stem;
    output->profile = profile;
    output->capture = stem ? text_format("%s" CAPTURE_EXTENSION, stem) : NULL;
    return output->profile && output->capture;
}

bool output_name(struct output *output, const char *pattern, const struct process *own)
{
    char *path = expand(pattern ? pattern : "", own);
    if (!path)
        return false;
    struct stat existing = {0};
    bool exists = !stat(path, &existing);
    if (pattern && exists && !S_ISREG(existing.st_mode) && !S_ISDIR(existing.st_mode)) {
        notice("ignoring CLPROF_OUTPUT=%s: it takes the path of a plain file or a folder", pattern);
        free(path);
        return output_name(output, NULL, own);
    }
    char *name = strrchr(path, '/') + 1, *extension = strrchr(name, '.');
    bool named;
    if (exists ? S_ISDIR(existing.st_mode) : !extension || extension == name) {
        /* Pids repeat between the hosts of a job, and ranks do not. */
        char *file = expand(own->rank == UNMEASURED ? "/clprof-%n-%p" : "/clprof-%n-rank%r-%p", own);
        named = file && set_paths(output, text_format("%s%s", path, file + !*name), ".json");
        free(file);
    } else {
        extension = extension ? extension : name + strlen(name);
        bool is_ours = !strcmp(extension, CAPTURE_EXTENSION);
        for (const struct exporter *exporter = exporters; exporter->name; exporter++)
            is_ours |= !strcmp(extension, exporter->extension);
        named = set_paths(output, strndup(path, (size_t)(extension - path)), is_ours ? ".json" : extension);
    }
    free(path);
    return named;
}

static const char *profile_extension(const struct output *output)
{
    return output->profile + strlen(output->stem);
}

bool output_add_suffix(struct output *output, const char *suffix)
{
    char *stem = NULL;
    size_t size;
    FILE *out = open_memstream(&stem, &size);
    if (!out)
        return false;
    fprintf(out, "%s.", output->stem);
    put_name_part(out, suffix);
    fclose(out);
    return set_paths(output, stem, profile_extension(output));
}

/* The `index`th extension that a session's files can have, the capture's last. NULL past the end. */
static const char *extension_at(const struct output *output, size_t index)
{
    size_t formats = 0;
    while (exporters[formats].name)
        formats++;
    return !index             ? profile_extension(output)
           : index < formats  ? exporters[index].extension
           : index == formats ? CAPTURE_EXTENSION
                              : NULL;
}

/* An empty capture is the one that we are claiming. */
static bool is_taken(const char *stem, const char *extension, bool even_if_empty)
{
    char path[PATH_MAX];
    struct stat file;
    snprintf(path, sizeof path, "%s%s", stem, extension);
    return !lstat(path, &file) && (even_if_empty || file.st_size || strcmp(extension, CAPTURE_EXTENSION) != 0);
}

static bool any_taken(const struct output *output, const char *stem)
{
    bool taken = false;
    for (size_t i = 0; extension_at(output, i); i++)
        taken |= is_taken(stem, extension_at(output, i), stem != output->stem);
    return taken;
}

bool output_exists(const struct output *output)
{
    return any_taken(output, output->stem);
}

bool output_move_aside(const struct output *output)
{
    int64_t pid = input_pid(output->capture);
    pid = pid == UNMEASURED ? input_pid(output->profile) : pid;
    char stem[PATH_MAX], from[PATH_MAX + 32], to[PATH_MAX + 32];
    int length = pid == UNMEASURED ? snprintf(stem, sizeof stem, "%s.old", output->stem)
                                   : snprintf(stem, sizeof stem, "%s.%" PRId64, output->stem, pid);
    /* In containers every run has the same pid. */
    for (int n = 2; length < PATH_MAX - 16 && any_taken(output, stem); n++)
        sprintf(stem + length, "-%d", n);
    for (size_t i = 0; extension_at(output, i); i++) {
        snprintf(from, sizeof from, "%s%s", output->stem, extension_at(output, i));
        snprintf(to, sizeof to, "%s%s", stem, extension_at(output, i));
        if (is_taken(output->stem, extension_at(output, i), false) && rename(from, to))
            return false;
    }
    return true;
}

enum claim { CLAIMED, HELD, AGAIN };

/* Whoever holds the capture's lock owns the name, and only the owner moves files. */
static enum claim try_claim(const struct output *output, int fd, bool created)
{
    /* Where there are no locks, a capture that exists may be in use. */
    if (flock(fd, LOCK_EX | LOCK_NB) && (errno == EWOULDBLOCK || !created))
        return HELD;
    struct stat opened, named;
    if (fstat(fd, &opened) || stat(output->capture, &named) || opened.st_ino != named.st_ino)
        return AGAIN;
    if (!S_ISREG(opened.st_mode) || (output_exists(output) && !output_move_aside(output)))
        return HELD;
    return opened.st_size ? AGAIN : CLAIMED;
}

int output_claim(struct output *output, const struct profile *intro)
{
    const struct process *own = &intro->processes.items[0];
    const char *pattern = intro->session.options.output;
    char suffix[32];
    if (!output_name(output, pattern, own))
        return -1;
    /* Locks may not reach across the hosts of a job, so ranks never compete for one name. */
    snprintf(suffix, sizeof suffix, "rank%" PRId64, own->rank);
    if (own->rank > 0 && !strstr(basename(output->stem), suffix) && !strstr(pattern, "%r") &&
        !output_add_suffix(output, suffix))
        return -1;
    make_parent_folders(output->capture);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int fd = open(output->capture, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        bool created = fd >= 0;
        if (!created && errno != EEXIST)
            break;
        if (!created)
            fd = open(output->capture, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        enum claim claim = fd >= 0 ? try_claim(output, fd, created) : errno == ENOENT ? AGAIN : HELD;
        if (claim == CLAIMED)
            return fd;
        if (fd >= 0)
            close(fd);
        snprintf(suffix, sizeof suffix, "%" PRId64, own->pid);
        if (claim == HELD && !output_add_suffix(output, suffix))
            break;
    }
    notice("cannot write %s: %s; the profile goes on in memory", output->capture, strerrordesc_np(errno));
    output->complained = true;
    return -1;
}

void output_free(struct output *output)
{
    free(output->stem);
    free(output->profile);
    free(output->capture);
    output->stem = output->profile = output->capture = NULL;
}
