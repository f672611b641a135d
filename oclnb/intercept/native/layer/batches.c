/* Calls that enqueue several commands under one event: migrations, and command buffers.
 *
 * Each command is written down as a PART of a batch, and each enqueuing as a BATCH. Command buffers
 * are an extension, so the program is handed our functions when it looks up the driver's. Any other
 * extension is called straight into the driver, and all that shows is that it was looked up.
 */
#include "layer.h"

#include <stdatomic.h>

#define CONTENT_UNDEFINED 2 /* A migration that moves no data. */
/* From this version of command buffers on, all commands start with the same parameters. */
#define STEADY_VERSION (9 << 12 | 5)

/* The parameters that start and end each command of a command buffer. */
#define HEAD Handle batch, Handle queue, const Bits *properties
#define TAIL Uint waits, const Uint *wait_list, Uint *sync_point, Handle *handle
#define PASS(...) batch, queue, properties, __VA_ARGS__, waits, wait_list, sync_point, handle

static void log_batch(Word batch, const char *name)
{
    log_record(NEW_BATCH, WORDS(batch), name, strlen(name));
}

static Status log_part(Status status, Word batch, RecordType type, const Word *words, size_t count)
{
    Word all[2 + LAUNCH_WORDS] = {batch, type};
    memcpy(all + 2, words, count * sizeof *words);
    if (status == CL_SUCCESS)
        log_record(PART, all, 2 + count, NULL, 0);
    return status;
}

/* A size of 0, or none, stands for the whole object. A thread has one migration at a time. */
static Status end_migration(Call *call, Status status, Uint count, const void *const *objects,
                            Sizes sizes, Bits flags)
{
    Word batch = WORD(&calls_open), moves = !(flags & CONTENT_UNDEFINED);
    log_batch(batch, "migration");
    for (Uint i = 0; status == CL_SUCCESS && i < count; i++)
        log_part(status, batch, MIGRATE, WORDS(WORD(objects[i]), sizes ? sizes[i] : 0, moves));
    return end_call(call, status, BATCH, WORDS(batch));
}

Status hook_clEnqueueMigrateMemObjects(Handle queue, Uint count, const Handle *memories, Bits flags,
                                       EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueMigrateMemObjects(queue, count, memories, flags, ON);
    return end_migration(&call, status, count, (const void *const *)memories, NULL, flags);
}

Status hook_clEnqueueSVMMigrateMem(Handle queue, Uint count, const void **pointers, Sizes sizes,
                                   Bits flags, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueSVMMigrateMem(queue, count, pointers, sizes, flags, ON);
    return end_migration(&call, status, count, pointers, sizes, flags);
}

/* Starts our function for one of the extension's, in which DRIVERS calls the driver's own. */
#define OURS(result, function, ...)                                                                \
    static _Atomic(void *) drivers_##function;                                                     \
    static result our_##function(__VA_ARGS__)
#define DRIVERS(function) ((__typeof__(&our_##function))drivers_##function)

OURS(Handle, clCreateCommandBufferKHR, Uint count, const Handle *queues, const Bits *properties,
     Status *status)
{
    Handle batch = DRIVERS(clCreateCommandBufferKHR)(count, queues, properties, status);
    if (batch)
        log_batch(WORD(batch), "command buffer");
    return batch;
}

static Status (*_Atomic command_buffer_info)(Handle, QUERY);

OURS(Status, clEnqueueCommandBufferKHR, Uint count, Handle *queues, Handle batch, EVENTS)
{
    Handle own[64] = {0};
    if (!count && command_buffer_info)
        command_buffer_info(batch, CL_COMMAND_BUFFER_QUEUES_KHR, sizeof own, own, NULL);
    Call call;
    begin_command(&call, count && queues ? *queues : *own, event);
    /* PoCL's event starts only after the last command. */
    if (settings.timed && call.target)
        next.clEnqueueMarkerWithWaitList(call.target, waits, wait_list, &call.since);
    Status status = DRIVERS(clEnqueueCommandBufferKHR)(count, queues, batch, ON);
    return end_call(&call, status, BATCH, WORDS(WORD(batch)));
}

OURS(Status, clCommandNDRangeKernelKHR, HEAD, Handle kernel, Uint dimensions, Sizes offset,
     Sizes global, Sizes local, TAIL)
{
    Word launch[LAUNCH_WORDS];
    describe_launch(launch, kernel, dimensions, offset, global, local);
    Status status =
        DRIVERS(clCommandNDRangeKernelKHR)(PASS(kernel, dimensions, offset, global, local));
    return log_part(status, WORD(batch), LAUNCH, launch, LAUNCH_WORDS);
}

/* These have the words of the same commands in commands.c. */
#define TRANSFER(function, arguments, type, ...)                                                   \
    return log_part(DRIVERS(function)(PASS arguments), WORD(batch), type, WORDS(__VA_ARGS__))

OURS(Status, clCommandCopyBufferKHR, HEAD, Handle from, Handle to, size_t from_offset,
     size_t to_offset, size_t size, TAIL)
{
    TRANSFER(clCommandCopyBufferKHR, (from, to, from_offset, to_offset, size), COPY, WORD(to), size,
             0);
}

OURS(Status, clCommandCopyBufferRectKHR, HEAD, Handle from, Handle to, Sizes from_origin,
     Sizes to_origin, Sizes region, size_t from_row, size_t from_slice, size_t to_row,
     size_t to_slice, TAIL)
{
    TRANSFER(clCommandCopyBufferRectKHR,
             (from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice),
             COPY, WORD(to), volume(region), 0);
}

