/* Sends a launch's memory to the virtual GPU, and puts back what the kernel changed.
 *
 * In the program's queue, a launch is two markers: the first tells when it may start, and the second
 * waits until it is done. The copies go through a queue of our own. launches.py has the other side.
 */
#include "virtual.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    CL_QUEUE_DEVICE = 0x1091,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    CL_MEM_OFFSET = 0x1108,
};

/* The reply to "prepare": the launch's number, then its samplers, then its buffers and images. */
typedef struct {
    Word number, samplers, memories;
    Handle handles[];
} Plan;

/* `MemoryFacts` in launches.py. A sub-buffer is a part of its `root`. A buffer has no sides. */
typedef struct {
    Handle root;
    size_t origin, size, sides[3];
    Uint format[2];
} Memory;

typedef struct {
    Plan *plan;
    Handle context, queue, ready, done;
} Launch;

static _Atomic long unset_user_events;
/* Two launches that are free to overlap may write different elements of one buffer. */
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

Handle virtual_clCreateUserEvent(Handle context, Status *status)
{
    Handle event = driver.clCreateUserEvent(context, status);
    unset_user_events += event != NULL;
    return event;
}

Status virtual_clSetUserEventStatus(Handle event, Status execution)
{
    Status status = driver.clSetUserEventStatus(event, execution);
    unset_user_events -= status == CL_SUCCESS;
    return status;
}

static void require(Status status)
{
    if (status != CL_SUCCESS)
        end_program("the driver that holds its memory refused a call about a launch", status);
}

#define GET(query, object, name, place)                                                            \
    require(driver.query(object, name, sizeof place, &place, NULL))

static Memory describe(Handle handle)
{
    Memory memory = {0};
    Uint type;
    GET(clGetMemObjectInfo, handle, CL_MEM_TYPE, type);
    if (type == CL_MEM_OBJECT_BUFFER) {
        GET(clGetMemObjectInfo, handle, CL_MEM_ASSOCIATED_MEMOBJECT, memory.root);
        GET(clGetMemObjectInfo, handle, CL_MEM_OFFSET, memory.origin);
        GET(clGetMemObjectInfo, handle, CL_MEM_SIZE, memory.size);
    } else {
        GET(clGetImageInfo, handle, CL_IMAGE_FORMAT, memory.format);
        GET(clGetImageInfo, handle, CL_IMAGE_ELEMENT_SIZE, memory.size);
        GET(clGetImageInfo, handle, CL_IMAGE_WIDTH, memory.sides[0]);
        GET(clGetImageInfo, handle, CL_IMAGE_HEIGHT, memory.sides[1]);
        memory.sides[2] = 1;
        memory.size *= memory.sides[0] * memory.sides[1];
    }
    memory.root = memory.root ? memory.root : handle;
    return memory;
}

/* Memory may forbid the host to touch it, but never the device to copy it. */
static void move(const Launch *launch, const Memory *memory, void *host, bool to_host)
{
    Status status;
    const size_t size = memory->size, corner[3] = {0}, *sides = memory->sides;
    Handle queue = launch->queue, root = memory->root;
    Handle copy = driver.clCreateBuffer(launch->context, CL_MEM_READ_WRITE, size, NULL, &status);
    require(status);
#define NOW 0, NULL, NULL
    if (!to_host)
        require(driver.clEnqueueWriteBuffer(queue, copy, true, 0, size, host, NOW));
    if (*sides && to_host)
        require(driver.clEnqueueCopyImageToBuffer(queue, root, copy, corner, sides, 0, NOW));
    else if (*sides)
        require(driver.clEnqueueCopyBufferToImage(queue, copy, root, 0, corner, sides, NOW));
    else if (to_host)
        require(driver.clEnqueueCopyBuffer(queue, root, copy, memory->origin, 0, size, NOW));
    else
        require(driver.clEnqueueCopyBuffer(queue, copy, root, 0, memory->origin, size, NOW));
    if (to_host)
        require(driver.clEnqueueReadBuffer(queue, copy, true, 0, size, host, NOW));
    require(driver.clFinish(queue));
    driver.clReleaseMemObject(copy);
}

