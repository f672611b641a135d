/* The making of buffers, images, samplers and shared virtual memory. */
#include "layer.h"

static Handle end_creation(Call *call, Handle made, RecordType type, const Word *words,
                           size_t count)
{
    end_call(call, made ? CL_SUCCESS : CL_INVALID_VALUE, type, words, count);
    return made;
}

static Handle end_buffer(Call *call, Handle buffer, Bits flags, size_t size, void *host)
{
    return end_creation(call, buffer, BUFFER, WORDS(WORD(buffer), flags, size, WORD(host)));
}

size_t image_number(Handle image, Uint name)
{
    size_t number = 0;
    if (image && name == CL_MEM_SIZE)
        next.clGetMemObjectInfo(image, name, sizeof number, &number, NULL);
    else if (image)
        next.clGetImageInfo(image, name, sizeof number, &number, NULL);
    return number;
}

Uint memory_type(Handle memory)
{
    Uint type = 0;
    if (memory)
        next.clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL);
    return type;
}

static Handle end_image(Call *call, Handle image, Bits flags, void *host)
{
    Uint format[2] = {0};
    if (image)
        next.clGetImageInfo(image, CL_IMAGE_FORMAT, sizeof format, format, NULL);
    return end_creation(call, image, IMAGE,
                        WORDS(WORD(image), flags, image_number(image, CL_MEM_SIZE), WORD(host),
                              memory_type(image), format[0], format[1],
                              image_number(image, CL_IMAGE_ELEMENT_SIZE),
                              image_number(image, CL_IMAGE_DEPTH),
                              image_number(image, CL_IMAGE_HEIGHT),
                              image_number(image, CL_IMAGE_WIDTH)));
}

Handle hook_clCreateBuffer(Handle context, Bits flags, size_t size, void *host, Status *status)
{
    Call call;
    begin_creation(&call, context);
    Handle buffer = next.clCreateBuffer(context, flags, size, host, status);
    return end_buffer(&call, buffer, flags, size, host);
}

Handle hook_clCreateBufferWithProperties(Handle context, const Bits *properties, Bits flags,
                                         size_t size, void *host, Status *status)
{
    Call call;
    begin_creation(&call, context);
    Handle buffer =
        next.clCreateBufferWithProperties(context, properties, flags, size, host, status);
    return end_buffer(&call, buffer, flags, size, host);
}

Handle hook_clCreateSubBuffer(Handle parent, Bits flags, Uint type, Sizes region, Status *status)
{
    Call call;
    begin_creation(&call, NULL);
    Handle buffer = next.clCreateSubBuffer(parent, flags, type, region, status);
    if (!buffer)
        return end_creation(&call, NULL, SUB_BUFFER, WORDS(0));
    next.clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof call.target, &call.target, NULL);
    return end_creation(&call, buffer, SUB_BUFFER,
                        WORDS(WORD(buffer), WORD(parent), region[0], region[1]));
}

Handle hook_clCreateImage(Handle context, Bits flags, const void *format, const void *shape,
                          void *host, Status *status)
{
    Call call;
    begin_creation(&call, context);
    Handle image = next.clCreateImage(context, flags, format, shape, host, status);
    return end_image(&call, image, flags, host);
}

Handle hook_clCreateImageWithProperties(Handle context, const Bits *properties, Bits flags,
                                        const void *format, const void *shape, void *host,
                                        Status *status)
{
    Call call;
    begin_creation(&call, context);
    Handle image =
        next.clCreateImageWithProperties(context, properties, flags, format, shape, host, status);
    return end_image(&call, image, flags, host);
}

Handle hook_clCreateImage2D(Handle context, Bits flags, const void *format, size_t width,
                            size_t height, size_t pitch, void *host, Status *status)
{
    Call call;
    begin_creation(&call, context);
    Handle image = next.clCreateImage2D(context, flags, format, width, height, pitch, host, status);
    return end_image(&call, image, flags, host);
}

Handle hook_clCreateImage3D(Handle context, Bits flags, const void *format, size_t width,
                            size_t height, size_t depth, size_t row_pitch, size_t slice_pitch,
                            void *host, Status *status)
{
    Call call;
    begin_creation(&call, context);
    Handle image = next.clCreateImage3D(context, flags, format, width, height, depth, row_pitch,
                                        slice_pitch, host, status);
    return end_image(&call, image, flags, host);
}

static Handle log_sampler(Handle sampler)
{
    const Uint names[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE,
                          CL_SAMPLER_FILTER_MODE};
    Uint modes[3] = {0};
    for (size_t i = 0; sampler && i < LENGTH(names); i++)
        next.clGetSamplerInfo(sampler, names[i], sizeof *modes, modes + i, NULL);
    if (sampler)
        log_record(SAMPLER, WORDS(WORD(sampler), modes[0], modes[1], modes[2]), NULL, 0);
    return sampler;
}

Handle hook_clCreateSampler(Handle context, Uint normalised, Uint addressing, Uint filter,
                            Status *status)
{
    return log_sampler(next.clCreateSampler(context, normalised, addressing, filter, status));
}

Handle hook_clCreateSamplerWithProperties(Handle context, const Bits *properties, Status *status)
{
    return log_sampler(next.clCreateSamplerWithProperties(context, properties, status));
}

void *hook_clSVMAlloc(Handle context, Bits flags, size_t size, Uint alignment)
{
    Call call;
    begin_creation(&call, context);
    void *pointer = next.clSVMAlloc(context, flags, size, alignment);
    return end_creation(&call, pointer, SVM, WORDS(WORD(pointer), size));
}

/* Written down first, as another thread may get the same address as soon as it is free. */
void hook_clSVMFree(Handle context, void *pointer)
{
    log_record(SVM_FREE, WORDS(WORD(pointer)), NULL, 0);
    next.clSVMFree(context, pointer);
}

Status hook_clEnqueueSVMFree(Handle queue, Uint count, void **pointers, void *callback, void *user,
                             EVENTS)
{
    for (Uint i = 0; pointers && i < count; i++)
        log_record(SVM_FREE, WORDS(WORD(pointers[i])), NULL, 0);
    return next.clEnqueueSVMFree(queue, count, pointers, callback, user, waits, wait_list, event);
}
