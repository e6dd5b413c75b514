#include "core/base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The length of the UTF-8 character at `text`, or 0 if there is none. libc's decoder depends on the locale. */
ALWAYS_INLINE int decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    *character = value;
    return value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff) ? 0 : length;
}

char *text_copy(const char *text)
{
    static const char replacement[] = "\uFFFD";
    if (!text)
        return NULL;
    uint32_t character;
    const char *at = text;
    for (int length; *at && (length = decode(at, &character));)
        at += length;
    if (!*at)
        return strdup(text);
    char *copy = malloc(strlen(text) * strlen(replacement) + 1), *out = copy;
    if (!copy)
        return NULL;
    while (*text) {
        int length = decode(text, &character);
        out = length ? mempcpy(out, text, (size_t)length) : stpcpy(out, replacement);
        text += length ? length : 1;
    }
    *out = '\0';
    return copy;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

char *text_append(char *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *added = NULL,
         *longer = text && vasprintf(&added, format, arguments) >= 0 ? text_format("%s%s", text, added) : NULL;
    va_end(arguments);
    free(added);
    free(text);
    return longer;
}

/* The command links the C++ library, and so do most programs with such kernels. */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status) // NOLINT(bugprone-reserved-identifier)
    __attribute__((weak, visibility("default")));

typedef char *demangler_fn(const char *name, char *buffer, size_t *size, int *status);
static demangler_fn *_Atomic demangler = __cxa_demangle;

static bool is_mangled(const char *name)
{
    return name && !strncmp(name, "_Z", 2);
}

void text_set_demangler(void *function)
{
    demangler = (demangler_fn *)function;
}

bool text_lacks_demangler(const char *name)
{
    return is_mangled(name) && !demangler;
}

char *text_demangle(const char *name)
{
    demangler_fn *demangle = demangler;
    if (!demangle || !is_mangled(name))
        return NULL;
    /* SYCL names a kernel by the typeinfo name of its class, which is _ZTS and then a mangled type. */
    char *plain = demangle(strncmp(name, "_ZTS", 4) ? name : name + 4, NULL, NULL, NULL);
    char *valid = text_copy(plain);
    free(plain);
    return valid;
}

const char *text_of_error(int number)
{
    return strerror_l(number, c_locale());
}

/* glibc returns a static object for "C". */
locale_t c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", NULL);
}

int text_compare(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

/* C0 and C1 controls, and the characters that break a line or reorder it. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static bool is_wide(uint32_t c)
{
    return (c >= 0x1100 && c < 0x1160) || (c >= 0x2e80 && c < 0xd7a4) || (c >= 0xf900 && c < 0xfb00) ||
           (c > 0xff00 && c <= 0xff60) || c >= 0x1f300;
}

int text_for_terminal(char *out, size_t size, const char *text, int columns)
{
    static const char ellipsis[] = "...";
    size_t used = 0, used_at_cut = 0;
    int width = 0, width_at_cut = 0;
    for (const char *at = text ? text : ""; *at;) {
        uint32_t character;
        int length = decode(at, &character);
        char piece[12] = "";
        int piece_width = 1 + is_wide(character);
        if (!length || character < 0x20 || character == 0x7f)
            piece_width = snprintf(piece, sizeof piece, "\\x%02x", (uint8_t)*at);
        else if (is_control(character))
            piece_width = snprintf(piece, sizeof piece, "\\u%04x", character);
        else
            memcpy(piece, at, (size_t)length);
        if (width + piece_width > columns || used + strlen(piece) + sizeof ellipsis > size) {
            memcpy(out + used_at_cut, ellipsis, sizeof ellipsis);
            return width_at_cut + (int)strlen(ellipsis);
        }
        used = (size_t)(stpcpy(out + used, piece) - out);
        width += piece_width;
        if (width + (int)strlen(ellipsis) <= columns) {
            used_at_cut = used;
            width_at_cut = width;
        }
        at += length ? length : 1;
    }
    out[used] = '\0';
    return width;
}

char *text_escape(const char *text)
{
    /* No byte grows beyond an escape of four. */
    size_t size = 4 * strlen(text ? text : "") + sizeof "...";
    char *safe = malloc(size);
    if (safe)
        text_for_terminal(safe, size, text, INT_MAX - 8);
    return safe;
}

int text_columns(const char *text)
{
    int columns = 0;
    for (uint32_t character; *text; columns += 1 + is_wide(character))
        text += max64(decode(text, &character), 1);
    return columns;
}

char *text_quote_for_shell(const char *word)
{
    if (*word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./")])
        return strdup(word);
    char *quoted = strdup("'");
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
        quoted = text_append(quoted, "%.*s'\\''", (int)(quote - word), word);
    return text_append(quoted, "%s'", word);
}

bool text_has_part(const char *text, const char *const *parts)
{
    while (text && *parts && !strstr(text, *parts))
        parts++;
    return text && *parts;
}
