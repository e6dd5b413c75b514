#include "cli/commands/inspect/simulator/oclgrind.h"

#include "cli/commands/inspect/replay/child.h"
#include "cli/common/cli.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

/* oclgrind::WorkGroup takes about 300 bytes. */
enum { GROUP_ROOM_BYTES = 4096, MESSAGE_IS_ERROR = 3 };

/* oclgrind::Size3 */
struct size3 {
    size_t x, y, z;
};

/* Methods, each of which takes its object first. */
static struct {
    void (*register_plugin)(void *context, const void *plugin);
    const void *(*kernel_of)(const void *launch);
    llvm_ref (*function_of)(const void *kernel);
    void (*construct_group)(struct simulated_group *, const void *launch, struct size3 id, struct size3 size);
    void (*destroy_group)(struct simulated_group *);
    struct simulated_item *(*item_of)(struct simulated_group *, struct size3 local_id);
    void (*clear_barrier)(struct simulated_group *);
    llvm_ref (*next_instruction)(const struct simulated_item *);
    enum item_state (*step)(struct simulated_item *);
    const void *(*value_data)(const struct simulated_item *, llvm_ref value);
    const void *(*memory_of)(const struct simulated_item *, unsigned space);
    unsigned (*space_of)(const void *memory);
    const size_t *(*buffer_at)(const void *memory, size_t address); /* a buffer begins with its size */
} methods;

static const struct {
    void *address;
    const char *symbol;
} symbols[] = {
    {&methods.register_plugin, "_ZN8oclgrind7Context14registerPluginEPNS_6PluginE"},
    {&methods.kernel_of, "_ZNK8oclgrind16KernelInvocation9getKernelEv"},
    {&methods.function_of, "_ZNK8oclgrind6Kernel11getFunctionEv"},
    {&methods.construct_group, "_ZN8oclgrind9WorkGroupC1EPKNS_16KernelInvocationENS_5Size3ES4_"},
    {&methods.destroy_group, "_ZN8oclgrind9WorkGroupD1Ev"},
    {&methods.item_of, "_ZNK8oclgrind9WorkGroup11getWorkItemENS_5Size3E"},
    {&methods.clear_barrier, "_ZN8oclgrind9WorkGroup12clearBarrierEv"},
    {&methods.next_instruction, "_ZNK8oclgrind8WorkItem21getCurrentInstructionEv"},
    {&methods.step, "_ZN8oclgrind8WorkItem4stepEv"},
    {&methods.value_data, "_ZNK8oclgrind8WorkItem12getValueDataEPKN4llvm5ValueE"},
    {&methods.memory_of, "_ZNK8oclgrind8WorkItem9getMemoryEj"},
    {&methods.space_of, "_ZNK8oclgrind6Memory15getAddressSpaceEv"},
    {&methods.buffer_at, "_ZNK8oclgrind6Memory9getBufferEm"},
};

static const struct simulation *simulation;
static const void *launch;
static const struct simulated_item *first_item; /* the one that Oclgrind began with, which never gets any further */
static char first_error[100];
static bool is_finishing_copies;

static void ignore(void)
{
}

static bool is_thread_safe(void)
{
    return false;
}

static void on_launch(const void *plugin, const void *invocation)
{
    (void)plugin;
    launch = invocation;
}

/* Oclgrind reports accesses only while it believes that a work-item runs, so we take over from inside its first. */
static void on_item_begin(const void *plugin, const struct simulated_item *item)
{
    (void)plugin;
    if (first_item)
        return;
    first_item = item;
    simulation->run(methods.function_of(methods.kernel_of(launch)));
}

/* The first line of a fatal error only says where in Oclgrind it arose. */
static char *fatal_error_in(const char *text)
{
    const char *fatal = strstr(text, "FATAL ERROR"), *reason = fatal ? strchr(fatal, '\n') : NULL;
    return reason ? needed(strndup(reason + 1, strcspn(reason + 1, "\n"))) : NULL;
}

