#include "engine/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "engine/error_text.h"
#include "engine/relation.h"
#include "engine/standing.h"

#define TICKS_PER_MILLISECOND (TICKS_PER_SECOND / 1000)
#define PROGRESS_STEP (TICKS_PER_SECOND / 10)

const char *weir_version(void) {
    return WEIR_VERSION;
}

/* ---- Bells and clocks ---- */

static bool bell_open(Context *cx, Bell *bell) {
    if (pipe2(bell->ends, O_CLOEXEC | O_NONBLOCK) == 0) return true;
    FAIL(cx, WEIR_ERROR_IO, "cannot make a pipe: %s", strerror(errno));
}

static void bell_close(Bell *bell) {
    close(bell->ends[0]);
    close(bell->ends[1]);
}

/* A signal handler may call these two. A pipe that is full has rung already. */
static void bell_ring(const Bell *bell) {
    int saved = errno;
    if (write(bell->ends[1], "", 1) < 0) errno = saved;
}

static void bell_silence(const Bell *bell) {
    int saved = errno;
    char bytes[64];
    while (read(bell->ends[0], bytes, sizeof bytes) > 0) continue;
    errno = saved;
}

static Tick read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * TICKS_PER_SECOND + now.tv_nsec;
}

Tick clock_now(void) {
    return read_clock(CLOCK_REALTIME);
}

Tick clock_steady(void) {
    return read_clock(CLOCK_MONOTONIC);
}

Tick deadline_after(int timeout_ms) {
    return timeout_ms < 0 ? TICK_MAX : clock_steady() + timeout_ms * TICKS_PER_MILLISECOND;
}

/* ---- Life and locking ---- */

static void bury_documents(WeirConnection *connection) {
    while (connection->dead) {
        Document *document = connection->dead;
        connection->dead = document->next_dead;
        document_free(document);
    }
}

static void connection_release(WeirConnection *connection) {
    if (atomic_fetch_sub(&connection->references, 1) > 1) return;
    standing_stop_sinks(connection);
    vec_free(&connection->standing);
    relations_free(&connection->relations);
    relations_free(&connection->bare_pipes);
    close_writer(&connection->rejects);
    settings_free(&connection->settings);
    bury_documents(connection);
    bell_close(&connection->cancel_bell);
    pthread_mutex_destroy(&connection->lock);
    memory_release(connection->memory);
    memory_release(connection->exports);
    mem_free(connection);
}

static void free_abandoned(WeirConnection *connection) {
    for (Handle *handle = atomic_exchange(&connection->abandoned, NULL), *next; handle; handle = next) {
        next = handle->next;
        handle_free(handle);
    }
}

/* A handle abandoned just as the lock is let go must not be left behind, hence the loop. */
static void unlock_and_release(WeirConnection *connection) {
    do {
        free_abandoned(connection);
        bury_documents(connection);
        pthread_mutex_unlock(&connection->lock);
    } while (connection->abandoned && pthread_mutex_trylock(&connection->lock) == 0);
    connection_release(connection);
}

bool connection_enter(WeirConnection *connection, Context *cx) {
    if (pthread_mutex_lock(&connection->lock) != 0) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "use the connection after the callback has returned",
                  "a callback cannot use the connection that called it");
    }
    connection->references++;
    cx->memory = connection->memory;
    cx->arena = NULL;
    cx->now = 0;
    cx->error.status = WEIR_OK;
    return true;
}

WeirStatus error_publish(const Context *cx, WeirError *error) {
    if (error) error_render(&cx->error, error);
    return cx->error.status;
}

WeirStatus connection_leave(WeirConnection *connection, Context *cx, bool succeeded, WeirError *error) {
    WeirStatus status = succeeded ? WEIR_OK : error_publish(cx, error);
    unlock_and_release(connection);
    return status;
}

static WeirConnection *connection_new(Context *cx, const char *directory) {
    if (directory) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "leave out the directory; COPY … TO 'file' keeps rows between runs",
                  "stored databases are not available in this version");
    }
    AUTO_FREE WeirConnection *connection = mem_zalloc(cx, sizeof *connection);
    TRY(connection);
    connection->references = 1;
    connection->exports = cx->memory;
    connection->settings = settings_default();
    TRY(bell_open(cx, &connection->cancel_bell));
    connection->memory = memory_new(connection->settings.memory);
    if (!connection->memory) {
        bell_close(&connection->cancel_bell);
        FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    /* This kind tells a thread that it holds the lock already, as it does in a callback. */
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&connection->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return MOVE(connection);
}

WeirStatus weir_connect(const char *directory, WeirConnection **connection, WeirError *error) {
    Context cx = {.memory = memory_new(SIZE_MAX), .error = {.status = WEIR_ERROR_MEMORY, .message = "out of memory"}};
    *connection = cx.memory ? connection_new(&cx, directory) : NULL;
    if (*connection) return WEIR_OK;
    memory_release(cx.memory);
    return error_publish(&cx, error);
}

