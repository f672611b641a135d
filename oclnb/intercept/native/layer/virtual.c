/* Passes calls about the device, programs and kernels on to the virtual GPU. */
#include "virtual.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" /* There is one device, so none is looked at. */

#define GONE "oclnb, which runs it, has ended"

enum { ASK_THE_DRIVER = 1, END_THE_PROGRAM = 2 }; /* Statuses of our own, as in requests.py. */

DriverFunctions driver;

bool virtual_start(void **table)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpu", settings.folder);
    if (access(path, F_OK) != 0)
        return false;
#define KEEP(slot, result, function, ...) driver.function = (result (*)(__VA_ARGS__))table[slot];
#define POSE(slot, result, function, ...) table[slot] = (void *)virtual_##function;
    POSED(KEEP) LEFT_TO_THE_DRIVER(KEEP) POSED(POSE)
    return true;
}

/* A program that ignored an error would go on with numbers that no kernel has made. */
_Noreturn void end_program(const char *why, Status status)
{
    fflush(stdout);
    if (why)
        fprintf(stderr, "The virtual GPU cannot go on: %s (error %d).\n", why, status);
    _exit(EXIT_FAILURE);
}

static void transfer(int connection, char *bytes, size_t size, bool sending)
{
    while (size) {
        ssize_t done = sending ? send(connection, bytes, size, MSG_NOSIGNAL)
                               : recv(connection, bytes, size, 0);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            end_program(GONE, errno);
        bytes += done, size -= (size_t)done;
    }
}

void send_field(int connection, const void *bytes, size_t size)
{
    transfer(connection, (char *)&(Word){size}, sizeof(Word), true);
    transfer(connection, (char *)bytes, size, true);
}

static void send_string(int connection, const char *string)
{
    send_field(connection, string, string ? strlen(string) : 0);
}

