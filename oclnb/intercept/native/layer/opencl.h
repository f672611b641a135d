/* The part of OpenCL that the layer uses, so that building it needs no OpenCL headers.
 *
 * Every object is a Handle. Each function is listed once, with its place in the loader's dispatch
 * table, which never changes. The layer has a hook for each in HOOKED, and only calls the others.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *Handle;
typedef int32_t Status;
typedef uint32_t Uint;
typedef uint64_t Bits;
typedef const size_t *Sizes;
typedef void (*Notify)(const char *text, const void *info, size_t size, void *user);
typedef void (*Built)(Handle program, void *user);

enum {
    CL_SUCCESS = 0,
    CL_DEVICE_NOT_FOUND = -1,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_PROFILING_INFO_NOT_AVAILABLE = -7,
    CL_INVALID_VALUE = -30,
    CL_INVALID_OPERATION = -59,
    CL_COMPLETE = 0,
    CL_MEM_READ_WRITE = 1,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_DEVICE_TYPE_GPU = 4,
    CL_LAYER_API_VERSION_100 = 100,
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_VENDOR_ID = 0x1001,
    CL_DEVICE_MEM_BASE_ADDR_ALIGN = 0x1019,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    CL_DEVICE_EXTENSIONS_WITH_VERSION = 0x1060,
    CL_CONTEXT_DEVICES = 0x1081,
    CL_CONTEXT_PROPERTIES = 0x1082,
    CL_CONTEXT_PLATFORM = 0x1084,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_QUEUE_PROPERTIES_ARRAY = 0x1098,
    CL_MEM_OBJECT_BUFFER = 0x10F0,
    CL_MEM_TYPE = 0x1100,
    CL_MEM_SIZE = 0x1102,
    CL_MEM_CONTEXT = 0x1106,
    CL_IMAGE_FORMAT = 0x1110,
    CL_IMAGE_ELEMENT_SIZE = 0x1111,
    CL_IMAGE_WIDTH = 0x1114,
    CL_IMAGE_HEIGHT = 0x1115,
    CL_IMAGE_DEPTH = 0x1116,
    CL_SAMPLER_NORMALIZED_COORDS = 0x1152,
    CL_SAMPLER_ADDRESSING_MODE = 0x1153,
    CL_SAMPLER_FILTER_MODE = 0x1154,
    CL_PROGRAM_CONTEXT = 0x1161,
    CL_PROGRAM_DEVICES = 0x1163,
    CL_PROGRAM_SOURCE = 0x1164,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_ARG_NAME = 0x119A,
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11B1,
    CL_EVENT_COMMAND_QUEUE = 0x11D0,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_PROFILING_COMMAND_QUEUED = 0x1280,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
    CL_COMMAND_BUFFER_QUEUES_KHR = 0x1294,
    CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL = 0x4106,
    CL_LAYER_API_VERSION = 0x4240,
    CL_DEVICE_IP_VERSION_INTEL = 0x4250,
};
#define CL_DEVICE_TYPE_ALL 0xFFFFFFFFu
#define DISPATCH_ENTRIES 149

/* The parameters that end every query, and every command. */
#define QUERY Uint name, size_t size, void *value, size_t *size_out
#define EVENTS Uint waits, const Handle *wait_list, Handle *event

