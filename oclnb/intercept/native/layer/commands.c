/* Transfers and launches. */
#include "layer.h"

/* A failed call may have been given null pointers. */
#define THREE(sizes) (sizes) ? (sizes)[0] : 0, (sizes) ? (sizes)[1] : 0, (sizes) ? (sizes)[2] : 0

Word volume(Sizes region)
{
    return region ? (Word)region[0] * region[1] * region[2] : 0;
}

/* A blocking call is where many programs wait for the device, and the last thing that some do. */
static Status end_transfer(Call *call, Status status, Uint blocking, RecordType type,
                           const Word *words, size_t count)
{
    end_call(call, status, type, words, count);
    if (blocking)
        collect_times();
    return status;
}

/* Each read has a write with the same parameters, which gets the same hook. */
#define LINEAR(function, type)                                                                     \
    Status hook_##function(Handle queue, Handle buffer, Uint blocking, size_t offset, size_t size, \
                           void *host, EVENTS)                                                     \
    {                                                                                              \
        Call call;                                                                                 \
        begin_command(&call, queue, event);                                                        \
        Status status = next.function(queue, buffer, blocking, offset, size, host, ON);            \
        return end_transfer(&call, status, blocking, type,                                         \
                            WORDS(WORD(buffer), blocking, WORD(host), offset, size));              \
    }
LINEAR(clEnqueueReadBuffer, READ)
LINEAR(clEnqueueWriteBuffer, WRITE)

#define RECTANGLE(function, type)                                                                  \
    Status hook_##function(Handle queue, Handle buffer, Uint blocking, Sizes origin,               \
                           Sizes host_origin, Sizes region, size_t row, size_t slice,              \
                           size_t host_row, size_t host_slice, void *host, EVENTS)                 \
    {                                                                                              \
        Call call;                                                                                 \
        begin_command(&call, queue, event);                                                        \
        Status status = next.function(queue, buffer, blocking, origin, host_origin, region, row,   \
                                      slice, host_row, host_slice, host, ON);                      \
        return end_transfer(&call, status, blocking, type,                                         \
                            WORDS(WORD(buffer), blocking, WORD(host), THREE(origin),               \
                                  THREE(host_origin), THREE(region), row, slice, host_row,         \
                                  host_slice));                                                    \
    }
RECTANGLE(clEnqueueReadBufferRect, READ_RECT)
RECTANGLE(clEnqueueWriteBufferRect, WRITE_RECT)

#define PIXELS(function, type)                                                                     \
    Status hook_##function(Handle queue, Handle image, Uint blocking, Sizes origin, Sizes region,  \
                           size_t row, size_t slice, void *host, EVENTS)                           \
    {                                                                                              \
        Call call;                                                                                 \
        begin_command(&call, queue, event);                                                        \
        Status status = next.function(queue, image, blocking, origin, region, row, slice, host,    \
                                      ON);                                                         \
        return end_transfer(&call, status, blocking, type,                                         \
                            WORDS(WORD(image), blocking, WORD(host), THREE(region)));              \
    }
PIXELS(clEnqueueReadImage, READ_IMAGE)
PIXELS(clEnqueueWriteImage, WRITE_IMAGE)

void *hook_clEnqueueMapBuffer(Handle queue, Handle buffer, Uint blocking, Bits flags, size_t offset,
                              size_t size, EVENTS, Status *status)
{
    Call call;
    begin_command(&call, queue, event);
    void *host = next.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, ON, status);
    end_transfer(&call, host ? CL_SUCCESS : CL_INVALID_VALUE, blocking, MAP,
                 WORDS(WORD(buffer), WORD(host), flags, offset, size));
    return host;
}

void *hook_clEnqueueMapImage(Handle queue, Handle image, Uint blocking, Bits flags, Sizes origin,
                             Sizes region, size_t *row, size_t *slice, EVENTS, Status *status)
{
    Call call;
    begin_command(&call, queue, event);
    void *host = next.clEnqueueMapImage(queue, image, blocking, flags, origin, region, row, slice,
                                        ON, status);
    end_transfer(&call, host ? CL_SUCCESS : CL_INVALID_VALUE, blocking, MAP_IMAGE,
                 WORDS(WORD(image), WORD(host), flags, volume(region)));
    return host;
}

Status hook_clEnqueueUnmapMemObject(Handle queue, Handle memory, void *host, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueUnmapMemObject(queue, memory, host, ON);
    return end_call(&call, status, UNMAP, WORDS(WORD(memory), WORD(host)));
}

Status hook_clEnqueueSVMMap(Handle queue, Uint blocking, Bits flags, void *pointer, size_t size,
                            EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueSVMMap(queue, blocking, flags, pointer, size, ON);
    return end_transfer(&call, status, blocking, MAP,
                        WORDS(WORD(pointer), WORD(pointer), flags, 0, size));
}

Status hook_clEnqueueSVMUnmap(Handle queue, void *pointer, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueSVMUnmap(queue, pointer, ON);
    return end_call(&call, status, UNMAP, WORDS(WORD(pointer), WORD(pointer)));
}

