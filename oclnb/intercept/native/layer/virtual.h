/* The virtual GPU, which stands between the layer's hooks and the driver.
 *
 * The driver keeps contexts, queues, memory and events. Every call about the device, a program or
 * a kernel goes to oclnb/intercept/virtual, through the socket `gpu` in the layer's folder. Programs
 * and kernels are numbers that only that side knows, so none may ever reach the driver.
 */
#pragma once

#include "layer.h"

#define POSED(F)                                                                                   \
    F(1, Status, clGetPlatformInfo, Handle, QUERY)                                                 \
    F(3, Status, clGetDeviceInfo, Handle, QUERY)                                                   \
    F(26, Handle, clCreateProgramWithSource, Handle, Uint, const char **, Sizes, Status *)         \
    F(27, Handle, clCreateProgramWithBinary, Handle, Uint, const Handle *, Sizes, const char **,   \
      Status *, Status *)                                                                          \
    F(28, Status, clRetainProgram, Handle)                                                         \
    F(29, Status, clReleaseProgram, Handle)                                                        \
    F(30, Status, clBuildProgram, Handle, Uint, const Handle *, const char *, Built, void *)       \
    F(32, Status, clGetProgramInfo, Handle, QUERY)                                                 \
    F(33, Status, clGetProgramBuildInfo, Handle, Handle, QUERY)                                    \
    F(34, Handle, clCreateKernel, Handle, const char *, Status *)                                  \
    F(35, Status, clCreateKernelsInProgram, Handle, Uint, Handle *, Uint *)                        \
    F(36, Status, clRetainKernel, Handle)                                                          \
    F(37, Status, clReleaseKernel, Handle)                                                         \
    F(38, Status, clSetKernelArg, Handle, Uint, size_t, const void *)                              \
    F(39, Status, clGetKernelInfo, Handle, QUERY)                                                  \
    F(40, Status, clGetKernelWorkGroupInfo, Handle, Handle, QUERY)                                 \
    F(59, Status, clEnqueueNDRangeKernel, Handle, Handle, Uint, Sizes, Sizes, Sizes, EVENTS)       \
    F(65, void *, clGetExtensionFunctionAddress, const char *)                                     \
    F(84, Handle, clCreateUserEvent, Handle, Status *)                                             \
    F(85, Status, clSetUserEventStatus, Handle, Status)                                            \
    F(97, Handle, clCreateProgramWithBuiltInKernels, Handle, Uint, const Handle *, const char *,   \
      Status *)                                                                                    \
    F(98, Status, clCompileProgram, Handle, Uint, const Handle *, const char *, Uint,              \
      const Handle *, const char **, Built, void *)                                                \
    F(99, Handle, clLinkProgram, Handle, Uint, const Handle *, const char *, Uint, const Handle *, \
      Built, void *, Status *)                                                                     \
    F(101, Status, clGetKernelArgInfo, Handle, Uint, QUERY)                                        \
    F(107, void *, clGetExtensionFunctionAddressForPlatform, Handle, const char *)                 \
    F(134, Status, clSetKernelArgSVMPointer, Handle, Uint, const void *)                           \
    F(135, Status, clSetKernelExecInfo, Handle, Uint, size_t, const void *)                        \
    F(136, Status, clGetKernelSubGroupInfoKHR, Handle, Handle, Uint, size_t, const void *, size_t, \
      void *, size_t *)                                                                            \
    F(137, Handle, clCloneKernel, Handle, Status *)                                                \
    F(138, Handle, clCreateProgramWithIL, Handle, const void *, size_t, Status *)                  \
    F(142, Status, clGetKernelSubGroupInfo, Handle, Handle, Uint, size_t, const void *, size_t,    \
      void *, size_t *)                                                                            \
    F(144, Status, clSetProgramReleaseCallback, Handle, Built, void *)                             \
    F(145, Status, clSetProgramSpecializationConstant, Handle, Uint, size_t, const void *)

#define LEFT_TO_THE_DRIVER(F)                                                                      \
    F(6, Status, clRetainContext, Handle)                                                          \
    F(7, Status, clReleaseContext, Handle)                                                         \
    F(8, Status, clGetContextInfo, Handle, QUERY)                                                  \
    F(9, Handle, clCreateCommandQueue, Handle, Handle, Bits, Status *)                             \
    F(11, Status, clReleaseCommandQueue, Handle)                                                   \
    F(12, Status, clGetCommandQueueInfo, Handle, QUERY)                                            \
    F(14, Handle, clCreateBuffer, Handle, Bits, size_t, void *, Status *)                          \
    F(17, Status, clRetainMemObject, Handle)                                                       \
    F(18, Status, clReleaseMemObject, Handle)                                                      \
    F(20, Status, clGetMemObjectInfo, Handle, QUERY)                                               \
    F(21, Status, clGetImageInfo, Handle, QUERY)                                                   \
    F(25, Status, clGetSamplerInfo, Handle, QUERY)                                                 \
    F(41, Status, clWaitForEvents, Uint, const Handle *)                                           \
    F(44, Status, clReleaseEvent, Handle)                                                          \
    F(46, Status, clFlush, Handle)                                                                 \
    F(47, Status, clFinish, Handle)                                                                \
    F(48, Status, clEnqueueReadBuffer, Handle, Handle, Uint, size_t, size_t, void *, EVENTS)       \
    F(49, Status, clEnqueueWriteBuffer, Handle, Handle, Uint, size_t, size_t, void *, EVENTS)      \
    F(50, Status, clEnqueueCopyBuffer, Handle, Handle, Handle, size_t, size_t, size_t, EVENTS)     \
    F(54, Status, clEnqueueCopyImageToBuffer, Handle, Handle, Handle, Sizes, Sizes, size_t,        \
      EVENTS)                                                                                      \
    F(55, Status, clEnqueueCopyBufferToImage, Handle, Handle, Handle, size_t, Sizes, Sizes,        \
      EVENTS)                                                                                      \
    F(105, Status, clEnqueueMarkerWithWaitList, Handle, EVENTS)

typedef struct {
    POSED(MEMBER) LEFT_TO_THE_DRIVER(MEMBER)
} DriverFunctions;
extern DriverFunctions driver;

#define POSED_PROTOTYPE(slot, result, function, ...) result virtual_##function(__VA_ARGS__);
POSED(POSED_PROTOTYPE)

/* virtual.c. Each request has a connection of its own, as server.py describes. */

typedef struct {
    Status status;
    size_t size;
    char *bytes; /* The caller frees them. */
} Reply;

int begin_request(const char *name, const Word *words, size_t count);
void send_field(int connection, const void *bytes, size_t size);
Reply end_request(int connection);
_Noreturn void end_program(const char *why, Status status);