static void on_message(const void *plugin, int type, const char *message)
{
    (void)plugin;
    char *fatal_error = fatal_error_in(message);
    if (fatal_error)
        child_fail("the simulator cannot run the kernel (%s)", fatal_error);
    /* It takes the work-items that we left out of a sample for ones that have missed a barrier. */
    if (type == MESSAGE_IS_ERROR && !is_finishing_copies && !*first_error)
        snprintf(first_error, sizeof first_error, "%.*s", (int)strcspn(message, "\n"), message);
}

static void on_load(const void *plugin, const void *memory, const void *item, size_t address, size_t size)
{
    (void)plugin, (void)item;
    simulation->access(ACCESS_LOAD, methods.space_of(memory), address, (int64_t)size);
}

static void on_store(const void *plugin, const void *memory, const void *item, size_t address, size_t size)
{
    (void)plugin, (void)item;
    simulation->access(ACCESS_STORE, methods.space_of(memory), address, (int64_t)size);
}

static void on_atomic(const void *plugin, const void *memory, const void *item, int operation, size_t address,
                      size_t size)
{
    (void)plugin, (void)item, (void)operation;
    simulation->access(ACCESS_ATOMIC, methods.space_of(memory), address, (int64_t)size);
}

/* The virtual functions of oclgrind::Plugin, in the order of their declaration. */
static void *const plugin_functions[] = {
    ignore,         /* the destructor */
    ignore,         /* the destructor that also frees */
    ignore,         /* hostMemoryLoad */
    ignore,         /* hostMemoryStore */
    ignore,         /* instructionExecuted */
    on_launch,      /* kernelBegin */
    ignore,         /* kernelEnd */
    on_message,     /* log */
    ignore,         /* memoryAllocated */
    on_atomic,      /* memoryAtomicLoad */
    ignore,         /* memoryAtomicStore */
    ignore,         /* memoryDeallocated */
    on_load,        /* memoryLoad by a work-item */
    ignore,         /* memoryLoad by a work-group */
    ignore,         /* memoryMap */
    on_store,       /* memoryStore by a work-item */
    ignore,         /* memoryStore by a work-group */
    ignore,         /* memoryUnmap */
    ignore,         /* workGroupBarrier */
    ignore,         /* workGroupBegin */
    ignore,         /* workGroupComplete */
    on_item_begin,  /* workItemBegin */
    ignore,         /* workItemComplete */
    is_thread_safe, /* isThreadSafe */
};

static char *library_beside(const char *command)
{
    static const char *const folders[] = {"lib/oclgrind", "lib64/oclgrind", "lib", "lib64"};
    char *real = access(command, X_OK) ? NULL : realpath(command, NULL), *library = NULL;
    for (size_t i = 0; real && !library && i < LENGTH(folders); i++) {
        char *path =
            needed(text_format("%.*s/../%s/liboclgrind-rt.so", (int)(strrchr(real, '/') - real), real, folders[i]));
        library = realpath(path, NULL);
        free(path);
    }
    free(real);
    return library;
}

char *oclgrind_find(void)
{
    char *library = NULL;
    for (const char *folder = getenv("PATH"); folder && *folder && !library; folder += strspn(folder, ":")) {
        int length = (int)strcspn(folder, ":");
        char *command = needed(text_format("%.*s/oclgrind", length, folder));
        library = length ? library_beside(command) : NULL;
        free(command);
        folder += length;
    }
    return library;
}

