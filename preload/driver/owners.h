/*
 * Keeps `next` leading to the library that owns each object. Any thread.
 *
 * With one loader, `next` is that loader's table. A second may be a vendor's library, which knows only its own objects,
 * or lack newer functions. From then on `next` chooses by an object's first word, which is its driver's dispatch table.
 */
#pragma once

#include "preload/driver/next.h"

/* Adds a completed table, which must not move. Needs the tables' lock. */
void owners_add(const union dispatch *owner);

/* Notes that `owner` gave out a platform or a device. Returns NULL if that was known. */
const struct owner *owners_note(const union dispatch *owner, const void *object);

void owners_note_context(const union dispatch *owner, const void *context);

/* The function to which `next` leads for this object. */
void *owners_function_for(enum api api, const void *object);
