/* Keeps the event of each command until it has ended, and then writes its times down.
 *
 * No lock is held during a call to the driver, whose own threads may come through the layer from
 * a program's callback.
 */
#include "layer.h"

#include <pthread.h>
#include <stdatomic.h>

#define LOOK_EVERY 64           /* commands, so that a program that never waits is still followed */
#define MOST_WAITING 32768      /* commands, after which the program waits for the device */
#define PATIENCE_NS 2000000000u /* for that; the oldest command may wait for the program itself */

typedef struct Waiting {
    struct Waiting *newer;
    Handle event, since;
    RecordType type;
    Word id;
} Waiting;

/* The commands of a queue, oldest first. Queues may share a lane, which only delays their times. */
typedef struct {
    Waiting *oldest, *newest;
    _Atomic size_t count;
    _Atomic bool stuck;
} Lane;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Lane lanes[31];

static Status status_of(Handle event)
{
    Status status = CL_INVALID_VALUE;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status;
}

bool has_ended(Handle event)
{
    return status_of(event) <= CL_COMPLETE;
}

static Word clock_of(Handle event, Uint name)
{
    Word ns = 0;
    next.clGetEventProfilingInfo(event, name, sizeof ns, &ns, NULL);
    return ns;
}

static bool write_if_ended(const Waiting *command)
{
    Handle event = command->event;
    Status status = status_of(event);
    if (status > CL_COMPLETE)
        return false;
    Word start = clock_of(event, CL_PROFILING_COMMAND_START);
    Word since = command->since ? clock_of(command->since, CL_PROFILING_COMMAND_END) : 0;
    log_record(command->type,
               WORDS(command->id, (Word)-status, clock_of(event, CL_PROFILING_COMMAND_QUEUED),
                     since && since < start ? since : start,
                     clock_of(event, CL_PROFILING_COMMAND_END)),
               NULL, 0);
    return true;
}

static void release(Handle event, Handle since)
{
    next.clReleaseEvent(event);
    if (since)
        next.clReleaseEvent(since);
}

static void collect(Lane *lane)
{
    pthread_mutex_lock(&lock);
    Waiting *oldest = lane->oldest, *newest = lane->newest;
    lane->oldest = lane->newest = NULL;
    pthread_mutex_unlock(&lock);
    while (oldest && write_if_ended(oldest)) {
        Waiting *ended = oldest;
        oldest = ended->newer;
        release(ended->event, ended->since);
        free(ended);
        lane->count--;
        lane->stuck = false;
    }
    if (!oldest)
        return;
    pthread_mutex_lock(&lock);
    newest->newer = lane->oldest;
    lane->oldest = oldest;
    if (!lane->newest)
        lane->newest = newest;
    pthread_mutex_unlock(&lock);
}

void collect_times(void)
{
    for (size_t i = 0; i < LENGTH(lanes); i++)
        if (lanes[i].count)
            collect(&lanes[i]);
}

static void wait_for_room(Lane *lane, Handle queue)
{
    next.clFlush(queue);
    for (Word deadline = now_ns() + PATIENCE_NS; lane->count >= MOST_WAITING && !lane->stuck;) {
        pause_briefly();
        collect(lane);
        lane->stuck = now_ns() > deadline;
    }
}

void time_later(Handle queue, Handle event, Handle since, RecordType type, Word id)
{
    Lane *lane = &lanes[WORD(queue) % LENGTH(lanes)];
    if (lane->count % LOOK_EVERY == LOOK_EVERY - 1 || lane->stuck)
        collect(lane);
    if (lane->count >= MOST_WAITING)
        wait_for_room(lane, queue);
    Waiting *command = lane->stuck ? NULL : malloc(sizeof *command);
    if (!command) {
        log_record(type, WORDS(id, (Word)-CL_INVALID_OPERATION, 0, 0, 0), NULL, 0);
        release(event, since);
        return;
    }
    *command = (Waiting){NULL, event, since, type, id};
    pthread_mutex_lock(&lock);
    *(lane->newest ? &lane->newest->newer : &lane->oldest) = command;
    lane->newest = command;
    lane->count++;
    pthread_mutex_unlock(&lock);
}

/* Nothing is released this late, as the driver may be half gone. */
static void collect_at_exit(void)
{
    for (size_t i = 0; i < LENGTH(lanes); i++) {
        pthread_mutex_lock(&lock);
        Waiting *command = lanes[i].oldest;
        lanes[i].oldest = lanes[i].newest = NULL;
        pthread_mutex_unlock(&lock);
        for (; command; command = command->newer)
            write_if_ended(command);
    }
}

static void forget_parents_commands(void)
{
    pthread_mutex_init(&lock, NULL);
    memset(lanes, 0, sizeof lanes);
}

static void register_handlers(void)
{
    atexit(collect_at_exit);
    pthread_atfork(NULL, NULL, forget_parents_commands);
}

/* Called once there is a queue, so that our exit handler runs before any of the driver's. */
void times_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
}

Status hook_clFinish(Handle queue)
{
    Status status = next.clFinish(queue);
    collect_times();
    return status;
}

Status hook_clWaitForEvents(Uint count, const Handle *events)
{
    Status status = next.clWaitForEvents(count, events);
    collect_times();
    return status;
}

Status hook_clReleaseCommandQueue(Handle queue)
{
    collect_times();
    return next.clReleaseCommandQueue(queue);
}