void weir_disconnect(WeirConnection *connection) {
    if (connection) connection_release(connection);
}

void *handle_new(Context *cx, WeirConnection *connection, size_t size, void (*destroy)(Handle *)) {
    Handle *handle = mem_zalloc(cx, size);
    TRY(handle);
    *handle = (Handle){.connection = connection, .destroy = destroy};
    connection->references++;
    return handle;
}

/* Whoever holds the lock holds a reference too, so this one is never the last. */
void handle_free(Handle *handle) {
    if (!handle) return;
    handle->destroy(handle);
    handle->connection->references--;
    mem_free(handle);
}

void handle_dispose(Handle *handle, bool may_wait) {
    if (!handle) return;
    WeirConnection *connection = handle->connection;
    connection->references++;
    handle->next = connection->abandoned;
    while (!atomic_compare_exchange_weak(&connection->abandoned, &handle->next, handle)) continue;
    if ((may_wait ? pthread_mutex_lock : pthread_mutex_trylock)(&connection->lock) == 0) {
        unlock_and_release(connection);
    } else {
        connection_release(connection);
    }
}

/* ---- Cancelling, progress and waiting ---- */

void weir_cancel(WeirConnection *connection) {
    connection->cancelled = true;
    bell_ring(&connection->cancel_bell);
}

void weir_resume(WeirConnection *connection) {
    connection->cancelled = false;
}

void weir_on_progress(WeirConnection *connection, WeirProgressCallback *callback, void *user) {
    (void)CALL(connection, NULL, (connection->on_progress = callback, connection->progress_user = user, true));
}

bool connection_progress(Context *cx, WeirConnection *connection, const char *stage, double fraction, uint64_t rows) {
    bool goes_on = !connection->cancelled;
    if (goes_on && connection->on_progress) {
        Tick now = clock_steady();
        if (now < connection->progress_due) return true;
        connection->progress_due = now + PROGRESS_STEP;
        goes_on = connection->on_progress(connection->progress_user, &(WeirProgress){stage, fraction, rows});
    }
    if (!goes_on) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
    return true;
}

static int poll_timeout(const WeirConnection *connection, Tick deadline) {
    /* A signal that comes just before the wait does not interrupt it, so the callback is still asked now and then. */
    Tick longest = connection->on_progress ? TICKS_PER_SECOND : TICKS_PER_DAY;
    Tick left = MIN(deadline - clock_steady(), longest);
    return left <= 0 ? 0 : (int)((left + TICKS_PER_MILLISECOND - 1) / TICKS_PER_MILLISECOND);
}

static void forget_waiter(WeirConnection *connection, Bell *bell) {
    Bell **place = &connection->waiters;
    while (*place != bell) place = &(*place)->next;
    *place = bell->next;
    bell_close(bell);
}

bool connection_wait(Context *cx, WeirConnection *connection, Wait *wait) {
    int timeout = poll_timeout(connection, wait->deadline);
    if (timeout == 0) return true;
    if (!connection->cancelled) bell_silence(&connection->cancel_bell);
    if (connection->cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
    TRY(vec_reserve(cx, &wait->descriptors, 2));
    struct pollfd *descriptors = wait->descriptors.items;
    size_t count = wait->descriptors.count;
    descriptors[count++] = (struct pollfd){.fd = connection->cancel_bell.ends[0], .events = POLLIN};
    Bell bell = {.next = connection->waiters};
    bool wants_pushes = wait->wants_pushes;
    if (wants_pushes) {
        TRY(bell_open(cx, &bell));
        descriptors[count++] = (struct pollfd){.fd = bell.ends[0], .events = POLLIN};
        connection->waiters = &bell;
    }
    free_abandoned(connection);
    pthread_mutex_unlock(&connection->lock);
    int ready = poll(descriptors, count, timeout);
    pthread_mutex_lock(&connection->lock);
    if (wants_pushes) forget_waiter(connection, &bell);
    cx->memory = connection->memory;
    if (ready < 0) connection->progress_due = 0;
    return connection_progress(cx, connection, "waiting", -1, 0);
}

void connection_wake(WeirConnection *connection) {
    for (const Bell *bell = connection->waiters; bell; bell = bell->next) bell_ring(bell);
}

/* ---- Writers ---- */

bool open_writer(Context *cx, WeirConnection *connection, WriterSpec spec, OpenWriter *output) {
    const char *rejects = output == &connection->rejects ? NULL : connection->settings.rejects;
    if (rejects && spec.path && paths_meet(rejects, spec.path)) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, spec.span, "give the rejects another path",
                  "'%s' is both an output and the rejects file", spec.path);
    }
    TRY(output->pool = thread_pool_new(cx, connection->settings.threads));
    spec.pool = output->pool;
    spec.cancelled = &connection->cancelled;
    output->writer = writer_open(cx, &spec);
    if (!output->writer) close_writer(output);
    return output->writer != NULL;
}

void close_writer(OpenWriter *output) {
    writer_close(MOVE(output->writer));
    thread_pool_free(MOVE(output->pool));
}
