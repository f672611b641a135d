/* Times OpenCL calls one by one, and prints the median of each kind in microseconds.
 * With a second argument, it profiles each command itself, as any tool that times them must. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCH 50

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec * 1e-3;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words)
{
    const char *source = "kernel void touch(global float *x) { x[get_global_id(0)] += 1; }";
    const char *names[] = {"clSetKernelArg", "clEnqueueWriteBuffer", "clEnqueueNDRangeKernel"};
    static float host[16];
    size_t size = 16;
    long batches = count > 1 ? atol(words[1]) / (3 * BATCH) + 1 : 1;
    double *samples = malloc(batches * sizeof *samples);
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue =
        clCreateCommandQueue(context, device, count > 2 ? CL_QUEUE_PROFILING_ENABLE : 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    cl_int status = clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "touch", NULL);
    cl_mem buffer = clCreateBuffer(context, 0, sizeof host, NULL, NULL);
    for (int kind = 0; kind < 3; kind++) {
        for (long batch = 0; batch < batches; batch++) {
            /* The wait is timed too, since that is where the layer collects the device's times. */
            double start = now_us();
            cl_event events[BATCH];
            for (int i = 0; i < BATCH; i++) {
                cl_event *event = count > 2 ? events + i : NULL;
                if (kind == 0)
                    status |= clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
                else if (kind == 1)
                    status |= clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof host, host, 0,
                                                   NULL, event);
                else
                    status |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL,
                                                     event);
            }
            status |= clFinish(queue);
            for (int i = 0; count > 2 && kind > 0 && i < BATCH; i++) {
                cl_ulong ns;
                clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, 8, &ns, NULL);
                clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, 8, &ns, NULL);
                clReleaseEvent(events[i]);
            }
            samples[batch] = (now_us() - start) / BATCH;
        }
        qsort(samples, batches, sizeof *samples, ascending);
        printf("%s %f\n", names[kind], samples[batches / 2]);
    }
    return status != 0;
}
