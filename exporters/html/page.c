#include "exporters/html/page.h"

#include "core/base/units.h"

#include <stdlib.h>

EMBED(page_shell, "shell.html");
EMBED(page_base_css, "base.css");
EMBED(page_base_js, "format.js, elements.js, theme.js, tooltip.js, table.js");

/* Prints the shell up to its next {{marker}}, and returns what follows that. */
static const char *print_until_marker(const char *at, FILE *out)
{
    const char *marker = strstr(at, "{{");
    fwrite(at, 1, (size_t)(marker - at), out);
    return strstr(marker, "}}") + 2;
}

void page_begin(FILE *out, const char *title, const char *style)
{
    const char *at = print_until_marker(page_shell, out);
    fputs(title, out);
    at = print_until_marker(at, out);
    fprintf(out, "%s%s", page_base_css, style);
    at = print_until_marker(at, out);
    fputs(title, out);
    print_until_marker(at, out);
}

void page_begin_json(FILE *out, const char *id)
{
    fprintf(out, "<script type=\"application/json\" id=\"%s\">", id);
}

void page_end_json(FILE *out)
{
    fputs("</script>\n", out);
}

void page_end(FILE *out, const char *script)
{
    const char *rest = print_until_marker(strstr(page_shell, "{{data}}") + strlen("{{data}}"), out);
    fprintf(out, "%s%s%s", page_base_js, script, rest);
}

void page_data_start(struct page_data *data, FILE *out)
{
    line_start(&data->line, out);
    data->follows_value = false;
}

const char *page_data_finish(struct page_data *data)
{
    line_flush(&data->line);
    return data->line.short_of_memory ? "out of memory" : NULL;
}

static void begin_value(struct page_data *data, const char *key)
{
    line_add(&data->line, data->follows_value ? "," : "");
    if (key) {
        line_add_json_text(&data->line, key);
        line_add(&data->line, ":");
    }
    data->follows_value = true;
}

void page_open(struct page_data *data, const char *key, const char *bracket)
{
    begin_value(data, key);
    line_add(&data->line, bracket);
    data->follows_value = false;
}

void page_close(struct page_data *data, const char *bracket)
{
    line_add(&data->line, bracket);
    data->follows_value = true;
}

void page_add_number(struct page_data *data, const char *key, int64_t number)
{
    begin_value(data, key);
    line_add_number(&data->line, number, "null");
}

void page_add_text(struct page_data *data, const char *key, const char *text)
{
    begin_value(data, key);
    line_add_json_text(&data->line, text);
}

void page_take_text(struct page_data *data, const char *key, char *text)
{
    page_add_text(data, key, text);
    free(text);
}

void page_add_bytes(struct page_data *data, const char *key, const uint8_t *bytes, size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    page_open(data, key, "\"");
    for (size_t at = 0; at < count; at += 3) {
        size_t left = count - at;
        uint32_t bits = (uint32_t)bytes[at] << 16 | (left > 1 ? (uint32_t)bytes[at + 1] << 8 : 0U) |
                        (left > 2 ? bytes[at + 2] : 0U);
        char group[] = {digits[bits >> 18], digits[bits >> 12 & 63], (char)(left > 1 ? digits[bits >> 6 & 63] : '='),
                        (char)(left > 2 ? digits[bits & 63] : '=')};
        data->line.at = mempcpy(line_room(&data->line, sizeof group), group, sizeof group);
    }
    page_close(data, "\"");
}

static void add_units(struct page_data *data, const char *key, const struct unit *units)
{
    page_open(data, key, "[");
    for (const struct unit *unit = units; unit->spellings; unit++) {
        page_open(data, NULL, "[");
        page_add_text(data, NULL, unit->spellings);
        page_add_number(data, NULL, (int64_t)unit->factor);
        page_close(data, "]");
    }
    page_close(data, "]");
}

void page_add_units(struct page_data *data)
{
    add_units(data, "size_units", size_units);
    add_units(data, "duration_units", duration_units);
    add_units(data, "byte_rate_units", byte_rate_units);
}
