/* Works out which library the dynamic linker would take a function from, were it not for us. Any thread. */
#pragma once

#include "preload/linker/libraries.h"

/*
 * Finds the library that gives `user` a function when no global library does. That is the first to define it among the
 * plug-in that `user` was loaded with and the plug-in's dependencies. Copies of clprof are passed over.
 */
bool library_provider(const struct library *user, const char *function, struct library *provider);