int begin_request(const char *name, const Word *words, size_t count)
{
    /* The folder's own path may be too long for the address of a socket. */
    int folder = open(settings.folder, O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/gpu", folder);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (connect(connection, (struct sockaddr *)&address, sizeof address) != 0)
        if (errno != EINTR)
            end_program(GONE, errno);
    close(folder);
    send_string(connection, name);
    send_field(connection, words, count * sizeof(Word));
    return connection;
}

Reply end_request(int connection)
{
    int64_t head[2];
    shutdown(connection, SHUT_WR);
    transfer(connection, (char *)head, sizeof head, false);
    Reply reply = {(Status)head[0], (size_t)head[1], calloc((size_t)head[1] + sizeof(Word), 1)};
    if (!reply.bytes)
        end_program("there is too little memory", CL_OUT_OF_HOST_MEMORY);
    transfer(connection, reply.bytes, reply.size, false);
    close(connection);
    if (reply.status == END_THE_PROGRAM)
        end_program(NULL, 0); /* The report says why. */
    return reply;
}

/* The three kinds of reply: a status alone, an object with it, and the answer to a query. */

static Handle object_from(int connection, Status *status)
{
    Reply reply = end_request(connection);
    Handle object;
    memcpy(&object, reply.bytes, sizeof object);
    free(reply.bytes);
    if (status)
        *status = reply.status;
    return object;
}

static Status status_from(int connection)
{
    Status status;
    object_from(connection, &status);
    return status;
}

static Status answer_from(int connection, size_t size, void *value, size_t *size_out)
{
    Reply reply = end_request(connection);
    if (reply.status == CL_SUCCESS && value && size < reply.size)
        reply.status = CL_INVALID_VALUE;
    if (reply.status == CL_SUCCESS && value)
        memcpy(value, reply.bytes, reply.size);
    if (reply.status == CL_SUCCESS && size_out)
        *size_out = reply.size;
    free(reply.bytes);
    return reply.status;
}

#define REQUEST(name, ...) begin_request(name, WORDS(__VA_ARGS__))
#define ANSWER(name, ...) answer_from(REQUEST(name, __VA_ARGS__), size, value, size_out)

Status virtual_clGetPlatformInfo(Handle platform, QUERY)
{
    Status status = ANSWER("platform_info", name);
    return status != ASK_THE_DRIVER
               ? status
               : driver.clGetPlatformInfo(platform, name, size, value, size_out);
}

Status virtual_clGetDeviceInfo(Handle device, QUERY)
{
    Status status = ANSWER("device_info", name);
    return status != ASK_THE_DRIVER ? status
                                    : driver.clGetDeviceInfo(device, name, size, value, size_out);
}

void *virtual_clGetExtensionFunctionAddress(const char *name)
{
    bool is_ours = name && strcmp(name, "clGetKernelSubGroupInfoKHR") == 0;
    return is_ours ? (void *)virtual_clGetKernelSubGroupInfo : NULL;
}

void *virtual_clGetExtensionFunctionAddressForPlatform(Handle platform, const char *name)
{
    return virtual_clGetExtensionFunctionAddress(name);
}

/* Programs. Each holds on to its context, which the reply to its last release names. */

static int begin_program(const char *name, Handle context)
{
    Handle device = NULL;
    driver.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    return REQUEST(name, WORD(context), WORD(device));
}

static Handle program_from(int connection, Handle context, Status *status)
{
    Handle program = object_from(connection, status);
    if (program)
        driver.clRetainContext(context);
    return program;
}

Handle virtual_clCreateProgramWithSource(Handle context, Uint count, const char **texts,
                                         Sizes lengths, Status *status)
{
    int connection = begin_program("from_source", context);
    for (Uint i = 0; texts && i < count && texts[i]; i++)
        send_field(connection, texts[i], lengths && lengths[i] ? lengths[i] : strlen(texts[i]));
    return program_from(connection, context, status);
}

Handle virtual_clCreateProgramWithBinary(Handle context, Uint count, const Handle *devices,
                                         Sizes lengths, const char **binaries, Status *statuses,
                                         Status *status)
{
    int connection = begin_program("from_binary", context);
    bool given = count && lengths && binaries && *binaries;
    send_field(connection, given ? *binaries : NULL, given ? *lengths : 0);
    Status own;
    Handle program = program_from(connection, context, &own);
    if (given && statuses)
        *statuses = own;
    if (status)
        *status = own;
    return program;
}

Handle virtual_clCreateProgramWithIL(Handle context, const void *code, size_t size, Status *status)
{
    return object_from(begin_program("from_spirv", context), status);
}

Handle virtual_clCreateProgramWithBuiltInKernels(Handle context, Uint count, const Handle *devices,
                                                 const char *names, Status *status)
{
    return object_from(begin_program("from_built_ins", context), status);
}

static Status release(const char *name, Handle object)
{
    Status status;
    Handle context = object_from(REQUEST(name, WORD(object)), &status);
    return context ? driver.clReleaseContext(context) : status;
}

Status virtual_clRetainProgram(Handle program)
{
    return status_from(REQUEST("retain_program", WORD(program)));
}

Status virtual_clReleaseProgram(Handle program)
{
    return release("release_program", program);
}

static int begin_build(const char *name, Handle program, const char *options)
{
    char folder[PATH_MAX];
    int connection = REQUEST(name, WORD(program));
    send_string(connection, options);
    send_string(connection, getcwd(folder, sizeof folder));
    return connection;
}

static Status end_build(int connection, Handle program, Built built, void *user)
{
    Status status = status_from(connection);
    if (built)
        built(program, user);
    return status;
}

Status virtual_clBuildProgram(Handle program, Uint count, const Handle *devices,
                              const char *options, Built built, void *user)
{
    return end_build(begin_build("build", program, options), program, built, user);
}

Status virtual_clCompileProgram(Handle program, Uint count, const Handle *devices,
                                const char *options, Uint header_count, const Handle *headers,
                                const char **names, Built built, void *user)
{
    int connection = begin_build("compile", program, options);
    for (Uint i = 0; headers && names && i < header_count; i++) {
        send_string(connection, names[i]);
        send_field(connection, &headers[i], sizeof *headers);
    }
    return end_build(connection, program, built, user);
}

Handle virtual_clLinkProgram(Handle context, Uint count, const Handle *devices, const char *options,
                             Uint input_count, const Handle *inputs, Built built, void *user,
                             Status *status)
{
    int connection = begin_program("link", context);
    send_string(connection, options);
    send_field(connection, inputs, inputs ? input_count * sizeof *inputs : 0);
    Handle program = program_from(connection, context, status);
    if (program && built)
        built(program, user);
    return program;
}

Status virtual_clGetProgramInfo(Handle program, QUERY)
{
    if (name != CL_PROGRAM_BINARIES)
        return ANSWER("program_info", WORD(program), name);
    if (value && size < sizeof(void *))
        return CL_INVALID_VALUE;
    if (size_out)
        *size_out = sizeof(void *);
    void *binary = value ? *(void **)value : NULL; /* The answer is a list of one place to fill. */
    return answer_from(REQUEST("program_info", WORD(program), name), SIZE_MAX, binary, NULL);
}

Status virtual_clGetProgramBuildInfo(Handle program, Handle device, QUERY)
{
    return ANSWER("build_info", WORD(program), name);
}

Status virtual_clSetProgramReleaseCallback(Handle program, Built released, void *user)
{
    return CL_INVALID_OPERATION; /* As on any device without program-scope destructors. */
}

Status virtual_clSetProgramSpecializationConstant(Handle program, Uint id, size_t size,
                                                  const void *value)
{
    return CL_INVALID_OPERATION; /* As on any device without SPIR-V. */
}

/* Kernels */

Handle virtual_clCreateKernel(Handle program, const char *name, Status *status)
{
    int connection = REQUEST("create_kernel", WORD(program));
    send_string(connection, name);
    return object_from(connection, status);
}

Status virtual_clCreateKernelsInProgram(Handle program, Uint room, Handle *kernels, Uint *count)
{
    size_t size = 0;
    int connection = REQUEST("create_kernels", WORD(program), kernels ? room : 0);
    Status status = answer_from(connection, room * sizeof *kernels, kernels, &size);
    if (status == CL_SUCCESS && count)
        *count = (Uint)(size / sizeof *kernels);
    return status;
}

Handle virtual_clCloneKernel(Handle kernel, Status *status)
{
    return object_from(REQUEST("clone_kernel", WORD(kernel)), status);
}

Status virtual_clRetainKernel(Handle kernel)
{
    return status_from(REQUEST("retain_kernel", WORD(kernel)));
}

Status virtual_clReleaseKernel(Handle kernel)
{
    return release("release_kernel", kernel);
}

Status virtual_clSetKernelArg(Handle kernel, Uint index, size_t size, const void *value)
{
    int connection = REQUEST("set_argument", WORD(kernel), index, size);
    send_field(connection, value, value ? size : 0);
    return status_from(connection);
}

Status virtual_clSetKernelArgSVMPointer(Handle kernel, Uint index, const void *pointer)
{
    return status_from(REQUEST("use_svm", WORD(kernel)));
}

Status virtual_clSetKernelExecInfo(Handle kernel, Uint name, size_t size, const void *value)
{
    return status_from(REQUEST("use_svm", WORD(kernel)));
}

Status virtual_clGetKernelInfo(Handle kernel, QUERY)
{
    return ANSWER("kernel_info", WORD(kernel), name);
}

Status virtual_clGetKernelWorkGroupInfo(Handle kernel, Handle device, QUERY)
{
    return ANSWER("group_info", WORD(kernel), name);
}

Status virtual_clGetKernelArgInfo(Handle kernel, Uint index, QUERY)
{
    return ANSWER("argument_info", WORD(kernel), index, name);
}

Status virtual_clGetKernelSubGroupInfo(Handle kernel, Handle device, Uint name, size_t given_size,
                                       const void *given, size_t size, void *value,
                                       size_t *size_out)
{
    int connection = REQUEST("sub_group_info", WORD(kernel), name, size);
    send_field(connection, given, given ? given_size : 0);
    return answer_from(connection, size, value, size_out);
}

Status virtual_clGetKernelSubGroupInfoKHR(Handle kernel, Handle device, Uint name,
                                          size_t given_size, const void *given, size_t size,
                                          void *value, size_t *size_out)
{
    return virtual_clGetKernelSubGroupInfo(kernel, device, name, given_size, given, size, value,
                                           size_out);
}
