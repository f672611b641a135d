/* The functions by which the loader takes the layer in. */
#include "layer.h"

#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))

Functions next;
Settings settings;

static char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? strdup(value) : NULL;
}

EXPORTED Status clGetLayerInfo(QUERY)
{
    const Uint version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof version))
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &version, sizeof version);
    if (size_out)
        *size_out = sizeof version;
    return CL_SUCCESS;
}

EXPORTED Status clInitLayer(Uint entries, void *const *target, Uint *entries_out, void ***table_out)
{
    static void *table[DISPATCH_ENTRIES];
    /* With two loaders in one process, the second would send the first one's calls astray. */
    if (settings.folder || !getenv("OCLNB_LAYER_FOLDER") || entries < DISPATCH_ENTRIES)
        return CL_INVALID_VALUE;
    const char *device = getenv("OCLNB_LAYER_DEVICE");
    settings = (Settings){
        .folder = variable("OCLNB_LAYER_FOLDER"),
        .kernel = variable("OCLNB_LAYER_KERNEL"),
        .timed = !getenv("OCLNB_LAYER_UNTIMED"),
        .replacing = getenv("OCLNB_LAYER_REPLACE"),
        .device = -1,
    };
    if (device)
        sscanf(device, "%d:%d", &settings.platform, &settings.device);
    /* ocl-icd cuts the variable at its colons, so child processes would get only the first. */
    const char *layers = getenv("OCLNB_LAYER_LIST");
    if (layers && strchr(layers, ':'))
        setenv("OPENCL_LAYERS", layers, 1);
    if (!settings.folder)
        return CL_INVALID_VALUE;

#define TAKE(slot, result, function, ...) next.function = (result (*)(__VA_ARGS__))table[slot];
#define GIVE(slot, result, function, ...) table[slot] = (void *)hook_##function;
    memcpy(table, target, sizeof table);
    if (virtual_start(table))
        settings.timed = false;
    HOOKED(TAKE) ONLY_CALLED(TAKE) HOOKED(GIVE)
    *entries_out = DISPATCH_ENTRIES;
    *table_out = table;

    log_start();
    calls_start(__builtin_return_address(0));
    return CL_SUCCESS;
}

/* Newer loaders, such as the one in pyopencl's wheel, reject a layer that lacks these two. */
EXPORTED Status clInitLayerWithProperties(Uint entries, void *const *target, Uint *entries_out,
                                          void ***table_out, const Bits *properties)
{
    (void)properties;
    return clInitLayer(entries, target, entries_out, table_out);
}

/* The loader stays until the process exits, and the exit handler in times.c has run by then. */
EXPORTED Status clDeinitLayer(void)
{
    return CL_SUCCESS;
}
