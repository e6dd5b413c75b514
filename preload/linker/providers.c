#include "preload/linker/providers.h"

#include "core/base/hash.h"
#include "core/base/hash_map.h"
#include "core/base/list.h"

struct candidate {
    struct library library;
    struct candidate *next; /* in the order of the search */
    bool is_queued;
};

/* The order in which libraries are searched for one user. It holds until a library is loaded or unloaded. */
struct search_order {
    const void *user_segments;
    struct library_counts counts;
    LIST(struct candidate) candidates; /* in the order of loading */
    struct hash_map indexes;           /* of the first candidate that answers to a name */
    struct candidate *first;
};

/* A library asks for dozens of functions in a row, and the order takes as long to find as all the answers. */
static struct search_order *_Atomic last_order;

static void free_order(struct search_order *order)
{
    if (!order)
        return;
    list_free(&order->candidates);
    hash_map_free(&order->indexes);
    free(order);
}

/* False if memory is short. */
static bool add_name(struct search_order *order, const char *name)
{
    int64_t *index = hash_map_at(&order->indexes, hash_text(0, basename(name)));
    if (index && *index < 0)
        *index = (int64_t)order->candidates.count - 1;
    return index;
}

static bool add_candidate(const struct library *library, void *state)
{
    struct search_order *order = state;
    const char *soname = library_soname(library);
    return !list_add(&order->candidates, {*library}) || !add_name(order, library->path) ||
           (soname && !add_name(order, soname));
}

/* NULL if no library of that name is loaded. */
static struct candidate *find_dependency(const struct search_order *order, const struct candidate *user,
                                         const ElfW(Dyn) * entry)
{
    const char *name = user->library.names + entry->d_un.d_val;
    const int64_t *index = hash_map_find(&order->indexes, hash_text(0, basename(name)));
    return index ? list_at(&order->candidates, *index) : NULL;
}

static bool needs(const struct search_order *order, const struct candidate *user, const struct candidate *library)
{
    each_dependency(entry, &user->library)
        if (find_dependency(order, user, entry) == library)
            return true;
    return false;
}

/* A library is listed before those that were loaded for it, so going backwards leads to the one that was opened. */
static struct candidate *find_plugin(const struct search_order *order)
{
    struct candidate *plugin = NULL;
    for (size_t i = order->candidates.count; i-- > 0;) {
        struct candidate *at = &order->candidates.items[i];
        if (plugin ? needs(order, at, plugin) : at->library.segments == order->user_segments)
            plugin = at;
    }
    return plugin;
}

/* Breadth first, as the dynamic linker searches. NULL if memory is short. */
static struct search_order *find_order(const struct library *user, struct library_counts counts)
{
    struct search_order *order = malloc(sizeof *order);
    if (!order)
        return NULL;
    *order = (struct search_order){user->segments, counts};
    if (libraries_visit(add_candidate, order)) {
        free_order(order);
        return NULL;
    }
    order->first = find_plugin(order);
    for (struct candidate *at = order->first, *last = at; at; at = at->next) {
        at->is_queued = true;
        each_dependency(entry, &at->library) {
            struct candidate *needed = find_dependency(order, at, entry);
            if (!needed || needed->is_queued)
                continue;
            needed->is_queued = true;
            last = last->next = needed;
        }
    }
    return order;
}

struct provider_search {
    const struct library *user;
    const char *function;
    struct library *provider;
};

/* It runs as a visit so that no library is unloaded meanwhile. */
static bool search_for_provider(const struct library *unused, void *state)
{
    (void)unused;
    const struct provider_search *search = state;
    struct library_counts counts = libraries_count();
    struct search_order *order = atomic_exchange(&last_order, NULL);
    if (!order || order->user_segments != search->user->segments || order->counts.loaded != counts.loaded ||
        order->counts.unloaded != counts.unloaded) {
        free_order(order);
        order = find_order(search->user, counts);
    }
    for (const struct candidate *at = order ? order->first : NULL; at && !search->provider->path; at = at->next)
        if (library_function(&at->library, search->function) && !library_is_clprof(&at->library))
            *search->provider = at->library;
    free_order(atomic_exchange(&last_order, order));
    return true;
}

bool library_provider(const struct library *user, const char *function, struct library *provider)
{
    *provider = (struct library){0};
    libraries_visit(search_for_provider, &(struct provider_search){user, function, provider});
    return provider->path;
}
