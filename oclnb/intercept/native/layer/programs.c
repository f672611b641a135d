/* Sources, build options, kernels and their arguments. */
#include "layer.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_DEVICES 256
#define MOST_INPUTS 1024
#define NVIDIA 0x10DE

/* Writes the source down, and says whether there is one. */
static bool log_build(Handle program, const char *options)
{
    char folder[PATH_MAX];
    Text text = {0};
    text_add(&text, options);
    text_add(&text, getcwd(folder, sizeof folder));
    size_t source_start = text.size;
    text_add_info(&text, next.clGetProgramInfo, program, CL_PROGRAM_SOURCE);
    bool has_source = text.size > source_start + 1;
    log_text(BUILD, WORDS(WORD(program)), &text);
    if (settings.kernel) /* The program may delete its headers as soon as they are compiled. */
        wait_for_reader();
    return has_source;
}

/* Most drivers tell the names of a kernel's parameters only if they were asked to keep them. */
static char *with_argument_names(const char *options)
{
    char *changed;
    int length = asprintf(&changed, "%s -cl-kernel-arg-info", options ? options : "");
    return length < 0 ? NULL : changed;
}

/* That option makes NVIDIA's compiler fail on a kernel that has no parameters. */
static bool option_may_be_at_fault(Handle program)
{
    Handle devices[MOST_DEVICES];
    Uint vendor = 0;
    if (next.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, NULL) ==
        CL_SUCCESS)
        next.clGetDeviceInfo(devices[0], CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
    return vendor == NVIDIA;
}

static Status build(Handle program, bool has_source, Uint count, const Handle *devices,
                    const char *options, Built built, void *user)
{
    bool risky = has_source && option_may_be_at_fault(program);
    /* A second attempt would call the program back twice. */
    char *changed = has_source && !(risky && built) ? with_argument_names(options) : NULL;
    Status status = next.clBuildProgram(program, count, devices, changed ? changed : options, built,
                                        user);
    if (status != CL_SUCCESS && changed && risky)
        status = next.clBuildProgram(program, count, devices, options, built, user);
    free(changed);
    return status;
}

Status hook_clBuildProgram(Handle program, Uint count, const Handle *devices, const char *options,
                           Built built, void *user)
{
    bool has_source = log_build(program, options);
    offer_to_replace(program, count, devices); /* First, as `built` may already make kernels. */
    return build(program, has_source, count, devices, options, built, user);
}

Status build_edited(Handle program, Uint count, const Handle *devices, const char *options)
{
    return build(program, log_build(program, options), count, devices, options, NULL, NULL);
}

Status hook_clCompileProgram(Handle program, Uint count, const Handle *devices, const char *options,
                             Uint header_count, const Handle *headers, const char **names,
                             Built built, void *user)
{
    for (Uint i = 0; headers && names && i < header_count; i++) {
        Text text = {0};
        text_add(&text, names[i]);
        text_add_info(&text, next.clGetProgramInfo, headers[i], CL_PROGRAM_SOURCE);
        log_text(HEADER, WORDS(WORD(program)), &text);
    }
    bool safe = log_build(program, options) && !option_may_be_at_fault(program);
    char *changed = safe ? with_argument_names(options) : NULL;
    Status status = next.clCompileProgram(program, count, devices, changed ? changed : options,
                                          header_count, headers, names, built, user);
    free(changed);
    return status;
}

Handle hook_clLinkProgram(Handle context, Uint count, const Handle *devices, const char *options,
                          Uint input_count, const Handle *inputs, Built built, void *user,
                          Status *status)
{
    Handle program = next.clLinkProgram(context, count, devices, options, input_count, inputs,
                                        built, user, status);
    Word words[1 + MOST_INPUTS] = {WORD(program)};
    size_t length = 1;
    for (; program && length <= input_count && length <= MOST_INPUTS; length++)
        words[length] = WORD(inputs[length - 1]);
    if (program) {
        log_record(LINK, words, length, NULL, 0);
        offer_to_replace(program, count, devices);
    }
    return program;
}

