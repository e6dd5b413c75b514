// Launches through opencl.hpp, from lines that the test finds by their comments.
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include "clprof.h"

#include <CL/opencl.hpp>

namespace demo
{
__attribute__((noinline)) static int step(cl::CommandQueue &queue, cl::Kernel &kernel)
{
    CLPROF_SCOPE("step");
    int status = queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(64));    // first launch
    return status | queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(64)); // second launch
}
} // namespace demo

int main()
{
    std::vector<cl::Platform> platforms;
    std::vector<cl::Device> devices;
    cl::Platform::get(&platforms);
    platforms.at(0).getDevices(CL_DEVICE_TYPE_ALL, &devices);
    cl::Context context(devices.at(0));
    cl::CommandQueue queue(context, devices[0]);
    cl::Program program(context, "kernel void work() {}");
    int status = program.build(devices);
    cl::Kernel kernel(program, "work");
    for (int i = 0; i < 10; i++)
        status |= demo::step(queue, kernel);
    return status | queue.finish(); // the wait
}
