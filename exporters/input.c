#include "exporters/input.h"

#include "core/base/text.h"
#include "core/store/mirror.h"
#include "exporters/json/json.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* The last records of a process that died may still be in the stand-in for a capture on a network. */
static void restore_if_mirrored(const char *path, int fd)
{
    struct capture capture = {.fd = fd};
    if (capture_read_header(&capture) && capture.header->mirrored && !capture_is_running(&capture))
        mirror_restore(path, capture.header);
    capture_close(&capture);
}

static char *read_capture(const char *path, int fd, struct window window, struct profile *profile,
                          struct input_file *file)
{
    if (lseek(fd, 0, SEEK_CUR) < 0)
        return strdup("is a capture, which must be read from a file and not from a pipe");
    restore_if_mirrored(path, fd);
    struct capture capture;
    if (capture_open(&capture, fd)) {
        capture.meter = file->meter;
        profile_from_capture(&capture, window, profile);
    }
    bool lacks_window =
        !text_compare(capture.problem, WINDOW_PAST_END) || !text_compare(capture.problem, WINDOW_IN_GAP);
    *file = (struct input_file){file->meter, file->may_skip_events, INPUT_CAPTURE,
                                capture.cut, lacks_window,          capture.unknown};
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
    struct json_input input = {file->meter, file->may_skip_events};
    char *problem = json_read_profile(in, profile, &input);
    file->kind = input.is_foreign ? INPUT_FOREIGN : INPUT_PROFILE;
    if (!problem &&
        (!profile->processes.count || profile->session.start_time == UNMEASURED || profile->session.elapsed_ns < 0))
        problem = strdup("is a damaged profile: it lacks its processes, its start or its length");
    return problem;
}

char *input_read(const char *path, struct window window, struct profile *profile, struct input_file *file)
{
    *file = (struct input_file){file->meter, file->may_skip_events};
    FILE *in = fopen(path, "re");
    int first = in ? fgetc(in) : EOF;
    char *problem;
    if (!in || ferror(in))
        problem = text_format("cannot be read: %s", text_of_error(errno));
    else if (first == (uint8_t)CAPTURE_MAGIC[0])
        problem = read_capture(path, fileno(in), window, profile, file);
    else
        problem = read_json(in, first, profile, file);
    if (in)
        fclose(in);
    return problem;
}

bool input_peek_capture(int folder, const char *path, struct profile *intro)
{
    struct capture capture = {.fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    bool read = capture.fd >= 0 && capture_read_header(&capture) && intro_from_capture(&capture, intro);
    if (read)
        intro->session.elapsed_ns = clamp64(capture.status->alive_ns, 0, TIME_LIMIT_NS);
    capture_close(&capture);
    if (capture.fd >= 0)
        close(capture.fd);
    return read;
}