/* FNV-1a. By this the reader knows the source of a binary that the process has built itself. */
static Word hash_of(const char *bytes, size_t size)
{
    Word hash = 0xCBF29CE484222325u;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001B3u;
    return hash;
}

Status hook_clGetProgramInfo(Handle program, QUERY)
{
    Status status = next.clGetProgramInfo(program, name, size, value, size_out);
    size_t sizes[MOST_DEVICES], length = 0;
    if (status == CL_SUCCESS && name == CL_PROGRAM_BINARIES && value)
        next.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &length);
    const char **binaries = value;
    for (size_t i = 0; i < length / sizeof *sizes && i < MOST_DEVICES; i++)
        if (binaries[i] && sizes[i])
            log_record(TO_BINARY, WORDS(WORD(program), hash_of(binaries[i], sizes[i])), NULL, 0);
    return status;
}

Handle hook_clCreateProgramWithBinary(Handle context, Uint count, const Handle *devices,
                                      Sizes sizes, const char **binaries, Status *statuses,
                                      Status *status)
{
    Handle program =
        next.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, status);
    if (program && count && sizes && binaries && *binaries)
        log_record(FROM_BINARY, WORDS(WORD(program), hash_of(*binaries, *sizes)), NULL, 0);
    return program;
}

static void log_kernel(Handle kernel, Handle program)
{
    Uint parameters = 0;
    Handle devices[MOST_DEVICES] = {0};
    size_t required[3] = {0};
    next.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof parameters, &parameters, NULL);
    next.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, NULL);
    next.clGetKernelWorkGroupInfo(kernel, devices[0], CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                  sizeof required, required, NULL);
    Text text = {0};
    text_add_info(&text, next.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    Status status = CL_SUCCESS;
    for (Uint i = 0; i < parameters; i++) {
        char name[1024] = "";
        if (status == CL_SUCCESS)
            status = next.clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_NAME, sizeof name - 1, name,
                                             NULL);
        text_add(&text, name);
    }
    log_text(KERNEL, WORDS(WORD(kernel), WORD(program), required[0]), &text);
}

Handle hook_clCreateKernel(Handle program, const char *name, Status *status)
{
    program = edited_or_own(program);
    Handle kernel = next.clCreateKernel(program, name, status);
    if (kernel)
        log_kernel(kernel, program);
    return kernel;
}

Status hook_clCreateKernelsInProgram(Handle program, Uint room, Handle *kernels, Uint *count_out)
{
    Uint own_count = 0, *count = count_out ? count_out : &own_count;
    program = edited_or_own(program);
    Status status = next.clCreateKernelsInProgram(program, room, kernels, count);
    for (Uint i = 0; status == CL_SUCCESS && kernels && i < *count && i < room; i++)
        log_kernel(kernels[i], program);
    return status;
}

Handle hook_clCloneKernel(Handle original, Status *status)
{
    Handle kernel = next.clCloneKernel(original, status);
    if (kernel)
        log_record(CLONE, WORDS(WORD(kernel), WORD(original)), NULL, 0);
    return kernel;
}

Status hook_clSetKernelArg(Handle kernel, Uint index, size_t size, const void *value)
{
    Status status = next.clSetKernelArg(kernel, index, size, value);
    if (status == CL_SUCCESS)
        log_record(ARGUMENT, WORDS(WORD(kernel), index, size, false), value, value ? size : 0);
    return status;
}

Status hook_clSetKernelArgSVMPointer(Handle kernel, Uint index, const void *pointer)
{
    Status status = next.clSetKernelArgSVMPointer(kernel, index, pointer);
    if (status == CL_SUCCESS)
        log_record(ARGUMENT, WORDS(WORD(kernel), index, sizeof pointer, true), &pointer,
                   sizeof pointer);
    return status;
}
