/* A driver with two platforms of one GPU each, as Intel's is on a laptop with two of its GPUs.
 * It answers only the queries by which a device is chosen.
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <string.h>

#define QUERY cl_uint name, size_t room, void *value, size_t *size
#define ANSWER(bytes, count) answer(bytes, count, room, value, size)
#define TEXT(text) ANSWER(text, strlen(text) + 1)

static cl_icd_dispatch table;
static struct _cl_platform_id { cl_icd_dispatch *table; } platforms[] = {{&table}, {&table}};
static struct _cl_device_id { cl_icd_dispatch *table; } devices[] = {{&table}, {&table}};

static cl_int answer(const void *bytes, size_t count, size_t room, void *value, size_t *size)
{
    if (value)
        memcpy(value, bytes, count < room ? count : room);
    if (size)
        *size = count;
    return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id platform, QUERY)
{
    return TEXT(name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd" : name == CL_PLATFORM_VERSION ? "OpenCL 1.2 " : "Two");
}

static cl_int device_info(cl_device_id device, QUERY)
{
    cl_platform_id platform = platforms + (device - devices);
    cl_device_type type = CL_DEVICE_TYPE_GPU;
    switch (name) {
    case CL_DEVICE_NAME: return TEXT(device == devices ? "First GPU" : "Second GPU");
    case CL_DEVICE_PLATFORM: return ANSWER(&platform, sizeof platform);
    case CL_DEVICE_TYPE: return ANSWER(&type, sizeof type);
    case CL_DEVICE_VERSION: case CL_DRIVER_VERSION: return TEXT("OpenCL 1.2 ");
    default: return CL_INVALID_VALUE;
    }
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *found, cl_uint *count)
{
    if (found)
        *found = devices + (platform - platforms);
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int keep(cl_device_id device) { return CL_SUCCESS; }

static cl_int platform_ids(cl_uint room, cl_platform_id *found, cl_uint *count)
{
    table = (cl_icd_dispatch){.clGetPlatformInfo = clGetPlatformInfo, .clGetDeviceIDs = device_ids,
                              .clGetDeviceInfo = device_info, .clRetainDevice = keep, .clReleaseDevice = keep};
    for (cl_uint i = 0; found && i < room && i < 2; i++)
        found[i] = platforms + i;
    if (count)
        *count = 2;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name)
{
    if (strcmp(name, "clGetPlatformInfo") == 0)
        return clGetPlatformInfo;
    return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? platform_ids : NULL;
}