#define HOOKED(F)                                                                                  \
    F(0, Status, clGetPlatformIDs, Uint, Handle *, Uint *)                                         \
    F(2, Status, clGetDeviceIDs, Handle, Bits, Uint, Handle *, Uint *)                             \
    F(4, Handle, clCreateContext, const intptr_t *, Uint, const Handle *, Notify, void *,          \
      Status *)                                                                                    \
    F(5, Handle, clCreateContextFromType, const intptr_t *, Bits, Notify, void *, Status *)        \
    F(8, Status, clGetContextInfo, Handle, QUERY)                                                  \
    F(9, Handle, clCreateCommandQueue, Handle, Handle, Bits, Status *)                             \
    F(11, Status, clReleaseCommandQueue, Handle)                                                   \
    F(12, Status, clGetCommandQueueInfo, Handle, QUERY)                                            \
    F(14, Handle, clCreateBuffer, Handle, Bits, size_t, void *, Status *)                          \
    F(15, Handle, clCreateImage2D, Handle, Bits, const void *, size_t, size_t, size_t, void *,     \
      Status *)                                                                                    \
    F(16, Handle, clCreateImage3D, Handle, Bits, const void *, size_t, size_t, size_t, size_t,     \
      size_t, void *, Status *)                                                                    \
    F(22, Handle, clCreateSampler, Handle, Uint, Uint, Uint, Status *)                             \
    F(27, Handle, clCreateProgramWithBinary, Handle, Uint, const Handle *, Sizes, const char **,   \
      Status *, Status *)                                                                          \
    F(30, Status, clBuildProgram, Handle, Uint, const Handle *, const char *, Built, void *)       \
    F(32, Status, clGetProgramInfo, Handle, QUERY)                                                 \
    F(34, Handle, clCreateKernel, Handle, const char *, Status *)                                  \
    F(35, Status, clCreateKernelsInProgram, Handle, Uint, Handle *, Uint *)                        \
    F(38, Status, clSetKernelArg, Handle, Uint, size_t, const void *)                              \
    F(41, Status, clWaitForEvents, Uint, const Handle *)                                           \
    F(45, Status, clGetEventProfilingInfo, Handle, QUERY)                                          \
    F(47, Status, clFinish, Handle)                                                                \
    F(48, Status, clEnqueueReadBuffer, Handle, Handle, Uint, size_t, size_t, void *, EVENTS)       \
    F(49, Status, clEnqueueWriteBuffer, Handle, Handle, Uint, size_t, size_t, void *, EVENTS)      \
    F(50, Status, clEnqueueCopyBuffer, Handle, Handle, Handle, size_t, size_t, size_t, EVENTS)     \
    F(51, Status, clEnqueueReadImage, Handle, Handle, Uint, Sizes, Sizes, size_t, size_t, void *,  \
      EVENTS)                                                                                      \
    F(52, Status, clEnqueueWriteImage, Handle, Handle, Uint, Sizes, Sizes, size_t, size_t, void *, \
      EVENTS)                                                                                      \
    F(53, Status, clEnqueueCopyImage, Handle, Handle, Handle, Sizes, Sizes, Sizes, EVENTS)         \
    F(54, Status, clEnqueueCopyImageToBuffer, Handle, Handle, Handle, Sizes, Sizes, size_t,        \
      EVENTS)                                                                                      \
    F(55, Status, clEnqueueCopyBufferToImage, Handle, Handle, Handle, size_t, Sizes, Sizes,        \
      EVENTS)                                                                                      \
    F(56, void *, clEnqueueMapBuffer, Handle, Handle, Uint, Bits, size_t, size_t, EVENTS,          \
      Status *)                                                                                    \
    F(57, void *, clEnqueueMapImage, Handle, Handle, Uint, Bits, Sizes, Sizes, size_t *, size_t *, \
      EVENTS, Status *)                                                                            \
    F(58, Status, clEnqueueUnmapMemObject, Handle, Handle, void *, EVENTS)                         \
    F(59, Status, clEnqueueNDRangeKernel, Handle, Handle, Uint, Sizes, Sizes, Sizes, EVENTS)       \
    F(60, Status, clEnqueueTask, Handle, Handle, EVENTS)                                           \
    F(61, Status, clEnqueueNativeKernel, Handle, void *, void *, size_t, Uint, const Handle *,     \
      const void **, EVENTS)                                                                       \
    F(65, void *, clGetExtensionFunctionAddress, const char *)                                     \
    F(82, Handle, clCreateSubBuffer, Handle, Bits, Uint, Sizes, Status *)                          \
    F(86, Status, clEnqueueReadBufferRect, Handle, Handle, Uint, Sizes, Sizes, Sizes, size_t,      \
      size_t, size_t, size_t, void *, EVENTS)                                                      \
    F(87, Status, clEnqueueWriteBufferRect, Handle, Handle, Uint, Sizes, Sizes, Sizes, size_t,     \
      size_t, size_t, size_t, void *, EVENTS)                                                      \
    F(88, Status, clEnqueueCopyBufferRect, Handle, Handle, Handle, Sizes, Sizes, Sizes, size_t,    \
      size_t, size_t, size_t, EVENTS)                                                              \
    F(96, Handle, clCreateImage, Handle, Bits, const void *, const void *, void *, Status *)       \
    F(98, Status, clCompileProgram, Handle, Uint, const Handle *, const char *, Uint,              \
      const Handle *, const char **, Built, void *)                                                \
    F(99, Handle, clLinkProgram, Handle, Uint, const Handle *, const char *, Uint, const Handle *, \
      Built, void *, Status *)                                                                     \
    F(102, Status, clEnqueueFillBuffer, Handle, Handle, const void *, size_t, size_t, size_t,      \
      EVENTS)                                                                                      \
    F(103, Status, clEnqueueFillImage, Handle, Handle, const void *, Sizes, Sizes, EVENTS)         \
    F(104, Status, clEnqueueMigrateMemObjects, Handle, Uint, const Handle *, Bits, EVENTS)         \
    F(107, void *, clGetExtensionFunctionAddressForPlatform, Handle, const char *)                 \
    F(123, Handle, clCreateCommandQueueWithProperties, Handle, Handle, const Bits *, Status *)     \
    F(126, void *, clSVMAlloc, Handle, Bits, size_t, Uint)                                         \
    F(127, void, clSVMFree, Handle, void *)                                                        \
    F(128, Status, clEnqueueSVMFree, Handle, Uint, void **, void *, void *, EVENTS)                \
    F(129, Status, clEnqueueSVMMemcpy, Handle, Uint, void *, const void *, size_t, EVENTS)         \
    F(130, Status, clEnqueueSVMMemFill, Handle, void *, const void *, size_t, size_t, EVENTS)      \
    F(131, Status, clEnqueueSVMMap, Handle, Uint, Bits, void *, size_t, EVENTS)                    \
    F(132, Status, clEnqueueSVMUnmap, Handle, void *, EVENTS)                                      \
    F(133, Handle, clCreateSamplerWithProperties, Handle, const Bits *, Status *)                  \
    F(134, Status, clSetKernelArgSVMPointer, Handle, Uint, const void *)                           \
    F(137, Handle, clCloneKernel, Handle, Status *)                                                \
    F(139, Status, clEnqueueSVMMigrateMem, Handle, Uint, const void **, Sizes, Bits, EVENTS)       \
    F(146, Handle, clCreateBufferWithProperties, Handle, const Bits *, Bits, size_t, void *,       \
      Status *)                                                                                    \
    F(147, Handle, clCreateImageWithProperties, Handle, const Bits *, Bits, const void *,          \
      const void *, void *, Status *)

