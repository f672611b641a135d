/* A program with its OpenCL loader linked in: the least that takes one driver and one layer. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const cl_icd_dispatch *layer;

static cl_platform_id load(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/chosen.icd", getenv("OCL_ICD_VENDORS"));
    if (fscanf(fopen(path, "r"), "%4095[^\n]", path) != 1)
        exit(1);
    void *(*look_up)(const char *) = dlsym(dlopen(path, RTLD_NOW), "clGetExtensionFunctionAddress");
    cl_int (*platform_ids)(cl_uint, cl_platform_id *, cl_uint *) = look_up("clIcdGetPlatformIDsKHR");
    cl_int (*start)(cl_uint, const cl_icd_dispatch *, cl_uint *, const cl_icd_dispatch **) =
        dlsym(dlopen(getenv("OPENCL_LAYERS"), RTLD_NOW), "clInitLayer");
    cl_platform_id platform;
    cl_uint entries = sizeof *layer / sizeof(void *);
    if (platform_ids(1, &platform, NULL) || start(entries, *(cl_icd_dispatch **)platform, &entries, &layer))
        exit(2);
    return platform;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    return layer->clCreateBuffer(context, flags, size, host, status);
}

static cl_mem allocate(cl_context context)
{
    return clCreateBuffer(context, 0, 4096, NULL, NULL);
}

int main(void)
{
    cl_platform_id platform = load();
    cl_device_id device;
    layer->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    return !allocate(layer->clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
}
