/* For each finding, a program with the flaw and its fixed twin: flaws FINDING flawed|fixed. savings.py runs them. */
#include "tests/subjects/subject.h"

#include <unistd.h>

static struct rig rig;
static char host[32 << 20];

static void run(cl_kernel kernel, size_t global, size_t local)
{
    CHECK(clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &global, local ? &local : NULL, NO_EVENTS));
}

/* Each item does `rounds` steps of arithmetic, which a driver may run side by side in vector lanes. */
static cl_kernel new_cruncher(cl_mem data, cl_int rounds)
{
    const char *source =
        "kernel void crunch(global float *data, int rounds) { float x = data[get_global_id(0)];"
        "\n#pragma unroll\nfor (int i = 0; i < 64; i++) x = x * 0.5f + 1;"
        "for (int i = 0; i < rounds; i++) x = x * 0.5f + 1; data[get_global_id(0)] = x; }"
        "kernel void lanes(global float *data) { float x = data[get_global_id(0)];"
        "\n#pragma unroll\nfor (int i = 0; i < 64; i++) x = x * 0.5f + 1; data[get_global_id(0)] = x; }";
    cl_program program = CREATE(clCreateProgramWithSource, rig.context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = CREATE(clCreateKernel, program, rounds < 0 ? "lanes" : "crunch");
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &data));
    if (rounds >= 0)
        CHECK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
    return kernel;
}

static cl_mem new_data(size_t size)
{
    return CREATE(clCreateBuffer, rig.context, CL_MEM_COPY_HOST_PTR, size, host);
}

static void host_bound(bool fixed)
{
    cl_kernel kernel = new_cruncher(new_data(MIB), 200);
    for (int step = 0; step < 200; step++) {
        if (!fixed || !step)
            spin_ns(3 * MILLISECOND);
        run(kernel, 8192, 64);
        CHECK(clFinish(rig.queue));
    }
}

static void cpu_fallback(bool fixed)
{
    cl_mem data = new_data(MIB);
    cl_kernel kernel = new_cruncher(data, -1);
    for (int step = 0; step < 100; step++) {
        run(kernel, MIB / 4, 64);
        if (fixed) {
            run(kernel, MIB / 4, 64);
            continue;
        }
        float *mapped =
            CREATE(clEnqueueMapBuffer, rig.queue, data, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, MIB, NO_EVENTS);
        for (int i = 0; i < MIB / 4; i++)
            for (int round = 0; round < 64; round++)
                mapped[i] = mapped[i] * 0.5F + 1;
        CHECK(clEnqueueUnmapMemObject(rig.queue, data, mapped, NO_EVENTS));
    }
}

static void tiny_launches(bool fixed)
{
    cl_kernel kernel = new_cruncher(new_data(MIB), -1);
    for (int step = 0; step < 100; step++) {
        for (int part = 0; part < (fixed ? 1 : 1024); part++)
            run(kernel, fixed ? 65536 : 64, 64);
        CHECK(clFinish(rig.queue));
    }
}

static void sync_round_trips(bool fixed)
{
    cl_kernel kernel = new_cruncher(new_data(MIB), 150);
    for (int step = 0; step < 10000; step++) {
        run(kernel, 256, 64);
        if (!fixed)
            CHECK(clFinish(rig.queue));
    }
}

static void small_transfers(bool fixed)
{
    cl_mem data = new_data(MIB);
    cl_kernel kernel = new_cruncher(data, 100);
    size_t size = fixed ? 256000 : 256;
    for (int step = 0; step < 100; step++) {
        for (size_t offset = 0; offset < 256000; offset += size)
            CHECK(clEnqueueWriteBuffer(rig.queue, data, CL_FALSE, offset, size, host, NO_EVENTS));
        run(kernel, 8192, 64);
        CHECK(clFinish(rig.queue));
    }
}