#define ONLY_CALLED(F)                                                                             \
    F(1, Status, clGetPlatformInfo, Handle, QUERY)                                                 \
    F(3, Status, clGetDeviceInfo, Handle, QUERY)                                                   \
    F(18, Status, clReleaseMemObject, Handle)                                                      \
    F(20, Status, clGetMemObjectInfo, Handle, QUERY)                                               \
    F(21, Status, clGetImageInfo, Handle, QUERY)                                                   \
    F(25, Status, clGetSamplerInfo, Handle, QUERY)                                                 \
    F(26, Handle, clCreateProgramWithSource, Handle, Uint, const char **, Sizes, Status *)         \
    F(29, Status, clReleaseProgram, Handle)                                                        \
    F(33, Status, clGetProgramBuildInfo, Handle, Handle, QUERY)                                    \
    F(39, Status, clGetKernelInfo, Handle, QUERY)                                                  \
    F(40, Status, clGetKernelWorkGroupInfo, Handle, Handle, QUERY)                                 \
    F(42, Status, clGetEventInfo, Handle, QUERY)                                                   \
    F(43, Status, clRetainEvent, Handle)                                                           \
    F(44, Status, clReleaseEvent, Handle)                                                          \
    F(46, Status, clFlush, Handle)                                                                 \
    F(101, Status, clGetKernelArgInfo, Handle, Uint, QUERY)                                        \
    F(105, Status, clEnqueueMarkerWithWaitList, Handle, EVENTS)                                    \
    F(106, Status, clEnqueueBarrierWithWaitList, Handle, EVENTS)
