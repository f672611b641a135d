/* Contexts get Intel's diagnostics and our callback, and queues get profiling. The program is
 * shown neither.
 */
#include "layer.h"

#include <stdatomic.h>

#define MOST_DEVICES 256
#define MOST_PROPERTIES 64
#define ALL_HINTS 7
#define HINT_PREFIX "Performance hint"

/* What the program asked of a context. It is never freed, as a driver may call back at any time. */
typedef struct Wish {
    struct Wish *older;
    _Atomic(Handle) context;
    Notify notify;
    void *user;
    intptr_t own_hints;
    bool diagnostics;
    size_t length; /* Of the properties, with their final zero. */
    intptr_t properties[MOST_PROPERTIES];
} Wish;

/* A queue whose profiling is ours, and the list of properties that the program gave for it. */
typedef struct {
    _Atomic(Handle) queue;
    size_t length;
    Bits properties[MOST_PROPERTIES];
} ForcedQueue;

static _Atomic(Wish *) wishes;
static ForcedQueue forced_queues[1021]; /* By their hash. */

static Status answer_with(const void *bytes, size_t needed, size_t size, void *value,
                          size_t *size_out)
{
    if (value && size < needed)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, bytes, needed);
    if (size_out)
        *size_out = needed;
    return CL_SUCCESS;
}

static void on_message(const char *text, const void *info, size_t size, void *user)
{
    const Wish *wish = user;
    Uint level = 0;
    if (info && size == sizeof level)
        memcpy(&level, info, size);
    const char *words = text ? text : "";
    Word thread = calls_open ? WORD(&calls_open) : 0;
    log_record(MESSAGE, WORDS(thread, level, WORD(wish->context), now_ns()), words, strlen(words));
    bool hint = wish->diagnostics && strncmp(words, HINT_PREFIX, strlen(HINT_PREFIX)) == 0;
    if (wish->notify && (!hint || (level & wish->own_hints)))
        wish->notify(text, info, size, wish->user);
}

static intptr_t value_of(const intptr_t *properties, intptr_t key)
{
    for (; properties && *properties; properties += 2)
        if (*properties == key)
            return properties[1];
    return 0;
}

/* NULL if there are too many properties, or no memory. */
static Wish *new_wish(const intptr_t *properties, Notify notify, void *user)
{
    size_t length = 0;
    while (properties && properties[length])
        length += 2;
    Wish *wish = length + 3 <= MOST_PROPERTIES ? calloc(1, sizeof *wish) : NULL;
    if (!wish)
        return NULL;
    wish->notify = notify;
    wish->user = user;
    wish->own_hints = value_of(properties, CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL);
    wish->length = properties ? length + 1 : 0;
    if (properties)
        memcpy(wish->properties, properties, length * sizeof *properties);
    wish->older = wishes;
    while (!atomic_compare_exchange_weak(&wishes, &wish->older, wish)) {
    }
    return wish;
}

static bool send_hints(Uint count, const Handle *devices)
{
    bool all = count && devices;
    for (Uint i = 0; all && i < count; i++) {
        Text extensions = {0};
        text_add_info(&extensions, next.clGetDeviceInfo, devices[i], CL_DEVICE_EXTENSIONS);
        all = extensions.bytes && strstr(extensions.bytes, "cl_intel_driver_diagnostics");
        free(extensions.bytes);
    }
    return all;
}

static Uint device_number(Handle device, Uint name)
{
    Uint number = 0;
    next.clGetDeviceInfo(device, name, sizeof number, &number, NULL);
    return number;
}

static void log_device(Handle device, bool diagnostics)
{
    Handle platform = NULL;
    Bits type = 0;
    next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    next.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    Text text = {0};
    text_add_info(&text, next.clGetDeviceInfo, device, CL_DEVICE_NAME);
    text_add_info(&text, next.clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    text_add_info(&text, next.clGetDeviceInfo, device, CL_DRIVER_VERSION);
    log_text(DEVICE,
             WORDS(WORD(device), diagnostics, type, device_number(device, CL_DEVICE_VENDOR_ID),
                   device_number(device, CL_DEVICE_HOST_UNIFIED_MEMORY),
                   device_number(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN),
                   diagnostics ? device_number(device, CL_DEVICE_IP_VERSION_INTEL) : 0),
             &text);
}

static Handle log_context(Handle context, Wish *wish)
{
    Handle devices[MOST_DEVICES];
    size_t size = 0;
    wish->context = context;
    if (!context || next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices,
                                          &size) != CL_SUCCESS || !size)
        return context;
    for (size_t i = 0; i < size / sizeof *devices; i++)
        log_device(devices[i], wish->diagnostics);
    log_record(CONTEXT, WORDS(WORD(context), WORD(devices[0])), NULL, 0);
    return context;
}

Handle hook_clCreateContext(const intptr_t *properties, Uint count, const Handle *devices,
                            Notify notify, void *user, Status *status)
{
    Wish *wish = new_wish(properties, notify, user);
    if (!wish)
        return next.clCreateContext(properties, count, devices, notify, user, status);
    intptr_t changed[MOST_PROPERTIES] = {CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL, ALL_HINTS};
    size_t length = 2;
    for (const intptr_t *pair = wish->properties; *pair; pair += 2) {
        if (*pair != CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL) {
            changed[length++] = pair[0];
            changed[length++] = pair[1];
        }
    }
    wish->diagnostics = send_hints(count, devices);
    const intptr_t *given = wish->diagnostics ? changed : properties;
    return log_context(next.clCreateContext(given, count, devices, on_message, wish, status), wish);
}

