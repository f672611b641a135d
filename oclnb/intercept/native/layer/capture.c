/* Copies buffers into files before and after a launch, when the reader asks for that.
 *
 * The layer writes a QUESTION, and the reader answers with a file of words: a verdict, and then
 * each buffer that it wants, with its size.
 */
#include "layer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_WORDS 4096
#define ANSWER_PATIENCE_NS 60000000000u
#define START_PATIENCE_NS 2000000000u

enum { GO_ON, COPY_BUFFERS, STOP_ASKING, REPLACE }; /* `Answer` in capturing.py */

static _Atomic bool reader_is_done;

/* The reader's answer and its length. The caller frees it. */
static Word *ask(const Word *launch, size_t count, size_t *length)
{
    Word question[16] = {new_id()}, *answer = calloc(MOST_WORDS, sizeof(Word));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/answer-%d-%" PRIu64, settings.folder, (int)getpid(), *question);
    if (count)
        memcpy(question + 1, launch, count * sizeof(Word));
    log_record(QUESTION, question, 1 + count, NULL, 0);
    FILE *file;
    for (Word deadline = now_ns() + ANSWER_PATIENCE_NS; !(file = fopen(path, "rbe"));) {
        if (now_ns() > deadline || reader_is_gone() || access(settings.folder, F_OK) != 0)
            break;
        pause_briefly();
    }
    *length = file && answer ? fread(answer, sizeof(Word), MOST_WORDS, file) : 0;
    if (file) {
        fclose(file);
        unlink(path);
    }
    if (!*length || *answer == STOP_ASKING)
        reader_is_done = true;
    return answer;
}

void wait_for_reader(void)
{
    size_t length;
    if (!reader_is_done)
        free(ask(NULL, 0, &length));
}

bool reader_agrees(Word program)
{
    size_t length;
    Word *answer = ask(&program, 1, &length);
    bool agrees = length && *answer == REPLACE;
    free(answer);
    return agrees;
}

/* PoCL puts a prefix before some names, so the reader has the last word on a match. */
static bool may_be_wanted(Handle kernel)
{
    Text name = {0};
    text_add_info(&name, next.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    bool matches = name.bytes && strstr(name.bytes, settings.kernel);
    free(name.bytes);
    return matches;
}

/* A buffer or 2D image may forbid the host to read it, but never the device to copy it. */
static Status read_through_copy(Handle queue, Handle buffer, size_t size, void *host)
{
    Handle context = NULL, copied = NULL;
    Status status = CL_SUCCESS;
    next.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    Handle copy = next.clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);
    if (!copy)
        return status;
    if (memory_type(buffer) == CL_MEM_OBJECT_BUFFER) {
        status = next.clEnqueueCopyBuffer(queue, buffer, copy, 0, 0, size, 0, NULL, &copied);
    } else {
        const size_t corner[3] = {0}, sides[3] = {image_number(buffer, CL_IMAGE_WIDTH),
                                                  image_number(buffer, CL_IMAGE_HEIGHT), 1};
        status = next.clEnqueueCopyImageToBuffer(queue, buffer, copy, corner, sides, 0, 0, NULL,
                                                 &copied);
    }
    if (status == CL_SUCCESS) {
        status = next.clEnqueueReadBuffer(queue, copy, false, 0, size, host, 1, &copied, NULL);
        next.clReleaseEvent(copied);
    }
    next.clReleaseMemObject(copy);
    return status;
}

/* Nothing blocks here: the launch may wait for an event that this thread has yet to set. The files
 * stay mapped until the process ends. */
static Status enqueue_copies(const Capture *capture, Handle queue, const char *moment, Handle *done)
{
    Status status = CL_SUCCESS;
    for (size_t i = 0; status == CL_SUCCESS && i < capture->buffers; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s-%zu", moment, i);
        Handle buffer = (Handle)(uintptr_t)capture->answer[1 + 2 * i];
        size_t size = (size_t)capture->answer[2 + 2 * i];
        void *host = map_new_file(name, size);
        status = host ? read_through_copy(queue, buffer, size, host) : CL_OUT_OF_HOST_MEMORY;
    }
    return status == CL_SUCCESS ? next.clEnqueueBarrierWithWaitList(queue, 0, NULL, done) : status;
}

void before_launch(Capture *capture, Handle queue, Handle kernel, const Word *launch, size_t count,
                   Uint waits, const Handle *wait_list)
{
    if (reader_is_done || !may_be_wanted(kernel))
        return;
    size_t length;
    Word *answer = ask(launch, count, &length);
    if (!length || *answer != COPY_BUFFERS) {
        free(answer);
        return;
    }
    *capture = (Capture){.answer = answer, .buffers = length / 2};
    capture->status = next.clEnqueueBarrierWithWaitList(queue, waits, wait_list, &capture->started);
    if (capture->status == CL_SUCCESS)
        capture->status = enqueue_copies(capture, queue, "before", NULL);
}

void after_launch(Capture *capture, Handle queue, Status status)
{
    Handle done = NULL;
    if (status == CL_SUCCESS)
        status = capture->status;
    if (status == CL_SUCCESS)
        status = next.clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
    if (status == CL_SUCCESS)
        status = enqueue_copies(capture, queue, "after", &done);
    free(capture->answer);
    if (status != CL_SUCCESS) {
        log_record(CAPTURED, WORDS(0, (Word)-status), NULL, 0);
        return;
    }
    /* If the launch can start, hold the program until the copies are made, so that no other queue
     * changes the buffers first. */
    next.clFlush(queue);
    Word deadline = now_ns() + START_PATIENCE_NS;
    while (!has_ended(capture->started) && now_ns() < deadline)
        pause_briefly();
    if (has_ended(capture->started))
        next.clWaitForEvents(1, &done);
    next.clReleaseEvent(capture->started);
    time_later(queue, done, NULL, CAPTURED, 0);
    collect_times();
}