OURS(Status, clCommandCopyImageKHR, HEAD, Handle from, Handle to, Sizes from_origin,
     Sizes to_origin, Sizes region, TAIL)
{
    TRANSFER(clCommandCopyImageKHR, (from, to, from_origin, to_origin, region), COPY, WORD(to),
             volume(region), WORD(to));
}

OURS(Status, clCommandCopyImageToBufferKHR, HEAD, Handle image, Handle buffer, Sizes origin,
     Sizes region, size_t offset, TAIL)
{
    TRANSFER(clCommandCopyImageToBufferKHR, (image, buffer, origin, region, offset), COPY,
             WORD(buffer), volume(region), WORD(image));
}

OURS(Status, clCommandCopyBufferToImageKHR, HEAD, Handle buffer, Handle image, size_t offset,
     Sizes origin, Sizes region, TAIL)
{
    TRANSFER(clCommandCopyBufferToImageKHR, (buffer, image, offset, origin, region), COPY,
             WORD(image), volume(region), WORD(image));
}

OURS(Status, clCommandFillBufferKHR, HEAD, Handle buffer, const void *pattern, size_t pattern_size,
     size_t offset, size_t size, TAIL)
{
    TRANSFER(clCommandFillBufferKHR, (buffer, pattern, pattern_size, offset, size), FILL,
             WORD(buffer), size, 0);
}

OURS(Status, clCommandFillImageKHR, HEAD, Handle image, const void *colour, Sizes origin,
     Sizes region, TAIL)
{
    TRANSFER(clCommandFillImageKHR, (image, colour, origin, region), FILL, WORD(image),
             volume(region), WORD(image));
}

OURS(Status, clCommandSVMMemcpyKHR, HEAD, void *to, const void *from, size_t size, TAIL)
{
    TRANSFER(clCommandSVMMemcpyKHR, (to, from, size), SVM_COPY, WORD(to), false, WORD(from), size);
}

OURS(Status, clCommandSVMMemFillKHR, HEAD, void *pointer, const void *pattern, size_t pattern_size,
     size_t size, TAIL)
{
    TRANSFER(clCommandSVMMemFillKHR, (pointer, pattern, pattern_size, size), FILL, WORD(pointer),
             size, 0);
}

#define ENTRY(function, always) {#function, (void *)our_##function, &drivers_##function, always}
static const struct {
    const char *name;
    void *ours;
    _Atomic(void *) *drivers;
    bool in_any_version;
} stand_ins[] = {
    ENTRY(clCreateCommandBufferKHR, true),       ENTRY(clEnqueueCommandBufferKHR, true),
    ENTRY(clCommandNDRangeKernelKHR, true),      ENTRY(clCommandCopyBufferKHR, false),
    ENTRY(clCommandCopyBufferRectKHR, false),    ENTRY(clCommandCopyImageKHR, false),
    ENTRY(clCommandCopyImageToBufferKHR, false), ENTRY(clCommandCopyBufferToImageKHR, false),
    ENTRY(clCommandFillBufferKHR, false),        ENTRY(clCommandFillImageKHR, false),
    ENTRY(clCommandSVMMemcpyKHR, false),         ENTRY(clCommandSVMMemFillKHR, false),
};

static bool has_steady_version(Handle platform)
{
    struct {
        Uint version;
        char name[64];
    } all[256];
    Handle device = NULL;
    size_t size = 0;
    if (!platform || next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) ||
        next.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof all, all, &size))
        return false;
    for (size_t i = 0; i < size / sizeof *all; i++)
        if (strcmp(all[i].name, "cl_khr_command_buffer") == 0)
            return all[i].version >= STEADY_VERSION;
    return false;
}

static bool starts_with(const char *name, const char *start)
{
    return strncmp(name, start, strlen(start)) == 0;
}

static void *drivers_function(Handle platform, const char *name)
{
    return platform ? next.clGetExtensionFunctionAddressForPlatform(platform, name)
                    : next.clGetExtensionFunctionAddress(name);
}

/* Each of ours serves the first driver that is asked for it. */
static void *ours_or_drivers(void *function, Handle platform, const char *name)
{
    if (!function)
        return NULL;
    for (size_t i = 0; i < LENGTH(stand_ins); i++) {
        void *first = NULL;
        if (strcmp(name, stand_ins[i].name) == 0 &&
            (stand_ins[i].in_any_version || has_steady_version(platform)) &&
            (atomic_compare_exchange_strong(stand_ins[i].drivers, &first, function) ||
             first == function)) {
            if (stand_ins[i].drivers == &drivers_clEnqueueCommandBufferKHR)
                command_buffer_info = drivers_function(platform, "clGetCommandBufferInfoKHR");
            return stand_ins[i].ours;
        }
    }
    if (starts_with(name, "clEnqueue") || starts_with(name, "clRemapCommandBuffer") ||
        (starts_with(name, "clCommand") && !starts_with(name, "clCommandBarrier")))
        log_record(LOOKED_UP, WORDS(0), name, strlen(name));
    return function;
}

void *hook_clGetExtensionFunctionAddress(const char *name)
{
    return ours_or_drivers(next.clGetExtensionFunctionAddress(name), NULL, name);
}

void *hook_clGetExtensionFunctionAddressForPlatform(Handle platform, const char *name)
{
    void *function = next.clGetExtensionFunctionAddressForPlatform(platform, name);
    return ours_or_drivers(function, platform, name);
}
