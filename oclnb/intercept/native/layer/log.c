/* Records go into files that are mapped into memory, so they outlast a crash and cost no system
 * call. Each process writes its own series, as records.py describes.
 */
#include "layer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CHUNK_BYTES (1u << 20)
#define MOST_UNREAD_CHUNKS 32

typedef struct {
    _Atomic uint32_t size; /* Written last, so that the reader never sees half a record. */
    uint16_t type, words;
} Header;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *chunk;
static size_t capacity, used;
static unsigned chunks;
static Word series, parents_series;
static bool given_up;

Word now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (Word)now.tv_sec * 1000000000u + (Word)now.tv_nsec;
}

void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

Word new_id(void)
{
    static _Atomic Word last;
    return ++last;
}

/* The space is claimed at once: a full disk would otherwise kill the program with SIGBUS. */
void *map_new_file(const char *name, size_t size)
{
    char draft[PATH_MAX], path[PATH_MAX];
    snprintf(draft, sizeof draft, "%s/draft-%s", settings.folder, name);
    snprintf(path, sizeof path, "%s/%s", settings.folder, name);
    int file = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    void *memory = MAP_FAILED;
    if (posix_fallocate(file, 0, (off_t)size) == 0 && rename(draft, path) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

static void publish(RecordType type, size_t words, size_t size)
{
    Header *header = (Header *)(chunk + used);
    header->type = (uint16_t)type;
    header->words = (uint16_t)words;
    atomic_store_explicit(&header->size, (uint32_t)size, memory_order_release);
    used += (size + 7) & ~(size_t)7;
}

/* The reader holds a named pipe open, which the system closes however the reader ends. */
bool reader_is_gone(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/reader", settings.folder);
    int pipe = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (pipe >= 0)
        close(pipe);
    return pipe < 0 && errno == ENXIO;
}

static void name_chunk(char *name, size_t size, unsigned number)
{
    snprintf(name, size, "%d-%" PRIu64 "-%" PRIu64 ".%u", (int)getpid(), series, parents_series,
             number);
}

/* Holds the program back while the reader is far behind, so that records never fill the disk. */
static bool reader_keeps_up(void)
{
    char name[96], path[PATH_MAX];
    name_chunk(name, sizeof name, chunks - MOST_UNREAD_CHUNKS);
    snprintf(path, sizeof path, "%s/%s", settings.folder, name);
    while (!reader_is_gone()) {
        if (chunks < MOST_UNREAD_CHUNKS || access(path, F_OK) != 0)
            return true;
        pause_briefly();
    }
    return false;
}

/* A chunk always keeps room for the record that says that the next one could not be made. */
static bool make_room(size_t size)
{
    size_t needed = size + 8 + sizeof(Header);
    if (given_up || used + needed <= capacity)
        return !given_up;
    char name[96];
    name_chunk(name, sizeof name, chunks);
    size_t new_capacity = needed > CHUNK_BYTES ? needed : CHUNK_BYTES;
    char *new_chunk = reader_keeps_up() ? map_new_file(name, new_capacity) : NULL;
    chunks++;
    given_up = !new_chunk;
    if (chunk && given_up)
        publish(LOST, 0, sizeof(Header));
    if (chunk)
        munmap(chunk, capacity);
    chunk = new_chunk, capacity = new_capacity, used = 0;
    return !given_up;
}

void log_record(RecordType type, const Word *words, size_t count, const void *bytes, size_t size)
{
    size_t whole = sizeof(Header) + count * sizeof(Word) + size;
    pthread_mutex_lock(&lock);
    if (make_room(whole)) {
        char *body = chunk + used + sizeof(Header);
        memcpy(body, words, count * sizeof(Word));
        if (size)
            memcpy(body + count * sizeof(Word), bytes, size);
        publish(type, count, whole);
    }
    pthread_mutex_unlock(&lock);
}

void log_text(RecordType type, const Word *words, size_t count, Text *text)
{
    log_record(type, words, count, text->bytes, text->size);
    free(text->bytes);
}

void text_add(Text *text, const char *string)
{
    size_t size = strlen(string ? string : "") + 1;
    char *bytes = realloc(text->bytes, text->size + size);
    if (!bytes)
        return;
    memcpy(bytes + text->size, string ? string : "", size);
    *text = (Text){bytes, text->size + size};
}

/* Adds the empty string if the driver does not answer. */
void text_add_info(Text *text, Status (*query)(Handle, QUERY), Handle object, Uint name)
{
    size_t size = 0;
    char *string = query(object, name, 0, NULL, &size) == CL_SUCCESS ? calloc(size + 1, 1) : NULL;
    if (string && size)
        query(object, name, size, string, NULL);
    text_add(text, string);
    free(string);
}

/* A forked child starts a series of its own, if it ever has something to write. */
static void leave_parents_series(void)
{
    pthread_mutex_init(&lock, NULL);
    chunk = NULL;
    if (chunks)
        parents_series = series;
    capacity = used = chunks = 0;
    series = now_ns();
}

void log_start(void)
{
    series = now_ns();
    pthread_atfork(NULL, NULL, leave_parents_series);
    log_record(START, WORDS((Word)getpid()), NULL, 0);
}
