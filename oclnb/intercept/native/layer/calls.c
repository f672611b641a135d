/* What every recorded call has: its thread, its time, and the code that made it. */
#include "layer.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <unwind.h>

#define MOST_WORDS 32
#define COMMON_WORDS (4 + CALLERS)

/* The loaded segment that holds `address`. */
typedef struct {
    Word address, start, end, bias;
    const char *file;
} Segment;

typedef struct {
    Word *addresses;
    int found;
} Walk;

_Thread_local int calls_open;
static Segment loader, layer;
static _Atomic Word described[4096]; /* Addresses that have a SITE record. A clash repeats one. */

static int find_segment(struct dl_phdr_info *module, size_t size, void *wanted)
{
    (void)size;
    Segment *segment = wanted;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        Word start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        Word end = start + module->dlpi_phdr[i].p_memsz;
        if (module->dlpi_phdr[i].p_type == PT_LOAD && start <= segment->address &&
            segment->address < end) {
            *segment =
                (Segment){segment->address, start, end, module->dlpi_addr, module->dlpi_name};
            return 1;
        }
    }
    return 0;
}

static Segment segment_of(Word address)
{
    Segment segment = {.address = address};
    dl_iterate_phdr(find_segment, &segment);
    return segment;
}

static bool holds(const Segment *segment, Word address)
{
    return segment->start <= address && address < segment->end;
}

void describe_site(Word address)
{
    _Atomic Word *slot = &described[(address ^ address >> 12) % LENGTH(described)];
    if (*slot == address)
        return;
    Segment segment = segment_of(address);
    char path[PATH_MAX];
    if (segment.file && realpath(*segment.file ? segment.file : "/proc/self/exe", path))
        log_record(SITE, WORDS(address, address - segment.bias), path, strlen(path));
    *slot = address;
}

static _Unwind_Reason_Code note_caller(struct _Unwind_Context *frame, void *state)
{
    Walk *walk = state;
    Word address = _Unwind_GetIP(frame);
    if (!address || holds(&layer, address) || holds(&loader, address))
        return _URC_NO_REASON;
    walk->addresses[walk->found++] = address - 1; /* It is the address after the call. */
    return walk->found < CALLERS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void forget_sites(void)
{
    for (size_t i = 0; i < LENGTH(described); i++)
        described[i] = 0;
}

void calls_start(const void *in_loader)
{
    loader = segment_of(WORD(in_loader));
    layer = segment_of(WORD(calls_start));
    /* The last times are collected at exit, by when the program may have closed the loader. */
    if (loader.file && *loader.file)
        dlopen(loader.file, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    /* A loader that is linked statically shares its segment with the very callers that we seek. */
    if (!loader.file || !strstr(loader.file, "OpenCL"))
        loader = (Segment){0};
    pthread_atfork(NULL, NULL, forget_sites);
}

void begin_creation(Call *call, Handle context)
{
    *call = (Call){.target = context, .started_ns = now_ns()};
    calls_open++;
}

void begin_command(Call *call, Handle queue, Handle *event)
{
    begin_creation(call, queue);
    call->event = event || !settings.timed ? event : &call->own_event;
}

Status end_call(Call *call, Status status, RecordType type, const Word *words, size_t count)
{
    calls_open--;
    bool timed = status == CL_SUCCESS && settings.timed && call->event && *call->event;
    Word all[MOST_WORDS] = {
        WORD(&calls_open), call->started_ns, timed ? new_id() : 0, WORD(call->target),
    };
    Walk walk = {.addresses = all + COMMON_WORDS - CALLERS};
    _Unwind_Backtrace(note_caller, &walk);
    for (int i = 0; i < walk.found; i++)
        describe_site(walk.addresses[i]);
    memcpy(all + COMMON_WORDS, words, count * sizeof(Word));
    if (status != CL_SUCCESS) {
        all[COMMON_WORDS + 1] = type, all[COMMON_WORDS + 2] = (Word)-status;
        count = 3;
    }
    log_record(status == CL_SUCCESS ? type : FAILED, all, COMMON_WORDS + count, NULL, 0);
    if (timed) {
        if (call->event != &call->own_event)
            next.clRetainEvent(*call->event);
        time_later(call->target, *call->event, call->since, TIME, all[2]);
    } else if (call->since) {
        next.clReleaseEvent(call->since);
    }
    return status;
}