/* A copy or a fill is written down as its target, a count, and the image whose pixels that counts,
 * if it does not count bytes. */

Status hook_clEnqueueCopyBuffer(Handle queue, Handle from, Handle to, size_t from_offset,
                                size_t to_offset, size_t size, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size, ON);
    return end_call(&call, status, COPY, WORDS(WORD(to), size, 0));
}

Status hook_clEnqueueCopyBufferRect(Handle queue, Handle from, Handle to, Sizes from_origin,
                                    Sizes to_origin, Sizes region, size_t from_row,
                                    size_t from_slice, size_t to_row, size_t to_slice, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueCopyBufferRect(queue, from, to, from_origin, to_origin, region,
                                                 from_row, from_slice, to_row, to_slice, ON);
    return end_call(&call, status, COPY, WORDS(WORD(to), volume(region), 0));
}

Status hook_clEnqueueCopyImage(Handle queue, Handle from, Handle to, Sizes from_origin,
                               Sizes to_origin, Sizes region, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueCopyImage(queue, from, to, from_origin, to_origin, region, ON);
    return end_call(&call, status, COPY, WORDS(WORD(to), volume(region), WORD(to)));
}

Status hook_clEnqueueCopyImageToBuffer(Handle queue, Handle image, Handle buffer, Sizes origin,
                                       Sizes region, size_t offset, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status =
        next.clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region, offset, ON);
    return end_call(&call, status, COPY, WORDS(WORD(buffer), volume(region), WORD(image)));
}

Status hook_clEnqueueCopyBufferToImage(Handle queue, Handle buffer, Handle image, size_t offset,
                                       Sizes origin, Sizes region, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status =
        next.clEnqueueCopyBufferToImage(queue, buffer, image, offset, origin, region, ON);
    return end_call(&call, status, COPY, WORDS(WORD(image), volume(region), WORD(image)));
}

Status hook_clEnqueueSVMMemcpy(Handle queue, Uint blocking, void *to, const void *from, size_t size,
                               EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueSVMMemcpy(queue, blocking, to, from, size, ON);
    return end_transfer(&call, status, blocking, SVM_COPY,
                        WORDS(WORD(to), blocking, WORD(from), size));
}

Status hook_clEnqueueFillBuffer(Handle queue, Handle buffer, const void *pattern,
                                size_t pattern_size, size_t offset, size_t size, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status =
        next.clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset, size, ON);
    return end_call(&call, status, FILL, WORDS(WORD(buffer), size, 0));
}

Status hook_clEnqueueFillImage(Handle queue, Handle image, const void *colour, Sizes origin,
                               Sizes region, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueFillImage(queue, image, colour, origin, region, ON);
    return end_call(&call, status, FILL, WORDS(WORD(image), volume(region), WORD(image)));
}

Status hook_clEnqueueSVMMemFill(Handle queue, void *pointer, const void *pattern,
                                size_t pattern_size, size_t size, EVENTS)
{
    Call call;
    begin_command(&call, queue, event);
    Status status = next.clEnqueueSVMMemFill(queue, pointer, pattern, pattern_size, size, ON);
    return end_call(&call, status, FILL, WORDS(WORD(pointer), size, 0));
}

Status hook_clEnqueueNativeKernel(Handle queue, void *function, void *arguments, size_t size,
                                  Uint count, const Handle *memories, const void **places, EVENTS)
{
    Call call;
    describe_site(WORD(function));
    begin_command(&call, queue, event);
    Status status =
        next.clEnqueueNativeKernel(queue, function, arguments, size, count, memories, places, ON);
    return end_call(&call, status, NATIVE, WORDS(WORD(function)));
}

void describe_launch(Word *words, Handle kernel, Uint dimensions, Sizes offset, Sizes global,
                     Sizes local)
{
    words[0] = WORD(kernel), words[1] = dimensions;
    for (Uint i = 0; i < 3; i++) {
        words[2 + i] = global && i < dimensions ? global[i] : 0;
        words[5 + i] = local && i < dimensions ? local[i] : 0;
        words[8 + i] = offset && i < dimensions ? offset[i] : 0;
    }
}

Status hook_clEnqueueNDRangeKernel(Handle queue, Handle kernel, Uint dimensions, Sizes offset,
                                   Sizes global, Sizes local, EVENTS)
{
    Word launch[LAUNCH_WORDS];
    describe_launch(launch, kernel, dimensions, offset, global, local);
    Capture capture = {0};
    if (settings.kernel)
        before_launch(&capture, queue, kernel, launch, LENGTH(launch), waits, wait_list);
    Call call;
    begin_command(&call, queue, event);
    Status status =
        next.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, ON);
    end_call(&call, status, LAUNCH, launch, LENGTH(launch));
    if (capture.answer)
        after_launch(&capture, queue, status);
    return status;
}

/* OpenCL defines a task as this launch. */
Status hook_clEnqueueTask(Handle queue, Handle kernel, EVENTS)
{
    const size_t one = 1;
    return hook_clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, waits, wait_list, event);
}
