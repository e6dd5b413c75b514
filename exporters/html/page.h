/*
 * What it takes to write one self-contained HTML page: embedded files, the style and scripts that all pages share, and
 * JSON that is safe inside a script element. One thread per page.
 */
#pragma once

#include "exporters/common/stream.h"

/* Defines `name` as the text of some files of one folder, such as "a.js, b.js", one after another. */
#define EMBED_FROM(name, folder, files)                                                                                \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n.irp file, " files                 \
            "\n.incbin \"" folder "/\\file\"\n.endr\n.byte 0\n.popsection");                                           \
    extern __attribute__((visibility("hidden"))) const char name[]
#define EMBED(name, files) EMBED_FROM(name, "exporters/html", files)

/*
 * A page is page_begin(), any number of JSON documents, and page_end(). Its own style and script follow those that all
 * pages share, which need a document "wording-data" that holds what page_add_units() gives. `title` is HTML.
 */
void page_begin(FILE *out, const char *title, const char *style);
void page_end(FILE *out, const char *script);

/* These go around a document, which a script gets from readData(id). */
void page_begin_json(FILE *out, const char *id);
void page_end_json(FILE *out);

/* Puts the commas between values. Each `key` is NULL outside an object. */
struct page_data {
    struct line line;
    bool follows_value;
};

void page_data_start(struct page_data *data, FILE *out);

/* Returns NULL, or why it failed. */
const char *page_data_finish(struct page_data *data);

/* The bracket is that of an array or of an object. */
void page_open(struct page_data *data, const char *key, const char *bracket);
void page_close(struct page_data *data, const char *bracket);

/* UNMEASURED and NULL become null. */
void page_add_number(struct page_data *data, const char *key, int64_t number);
void page_add_text(struct page_data *data, const char *key, const char *text);

/* The same for text on the heap, which it frees. */
void page_take_text(struct page_data *data, const char *key, char *text);

/* Bytes as one base64 string. */
void page_add_bytes(struct page_data *data, const char *key, const uint8_t *bytes, size_t count);

/* The members from which format.js takes the units of the text report. */
void page_add_units(struct page_data *data);