static void set_environment(void)
{
    /* The user's own settings would add checks that slow it down, or start its debugger. */
    static const char *const unwanted[] = {"OCLGRIND_BUILD_OPTIONS", "OCLGRIND_DATA_RACES",   "OCLGRIND_DUMP_SPIR",
                                           "OCLGRIND_INST_COUNTS",   "OCLGRIND_INTERACTIVE",  "OCLGRIND_LOG",
                                           "OCLGRIND_PLUGINS",       "OCLGRIND_UNINITIALIZED"};
    /* The real device has taken the launch already, so the simulated one should refuse nothing. */
    static const char *const limits[] = {"OCLGRIND_GLOBAL_MEM_SIZE", "OCLGRIND_CONSTANT_MEM_SIZE",
                                         "OCLGRIND_LOCAL_MEM_SIZE", "OCLGRIND_MAX_WGSIZE"};
    for (size_t i = 0; i < LENGTH(unwanted); i++)
        unsetenv(unwanted[i]);
    for (size_t i = 0; i < LENGTH(limits); i++)
        setenv(limits[i], "2147483647", true);
    /* Otherwise it makes a list of all the work-groups. */
    setenv("OCLGRIND_QUICK", "1", true);
}

struct open_device oclgrind_open(const char *library)
{
    set_environment();
    /* For oclgrind_refusal(). */
    dup2(memfd_create("oclgrind-stderr", 0), STDERR_FILENO);
    void *handle = dlopen(library, RTLD_LAZY);
    if (!handle)
        child_fail("the simulator cannot be loaded (%s)", dlerror());
    const char *missing = llvm_load(handle);
    for (size_t i = 0; i < LENGTH(symbols) && !missing; i++) {
        void *method = dlsym(handle, symbols[i].symbol);
        memcpy(symbols[i].address, &method, sizeof method);
        missing = method ? NULL : symbols[i].symbol;
    }
    if (missing)
        child_fail("%s lacks %s; it takes Oclgrind 21.10 or later, built with the shared library of LLVM 13 or later",
                   library, missing);
    return device_open_first(library);
}

char *oclgrind_refusal(void)
{
    char text[4096] = "";
    return pread(STDERR_FILENO, text, sizeof text - 1, 0) > 0 ? fatal_error_in(text) : NULL;
}

void oclgrind_take_over(const struct open_device *device, const struct simulation *new_simulation)
{
    static const struct {
        void *const *functions;
        const void *context;
    } plugin = {plugin_functions};
    /* What a cl_context of Oclgrind's points to. */
    const struct {
        void *dispatch, *context;
    } *handle = (const void *)device->context;
    simulation = new_simulation;
    methods.register_plugin(handle->context, &plugin);
}

const char *oclgrind_error(void)
{
    return *first_error ? first_error : NULL;
}

static struct size3 to_size3(const int64_t values[3])
{
    return (struct size3){(size_t)values[0], (size_t)values[1], (size_t)values[2]};
}

struct simulated_group *oclgrind_new_group(const int64_t id[3], const int64_t size[3])
{
    struct simulated_group *group = needed(malloc(GROUP_ROOM_BYTES));
    methods.construct_group(group, launch, to_size3(id), to_size3(size));
    return group;
}

void oclgrind_free_group(struct simulated_group *group)
{
    methods.destroy_group(group);
    free(group);
}

struct simulated_item *oclgrind_item(struct simulated_group *group, const int64_t local_id[3])
{
    return methods.item_of(group, to_size3(local_id));
}

void oclgrind_finish_copies(struct simulated_group *group)
{
    is_finishing_copies = true;
    methods.clear_barrier(group);
    is_finishing_copies = false;
}

llvm_ref oclgrind_next_instruction(const struct simulated_item *item)
{
    return methods.next_instruction(item);
}

enum item_state oclgrind_step(struct simulated_item *item)
{
    return methods.step(item);
}

uint64_t oclgrind_address_of(llvm_ref value)
{
    const void *data = methods.value_data(first_item, value);
    uint64_t address = 0;
    if (data)
        memcpy(&address, data, sizeof address);
    return address;
}

int64_t oclgrind_buffer_bytes(uint64_t address)
{
    const size_t *size = methods.buffer_at(methods.memory_of(first_item, SPACE_GLOBAL), address);
    return size ? (int64_t)*size : 0;
}
