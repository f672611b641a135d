/* Work that is passed on with no record of its own. Each call is counted, so that the report can
 * say what it leaves out.
 */
#include "layer.h"

static void log_gap(const char *function)
{
    log_record(GAP, WORDS(0), function, strlen(function));
}

#define COUNTED(function, ...)                                                                     \
    Status status = next.function(__VA_ARGS__, waits, wait_list, event);                           \
    if (status == CL_SUCCESS)                                                                      \
        log_gap(#function);                                                                        \
    return status

Status hook_clEnqueueMigrateMemObjects(Handle queue, Uint count, const Handle *memories, Bits flags,
                                       EVENTS)
{
    COUNTED(clEnqueueMigrateMemObjects, queue, count, memories, flags);
}

Status hook_clEnqueueSVMMigrateMem(Handle queue, Uint count, const void **pointers, Sizes sizes,
                                   Bits flags, EVENTS)
{
    COUNTED(clEnqueueSVMMigrateMem, queue, count, pointers, sizes, flags);
}

Status hook_clEnqueueNativeKernel(Handle queue, void *function, void *arguments, size_t size,
                                  Uint count, const Handle *memories, const void **places, EVENTS)
{
    COUNTED(clEnqueueNativeKernel, queue, function, arguments, size, count, memories, places);
}

/* The program calls these straight into the driver, so all that shows is that it can. */
static void *log_if_it_enqueues(void *function, const char *name)
{
    if (function && strncmp(name, "clEnqueue", strlen("clEnqueue")) == 0)
        log_record(GAP, WORDS(1), name, strlen(name));
    return function;
}

void *hook_clGetExtensionFunctionAddress(const char *name)
{
    return log_if_it_enqueues(next.clGetExtensionFunctionAddress(name), name);
}

void *hook_clGetExtensionFunctionAddressForPlatform(Handle platform, const char *name)
{
    return log_if_it_enqueues(next.clGetExtensionFunctionAddressForPlatform(platform, name), name);
}