static void transfer_bound(bool fixed)
{
    memset(host, 1, sizeof host);
    cl_mem data = new_data(sizeof host);
    cl_kernel kernel = new_cruncher(data, 100);
    for (int step = 0; step < 150; step++) {
        if (!fixed || step == 0)
            CHECK(clEnqueueWriteBuffer(rig.queue, data, CL_FALSE, 0, sizeof host, host, NO_EVENTS));
        run(kernel, 8192, 64);
        if (!fixed || step == 149)
            CHECK(clEnqueueReadBuffer(rig.queue, data, CL_TRUE, 0, sizeof host, host, NO_EVENTS));
    }
}

static void repeated_builds(bool fixed)
{
    cl_mem data = new_data(MIB);
    cl_kernel kernel = NULL;
    for (int step = 0; step < 30; step++) {
        kernel = fixed && kernel ? kernel : new_cruncher(data, 100);
        run(kernel, 65536, 64);
        CHECK(clFinish(rig.queue));
    }
}

/* A value that changes from run to run is compiled in, so the driver's cache never helps. */
static void compile_stall(bool fixed)
{
    for (int step = 0; step < 5; step++) {
        char options[32];
        snprintf(options, sizeof options, "-DSALT=%d", getpid() * 8 + step);
        run(new_kernel(&rig, fixed ? rig.program : new_program(&rig, options), "work", 20 * MILLISECOND), 1024, 64);
        CHECK(clFinish(rig.queue));
    }
}

static void object_churn(bool fixed)
{
    cl_mem data = new_data(4 * MIB);
    cl_kernel kernel = new_cruncher(data, 100);
    for (int step = 0; step < 2000; step++) {
        cl_mem used = fixed ? data : new_data(4 * MIB);
        CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &used));
        run(kernel, 2048, 64);
        CHECK(clFinish(rig.queue));
        if (!fixed)
            CHECK(clReleaseMemObject(used));
    }
}

static void poor_work_group(bool fixed)
{
    cl_kernel kernel = new_cruncher(new_data(4 * MIB), -1);
    for (int step = 0; step < 30; step++)
        run(kernel, MIB, fixed ? 64 : 1);
}

static void low_occupancy(bool fixed)
{
    cl_kernel kernel = new_cruncher(new_data(MIB), 5000);
    for (int step = 0; step < 100; step++)
        run(kernel, 1024, fixed ? 16 : 1024);
}

static void memory_growth(bool fixed)
{
    cl_kernel kernel = new_cruncher(new_data(MIB), 200);
    for (int step = 0; step < 200; step++) {
        cl_mem scratch = new_buffer(&rig, MIB);
        run(kernel, 8192, 64);
        if (fixed)
            CHECK(clReleaseMemObject(scratch));
    }
}

static void failed_commands(bool fixed)
{
    cl_kernel kernel = new_cruncher(new_data(MIB), 200);
    for (size_t step = 0, global = 8192, local = fixed ? 64 : 100000; step < 200; step++)
        clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &global, &local, NO_EVENTS);
}

/* The flaw is the driver's, so savings.py changes that. */
static void unreliable_timing(bool fixed)
{
    (void)fixed;
    launch(rig.queue, rig.kernel, 20);
}

int main(int argc, char **argv)
{
#define FLAW(name)                                                                                                     \
    {                                                                                                                  \
#name, name                                                                                                    \
    }
    static const struct {
        const char *name;
        void (*run)(bool fixed);
    } flaws[] = {FLAW(host_bound),      FLAW(cpu_fallback),     FLAW(tiny_launches),   FLAW(sync_round_trips),
                 FLAW(small_transfers), FLAW(transfer_bound),   FLAW(repeated_builds), FLAW(compile_stall),
                 FLAW(object_churn),    FLAW(poor_work_group),  FLAW(low_occupancy),   FLAW(memory_growth),
                 FLAW(failed_commands), FLAW(unreliable_timing)};
    for (size_t i = 0; i < LENGTH(flaws); i++) {
        if (argc != 3) {
            puts(flaws[i].name);
        } else if (!strcmp(argv[1], flaws[i].name)) {
            rig_open(&rig);
            flaws[i].run(!strcmp(argv[2], "fixed"));
            CHECK(clFinish(rig.queue));
        }
    }
    return 0;
}
