#include "cli/common/symbol_index.h"

/* No code is larger, so a symbol or a file that claims to be is damaged. */
#define MOST_CODE_BYTES ((uint64_t)4 * GIB)

enum { PAGE_BYTES = 4096, MOST_ENTRIES = 1 << 24 };

/* A symbol has one of these for each page that it lies in. */
struct indexed_symbol {
    const char *name;
    uint64_t start;
    uint32_t size_bytes, strength;
    uint32_t previous; /* in the same page, from 1 */
};

/* Of several names for one function, a global one is best and a local one worst. */
static uint32_t strength_of(const GElf_Sym *symbol)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_GLOBAL ? 2 : binding == STB_WEAK;
}

static uint64_t lowest_address(Dwfl_Module *module)
{
    Dwarf_Addr lowest = 0;
    dwfl_module_info(module, NULL, &lowest, NULL, NULL, NULL, NULL, NULL);
    return lowest;
}

static void add_symbol(struct symbol_index *index, struct indexed_symbol symbol, uint64_t offset)
{
    for (uint64_t page = offset / PAGE_BYTES; page <= (offset + symbol.size_bytes - 1) / PAGE_BYTES; page++) {
        uint32_t *last = index->symbols.count < MOST_ENTRIES ? list_reach(&index->pages, page) : NULL;
        symbol.previous = last ? *last : 0;
        if (!last || !list_add(&index->symbols, symbol))
            return;
        *last = (uint32_t)index->symbols.count;
    }
}

static void build(struct symbol_index *index, Dwfl_Module *module)
{
    uint64_t lowest = lowest_address(module);
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        GElf_Word section;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, &section, NULL, NULL);
        if (!name || section == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) == STT_OBJECT ||
            GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        if (symbol.st_size && symbol.st_size < MOST_CODE_BYTES && start - lowest < MOST_CODE_BYTES)
            add_symbol(index, (struct indexed_symbol){name, start, (uint32_t)symbol.st_size, strength_of(&symbol)},
                       start - lowest);
    }
    index->is_built = true;
}

/* A page's symbols are met last first, so of two that are equally good the first in the table wins. */
static bool is_no_worse(const struct indexed_symbol *symbol, const struct indexed_symbol *best)
{
    return symbol->start != best->start ? symbol->start > best->start : symbol->strength >= best->strength;
}

const char *symbol_index_find(struct symbol_index *index, Dwfl_Module *module, Dwarf_Addr address)
{
    if (!index->is_built)
        build(index, module);
    const uint32_t *last = list_at(&index->pages, (address - lowest_address(module)) / PAGE_BYTES);
    const struct indexed_symbol *best = NULL;
    for (uint32_t at = last ? *last : 0; at; at = index->symbols.items[at - 1].previous) {
        const struct indexed_symbol *symbol = &index->symbols.items[at - 1];
        /* In a stripped library the nearest exported name is usually some other function's. */
        if (address - symbol->start < symbol->size_bytes && (!best || is_no_worse(symbol, best)))
            best = symbol;
    }
    return best && *best->name ? best->name : NULL;
}

void symbol_index_free(struct symbol_index *index)
{
    list_free(&index->symbols);
    list_free(&index->pages);
}
