#include "exporters/input.h"

#include "core/text.h"
#include "exporters/json.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static char *read_capture(int fd, struct window window, struct profile *profile, struct input_file *file)
{
    if (lseek(fd, 0, SEEK_CUR) < 0)
        return strdup("is a capture, which must be read from a file and not from a pipe");
    struct capture capture;
    if (capture_open(&capture, fd))
        replay_profile(&capture, window, profile);
    *file = (struct input_file){INPUT_CAPTURE, capture.cut};
    char *problem = capture.problem ? strdup(capture.problem) : NULL;
    capture_close(&capture);
    return problem;
}

/* Editors on Windows add a byte order mark, and PowerShell's redirection writes UTF-16. */
static char *read_json(FILE *in, int first, struct profile *profile, struct input_file *file)
{
    if (first == 0xff || first == 0xfe)
        return strdup("is UTF-16 text; save it as UTF-8");
    if (first == 0xef && fgetc(in) == 0xbb && fgetc(in) == 0xbf)
        first = fgetc(in);
    while (first == ' ' || first == '\t' || first == '\r')
        first = fgetc(in);
    if (first == 0x1f)
        return strdup("is compressed; unpack it first");
    if (first != '{' && first != '\n')
        return strdup(first == EOF ? "is empty" : "is neither a clprof profile nor a capture");
    ungetc(first, in);
    char *problem = json_read_profile(in, profile);
    file->kind = !problem || profile->session.id || !strstr(problem, "not a clprof") ? INPUT_PROFILE : INPUT_FOREIGN;
    if (!problem &&
        (!profile->processes.count || profile->session.start_time == UNMEASURED || profile->session.elapsed_ns < 0))
        problem = strdup("is a damaged profile: it lacks its processes, its start or its length");
    return problem;
}

char *input_read(const char *path, struct window window, struct profile *profile, struct input_file *file)
{
    *file = (struct input_file){0};
    FILE *in = fopen(path, "re");
    int first = in ? fgetc(in) : EOF;
    char *problem;
    if (!in || ferror(in))
        problem = text_format("cannot be read: %s", strerrordesc_np(errno));
    else if (first == (uint8_t)CAPTURE_MAGIC[0])
        problem = read_capture(fileno(in), window, profile, file);
    else
        problem = read_json(in, first, profile, file);
    if (in)
        fclose(in);
    return problem;
}

bool input_peek_capture(const char *path, struct profile *intro)
{
    struct capture capture = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    bool read = capture.fd >= 0 && capture_read_header(&capture) && replay_intro(&capture, intro);
    capture_close(&capture);
    if (capture.fd >= 0)
        close(capture.fd);
    return read;
}

int64_t input_pid(const char *path)
{
    struct profile profile = {0};
    struct stat file;
    if (!stat(path, &file) && S_ISREG(file.st_mode) && !input_peek_capture(path, &profile)) {
        profile_free(&profile);
        free(input_read(path, WHOLE_SESSION, &profile, &(struct input_file){0}));
    }
    int64_t pid = profile.processes.count ? profile.processes.items[0].pid : UNMEASURED;
    profile_free(&profile);
    return pid;
}
