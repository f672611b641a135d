/* A layer for the OpenCL loader that writes down a program's calls, and judges none of them.
 *
 * oclnb/intercept/native/records.py reads what it writes. These variables steer it:
 *   OCLNB_LAYER_FOLDER   where the records go. Without it, the layer stays out.
 *   OCLNB_LAYER_UNTIMED  if set, no command is timed.
 *   OCLNB_LAYER_DEVICE   the one device that the program is given, as PLATFORM:DEVICE.
 *   OCLNB_LAYER_LIST     a copy of OPENCL_LAYERS.
 *   OCLNB_LAYER_KERNEL   the kernel whose launches the reader may want to capture.
 *   OCLNB_LAYER_REPLACE  if set, the reader may want a program built from an edited source.
 */
#pragma once

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define WORD(pointer) ((Word)(uintptr_t)(pointer))
/* A list of numbers, followed by its length, as two arguments. */
#define WORDS(...) (const Word[]){__VA_ARGS__}, LENGTH(((const Word[]){__VA_ARGS__}))

typedef uint64_t Word;

/* In the order of `RecordType` in records.py, which says what each one holds. */
typedef enum {
    START, LOST, NO_GPU, LOOKED_UP, SVM_FREE, NEW_BATCH, PART, SITE, DEVICE, CONTEXT, QUEUE, MESSAGE,
    HEADER, BUILD, LINK, TO_BINARY, FROM_BINARY, SAMPLER, KERNEL, CLONE, ARGUMENT, TIME, QUESTION,
    CAPTURED, BAD_EDIT, FAILED, BATCH, BUFFER, SUB_BUFFER, IMAGE, SVM, READ, WRITE, READ_RECT,
    WRITE_RECT, READ_IMAGE, WRITE_IMAGE, MAP, MAP_IMAGE, UNMAP, COPY, FILL, SVM_COPY, MIGRATE,
    NATIVE, LAUNCH,
} RecordType;

/* layer.c */

#define MEMBER(slot, result, function, ...) result (*function)(__VA_ARGS__);
typedef struct {
    HOOKED(MEMBER) ONLY_CALLED(MEMBER)
} Functions;
extern Functions next; /* The next layer, or the driver. */

#define PROTOTYPE(slot, result, function, ...) result hook_##function(__VA_ARGS__);
HOOKED(PROTOTYPE)

typedef struct {
    char *folder, *kernel;
    bool timed, replacing;
    int platform, device; /* -1 leaves the choice to the program. */
} Settings;
extern Settings settings;

/* log.c */

/* Several strings, each with its final NUL. It starts as {0}. */
typedef struct {
    char *bytes;
    size_t size;
} Text;

void text_add(Text *text, const char *string);
void text_add_info(Text *text, Status (*query)(Handle, QUERY), Handle object, Uint name);
void log_start(void);
void log_record(RecordType type, const Word *words, size_t count, const void *bytes, size_t size);
void log_text(RecordType type, const Word *words, size_t count, Text *text); /* Frees the text. */
void *map_new_file(const char *name, size_t size);
Word new_id(void);
Word now_ns(void);
bool reader_is_gone(void);
void pause_briefly(void);

/* calls.c */

#define CALLERS 3

/* One call that makes memory or enqueues a command, from before it is passed on until after. */
typedef struct {
    Handle target; /* Its queue, or for a creation its context. */
    Handle *event; /* What to give the driver in place of the program's event pointer. */
    Handle own_event;
    Handle since; /* A marker at whose end it starts, if its own event says later. */
    Word started_ns;
} Call;

/* The arguments that end a command, as they are passed on. */
#define ON waits, wait_list, call.event

extern _Thread_local int calls_open;
void describe_site(Word address);
void calls_start(const void *in_loader);
void begin_creation(Call *call, Handle context);
void begin_command(Call *call, Handle queue, Handle *event);
Status end_call(Call *call, Status status, RecordType type, const Word *words, size_t count);

/* commands.c */

#define LAUNCH_WORDS 11

Word volume(Sizes region);
void describe_launch(Word *words, Handle kernel, Uint dimensions, Sizes offset, Sizes global,
                     Sizes local);

/* times.c */

void times_start(void);
/* Takes over the event, and the marker `since` if there is one. */
void time_later(Handle queue, Handle event, Handle since, RecordType type, Word id);
void collect_times(void);
bool has_ended(Handle event);

/* memory.c */

size_t image_number(Handle image, Uint name);
Uint memory_type(Handle memory);

/* programs.c */

Status build_edited(Handle program, Uint count, const Handle *devices, const char *options);

/* replace.c */

void offer_to_replace(Handle program, Uint count, const Handle *devices);
Handle edited_or_own(Handle program);

/* virtual.c */

bool virtual_start(void **table); /* Puts a virtual GPU in the table, if oclnb offers one. */

/* capture.c */

/* The buffers that the reader wants to see before and after a launch. */
typedef struct {
    Word *answer; /* Pairs of a buffer and its size; NULL if this launch is not wanted. */
    size_t buffers;
    Handle started;
    Status status;
} Capture;

void wait_for_reader(void);
bool reader_agrees(Word program); /* To replace it. */
void before_launch(Capture *capture, Handle queue, Handle kernel, const Word *launch, size_t count,
                   Uint waits, const Handle *wait_list);
void after_launch(Capture *capture, Handle queue, Status status);
