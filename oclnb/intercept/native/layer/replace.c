/* Builds an edited source beside a program's own, and makes that program's kernels from it.
 *
 * The program keeps its own object, so its caches of binaries never get the edit. The reader says
 * which programs are meant, and has put the options and the source in the file `edit`.
 */
#include "layer.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_DEVICES 256

typedef struct Pair {
    struct Pair *older;
    Handle program, edited;
} Pair;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Pair *pairs;

/* The next string of a file, up to its NUL. The caller frees it. */
static char *next_string(FILE *file)
{
    char *string = NULL;
    size_t room = 0;
    return file && getdelim(&string, &room, 0, file) > 0 ? string : NULL;
}

static Status build_log(Handle program, QUERY)
{
    Handle devices[MOST_DEVICES] = {0};
    next.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, NULL);
    return next.clGetProgramBuildInfo(program, *devices, name, size, value, size_out);
}

/* If that fails, the process ends: it must not go on with its own kernel in the edit's name. */
static Handle make_edited(Handle program, Uint count, const Handle *devices)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/edit", settings.folder);
    FILE *file = fopen(path, "rbe");
    char *options = next_string(file), *source = next_string(file);
    Handle context = NULL, edited = NULL;
    next.clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof context, &context, NULL);
    if (source)
        edited = next.clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
    if (!edited || build_edited(edited, count, devices, options) != CL_SUCCESS) {
        Text log = {0};
        text_add_info(&log, build_log, edited, CL_PROGRAM_BUILD_LOG);
        log_text(BAD_EDIT, WORDS(WORD(program)), &log);
        _exit(EXIT_FAILURE);
    }
    fclose(file);
    free(options);
    free(source);
    return edited;
}

static Pair *pair_of(Handle program)
{
    Pair *pair = pairs;
    while (pair && pair->program != program)
        pair = pair->older;
    return pair;
}

/* Drivers use handles again, so every build decides anew. */
void offer_to_replace(Handle program, Uint count, const Handle *devices)
{
    if (!settings.replacing)
        return;
    Handle edited = reader_agrees(WORD(program)) ? make_edited(program, count, devices) : NULL;
    pthread_mutex_lock(&lock);
    Pair *pair = pair_of(program);
    Handle outdated = pair ? pair->edited : NULL;
    if (pair) {
        pair->edited = edited;
    } else if (edited) {
        if (!(pair = malloc(sizeof *pair)))
            abort();
        *pair = (Pair){pairs, program, edited};
        pairs = pair;
    }
    pthread_mutex_unlock(&lock);
    if (outdated)
        next.clReleaseProgram(outdated);
}

Handle edited_or_own(Handle program)
{
    pthread_mutex_lock(&lock);
    const Pair *pair = pair_of(program);
    Handle chosen = pair && pair->edited ? pair->edited : program;
    pthread_mutex_unlock(&lock);
    return chosen;
}