/* For each memory, the reply has the start, size and bytes of what changed. Then comes printf's. */
static void emulate(const Launch *launch, const Handle *memories, size_t count)
{
    int connection = begin_request("launch", WORDS(launch->plan->number));
    for (size_t i = 0; i < count; i++) {
        Memory memory = describe(memories[i]);
        void *host = malloc(memory.size);
        require(host ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY);
        move(launch, &memory, host, true);
        send_field(connection, &memory, sizeof memory);
        send_field(connection, host, memory.size);
        free(host);
    }
    Reply reply = end_request(connection);
    char *rest = reply.bytes;
    for (size_t i = 0; i < count; i++) {
        Word change[2];
        memcpy(change, rest, sizeof change);
        Memory memory = describe(memories[i]);
        memory.origin += change[0], memory.size = change[1];
        if (memory.size)
            move(launch, &memory, rest + sizeof change, false);
        rest += sizeof change + memory.size;
    }
    if (*rest && fputs(rest, stdout) >= 0)
        fflush(stdout);
    free(reply.bytes);
}

static void *run(void *given)
{
    Launch *launch = given;
    const Handle *memories = launch->plan->handles + launch->plan->samplers;
    Status status = driver.clWaitForEvents(1, &launch->ready);
    pthread_mutex_lock(&one_at_a_time);
    if (status == CL_SUCCESS)
        emulate(launch, memories, launch->plan->memories);
    pthread_mutex_unlock(&one_at_a_time);
    for (size_t i = 0; i < launch->plan->memories; i++)
        driver.clReleaseMemObject(memories[i]);
    driver.clReleaseCommandQueue(launch->queue);
    driver.clReleaseEvent(launch->ready);
    driver.clSetUserEventStatus(launch->done, status);
    driver.clReleaseEvent(launch->done);
    free(launch->plan);
    free(launch);
    return NULL;
}

/* The program may release a launch's samplers and memory as soon as it is enqueued. */
static void secure_arguments(const Plan *plan)
{
    for (size_t i = 0; i < plan->samplers; i++) {
        Uint modes[3];
        GET(clGetSamplerInfo, plan->handles[i], CL_SAMPLER_NORMALIZED_COORDS, modes[0]);
        GET(clGetSamplerInfo, plan->handles[i], CL_SAMPLER_ADDRESSING_MODE, modes[1]);
        GET(clGetSamplerInfo, plan->handles[i], CL_SAMPLER_FILTER_MODE, modes[2]);
        const Word words[] = {plan->number, WORD(plan->handles[i]), modes[0], modes[1], modes[2]};
        free(end_request(begin_request("sampler", words, LENGTH(words))).bytes);
    }
    for (size_t i = 0; i < plan->memories; i++)
        require(driver.clRetainMemObject(plan->handles[plan->samplers + i]));
}

Status virtual_clEnqueueNDRangeKernel(Handle queue, Handle kernel, Uint dimensions, Sizes offset,
                                      Sizes global, Sizes local, EVENTS)
{
    int connection = begin_request("prepare", WORDS(WORD(kernel), dimensions));
    const Sizes lists[] = {global, local, offset};
    const size_t length = dimensions <= 3 ? dimensions * sizeof(size_t) : 0;
    for (size_t i = 0; i < LENGTH(lists); i++)
        send_field(connection, lists[i], lists[i] ? length : 0);
    Reply reply = end_request(connection);
    Handle ready = NULL, device;
    Status status = reply.status;
    if (status == CL_SUCCESS)
        status = driver.clEnqueueMarkerWithWaitList(queue, waits, wait_list, &ready);
    if (status != CL_SUCCESS) {
        free(reply.bytes);
        return status;
    }
    Launch *launch = malloc(sizeof *launch);
    require(launch ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY);
    *launch = (Launch){.plan = (Plan *)reply.bytes, .ready = ready};
    secure_arguments(launch->plan);
    GET(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, launch->context);
    GET(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device);
    launch->queue = driver.clCreateCommandQueue(launch->context, device, 0, &status);
    require(status);
    launch->done = driver.clCreateUserEvent(launch->context, &status);
    require(status);
    require(driver.clEnqueueMarkerWithWaitList(queue, 1, &launch->done, event));
    require(driver.clFlush(queue));

    /* The launch may wait for an event that this very thread has yet to set. */
    pthread_t thread;
    if (!unset_user_events)
        run(launch);
    else if (pthread_create(&thread, NULL, run, launch) == 0)
        pthread_detach(thread);
    else
        end_program("too many launches wait for a user event", CL_OUT_OF_HOST_MEMORY);
    return CL_SUCCESS;
}