Handle hook_clCreateContextFromType(const intptr_t *properties, Bits type, Notify notify,
                                    void *user, Status *status)
{
    Handle platform = (Handle)value_of(properties, CL_CONTEXT_PLATFORM), devices[MOST_DEVICES];
    Uint count = 0;
    if (!platform)
        hook_clGetPlatformIDs(1, &platform, NULL);
    if (hook_clGetDeviceIDs(platform, type, MOST_DEVICES, devices, &count) == CL_SUCCESS &&
        count <= MOST_DEVICES && (settings.device >= 0 || send_hints(count, devices)))
        return hook_clCreateContext(properties, count, devices, notify, user, status);
    Wish *wish = new_wish(properties, notify, user);
    if (!wish)
        return next.clCreateContextFromType(properties, type, notify, user, status);
    Handle context = next.clCreateContextFromType(properties, type, on_message, wish, status);
    return log_context(context, wish);
}

Status hook_clGetContextInfo(Handle context, QUERY)
{
    const Wish *wish = name == CL_CONTEXT_PROPERTIES && context ? wishes : NULL;
    while (wish && wish->context != context)
        wish = wish->older;
    if (!wish || !wish->diagnostics)
        return next.clGetContextInfo(context, name, size, value, size_out);
    size_t needed = wish->length * sizeof *wish->properties;
    return answer_with(wish->properties, needed, size, value, size_out);
}

/* One driver may have several platforms, as Intel's has for a laptop with two of its GPUs. */
Status hook_clGetPlatformIDs(Uint room, Handle *platforms, Uint *count)
{
    Handle all[MOST_DEVICES] = {0};
    if (settings.device < 0 || settings.platform >= MOST_DEVICES || (platforms && !room))
        return next.clGetPlatformIDs(room, platforms, count);
    Status status = next.clGetPlatformIDs(MOST_DEVICES, all, NULL);
    if (status == CL_SUCCESS && platforms)
        *platforms = all[settings.platform];
    if (count)
        *count = status == CL_SUCCESS;
    return status;
}

Status hook_clGetDeviceIDs(Handle platform, Bits type, Uint room, Handle *devices, Uint *count)
{
    Handle all[MOST_DEVICES] = {0};
    if (settings.device < 0 || settings.device >= MOST_DEVICES || (devices && !room)) {
        Status found = next.clGetDeviceIDs(platform, type, room, devices, count);
        if (found == CL_DEVICE_NOT_FOUND && type & CL_DEVICE_TYPE_GPU)
            log_record(NO_GPU, WORDS(type), NULL, 0);
        return found;
    }
    if (!platform)
        hook_clGetPlatformIDs(1, &platform, NULL);
    Status status = next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, all, NULL);
    if (status == CL_SUCCESS && devices)
        *devices = all[settings.device];
    if (count)
        *count = status == CL_SUCCESS;
    return status;
}

static ForcedQueue *forced_slot(Handle queue)
{
    return &forced_queues[WORD(queue) % LENGTH(forced_queues)];
}

static Handle log_queue(Handle queue, Handle device, bool forced, const Bits *properties)
{
    calls_open--;
    ForcedQueue *slot = forced_slot(queue);
    if (queue && forced) {
        size_t length = 0;
        while (properties && properties[length])
            length += 2;
        slot->length = properties && length < MOST_PROPERTIES ? length + 1 : 0;
        if (slot->length)
            memcpy(slot->properties, properties, slot->length * sizeof *properties);
    }
    if (queue && (forced || slot->queue == queue))
        slot->queue = forced ? queue : NULL;
    if (queue)
        times_start();
    log_record(QUEUE, WORDS(WORD(&calls_open), WORD(queue), WORD(device), forced), NULL, 0);
    return queue;
}

Handle hook_clCreateCommandQueue(Handle context, Handle device, Bits properties, Status *status)
{
    Bits changed = properties | (settings.timed ? CL_QUEUE_PROFILING_ENABLE : 0);
    calls_open++;
    Handle queue = next.clCreateCommandQueue(context, device, changed, status);
    return log_queue(queue, device, changed != properties, NULL);
}

Handle hook_clCreateCommandQueueWithProperties(Handle context, Handle device,
                                               const Bits *properties, Status *status)
{
    Bits changed[MOST_PROPERTIES] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
    size_t length = 2;
    bool forced = settings.timed;
    for (const Bits *pair = properties; forced && pair && *pair; pair += 2) {
        if (*pair == CL_QUEUE_PROPERTIES) {
            changed[1] |= pair[1];
            forced = !(pair[1] & CL_QUEUE_PROFILING_ENABLE);
        } else {
            changed[length++] = pair[0];
            changed[length++] = pair[1];
            forced = length + 3 <= MOST_PROPERTIES;
        }
    }
    calls_open++;
    const Bits *given = forced ? changed : properties;
    Handle queue = next.clCreateCommandQueueWithProperties(context, device, given, status);
    return log_queue(queue, device, forced, properties);
}

Status hook_clGetCommandQueueInfo(Handle queue, QUERY)
{
    const ForcedQueue *slot = forced_slot(queue);
    bool forced = queue && slot->queue == queue;
    if (forced && name == CL_QUEUE_PROPERTIES_ARRAY &&
        next.clGetCommandQueueInfo(queue, name, 0, NULL, &(size_t){0}) == CL_SUCCESS)
        return answer_with(slot->properties, slot->length * sizeof(Bits), size, value, size_out);
    Status status = next.clGetCommandQueueInfo(queue, name, size, value, size_out);
    if (status == CL_SUCCESS && name == CL_QUEUE_PROPERTIES && value && forced)
        *(Bits *)value &= ~(Bits)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

Status hook_clGetEventProfilingInfo(Handle event, QUERY)
{
    Handle queue = NULL;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    if (queue && forced_slot(queue)->queue == queue)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return next.clGetEventProfilingInfo(event, name, size, value, size_out);
}
