#include "cli/commands/inspect/simulator/macros.h"

#include "cli/commands/inspect/replay/child.h"
#include "cli/commands/inspect/replay/program.h"
#include "cli/commands/inspect/simulator/source.h"
#include "cli/common/cli.h"

enum { MOST_DIRECTIVE_BYTES = 64 * KIB };

#define TIME_LIMIT_NS (120 * SECOND)

struct question {
    const struct clkernel *saved;
    const struct device_traits *device;
};

#define T struct device_macros
LAYOUT(macros_layout, LIST_OF(names, text_layout), TEXT(directives));
#undef T

static char *append_code(char *code, const char *source)
{
    char *more = source_without_comments(source ? source : "");
    code = needed(text_append(code, "%s\n", more));
    free(more);
    return code;
}

char *program_code(const struct clkernel_program *program)
{
    char *code = needed(strdup(""));
    list_each(unit, &program->units) {
        code = append_code(code, unit->code.data);
        list_each(header, &unit->headers)
            code = append_code(code, header->text.data);
    }
    return code;
}

/* A kernel that writes out the directives. */
static char *reporting_source(const text_list *names)
{
    char *source =
        strdup("#define QUOTE(...) #__VA_ARGS__\n#define VALUE(name) QUOTE(name)\n__constant char text[] =\n");
    list_each(name, names)
        source = text_append(source, "\"#undef %s\\n\"\n#ifdef %s\n\"#define %s \" VALUE(%s) \"\\n\"\n#endif\n", *name,
                             *name, *name, *name);
    return needed(text_append(source,
                              ";\n__kernel void report(__global char *out)\n"
                              "{ for (uint i = 0; i < sizeof text && i < %d; i++) out[i] = text[i]; }\n",
                              MOST_DIRECTIVE_BYTES - 1));
}

static void ask(const void *context, void *result)
{
    const struct question *question = context;
    struct device_macros *macros = result;
    struct open_device device =
        device_open(&question->saved->device, question->device->platform, question->device->name);
    char *source = reporting_source(&macros->names);
    struct clkernel_unit unit = {
        CODE_SOURCE, {source, (int64_t)strlen(source)}, question->saved->program.units.items->options};
    struct clkernel reporter = {"report", .program.units = {&unit, 1}};
    cl_kernel kernel = program_build(&device, &reporter, &(struct build_changes){0}).kernel;
    free(source);
    if (!kernel)
        return;

    static char text[MOST_DIRECTIVE_BYTES];
    cl_int status = CL_SUCCESS;
    cl_mem buffer = next.clCreateBuffer(device.context, CL_MEM_COPY_HOST_PTR, sizeof text, text, &status);
    require(status, "creating a buffer");
    require(next.clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer), "setting an argument");
    require(device_launch(&device, kernel, &(struct range){.global = {1, {1}}}, &(int64_t){0}), "the launch");
    require(next.clEnqueueReadBuffer(device.queue, buffer, true, 0, sizeof text - 1, text, 0, NULL, NULL), "a read");
    macros->directives = *text == '#' ? text_copy(text) : NULL;
}

struct device_macros device_macros_ask(const struct clkernel *saved, const struct device_traits *device)
{
    struct device_macros macros = {0};
    char *code = program_code(&saved->program);
    source_tested_macros(code, &macros.names);
    free(code);
    if (macros.names.count)
        free(child_run(&(struct child_task){ask, &(struct question){saved, device}, &macros_layout, TIME_LIMIT_NS},
                       &macros));
    return macros;
}

void device_macros_free(struct device_macros *macros)
{
    fields_free(&macros_layout, macros);
}
