/*
 * Finds the symbol at an address in a program or a library. One thread at a time for each file.
 *
 * libdw's own search reads the whole table for each address. This reads it once, at the first look-up.
 */
#pragma once

#include "core/base/list.h"

#include <elfutils/libdwfl.h>

/* All zeros is empty. */
struct symbol_index {
    bool is_built;
    LIST(struct indexed_symbol) symbols;
    LIST(uint32_t) pages; /* for each page of the file's addresses, the last of its symbols, from 1 */
};

/* The name lasts as long as the module. NULL if no symbol holds the address, or memory is short. */
const char *symbol_index_find(struct symbol_index *index, Dwfl_Module *module, Dwarf_Addr address);

void symbol_index_free(struct symbol_index *index);
