#include "engine/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/error_text.h"
#include "engine/output_file.h"
#include "engine/relation.h"
#include "engine/run/standing.h"
#include "engine/service/service.h"

#define LONGEST_TURN (5 * TICKS_PER_MILLISECOND)

const char *weir_version(void) {
    return WEIR_VERSION;
}

/* ---- Bells and clocks ---- */

bool bell_open(Context *cx, Bell *bell) {
    if (pipe2(bell->ends, O_CLOEXEC | O_NONBLOCK) == 0) return true;
    FAIL(cx, WEIR_ERROR_IO, "cannot make a pipe: %s", strerror(errno));
}

void bell_close(Bell *bell) {
    close(bell->ends[0]);
    close(bell->ends[1]);
}

/* A pipe that is full has rung already. */
void bell_ring(const Bell *bell) {
    int saved = errno;
    if (write(bell->ends[1], "", 1) < 0) errno = saved;
}

void bell_silence(const Bell *bell) {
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

static void connection_free(WeirConnection *connection) {
    close_writer(&connection->rejects);
    settings_free(&connection->settings);
    bell_close(&connection->cancel_bell);
    memory_release(connection->memory);
    mem_free(connection);
}

/* Whoever holds the lock keeps the first connection alive, so that one never ends here. */
void connection_drop(WeirConnection *connection) {
    if (!connection || atomic_fetch_sub(&connection->references, 1) > 1) return;
    standing_stop_sinks(connection);
    connection->database->first->references--;
    connection_free(connection);
}

static void first_release(WeirConnection *first) {
    if (atomic_fetch_sub(&first->references, 1) > 1) return;
    standing_stop_sinks(first);
    database_close(first->database);
    connection_free(first);
}

static void free_abandoned(Database *database) {
    for (Handle *handle = atomic_exchange(&database->abandoned, NULL), *next; handle; handle = next) {
        next = handle->next;
        handle_free(handle);
    }
}

/* A handle abandoned just as the lock is let go must not be left behind, hence the loop. */
static void unlock_and_release(WeirConnection *connection) {
    Database *database = connection->database;
    WeirConnection *first = database->first;
    first->references++;
    service_note_work(connection);
    connection_drop(connection);
    do {
        free_abandoned(database);
        database_bury(database);
        pthread_mutex_unlock(&database->lock);
    } while (database->abandoned && pthread_mutex_trylock(&database->lock) == 0);
    first_release(first);
}

bool connection_enter(WeirConnection *connection, Context *cx) {
    if (pthread_mutex_lock(&connection->database->lock) != 0) {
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

/* The wait for the disk comes after the lock, so that all who push meanwhile share one fsync. */
static WeirStatus leave(WeirConnection *connection, Context *cx, bool succeeded, bool awaits, WeirError *error) {
    WeirStatus status = succeeded ? WEIR_OK : error_publish(cx, error);
    uint64_t frame = awaits ? connection->awaited_frame : 0;
    Service *service = connection->database->service;
    WeirConnection *first = connection->database->first;
    first->references++;
    unlock_and_release(connection);
    if (frame && !service_await(cx, service, frame)) status = error_publish(cx, error);
    first_release(first);
    return status;
}

WeirStatus connection_leave(WeirConnection *connection, Context *cx, bool succeeded, WeirError *error) {
    return leave(connection, cx, succeeded, !connection->defers_sync, error);
}

void weir_defer_sync(WeirConnection *connection, bool defers) {
    connection->defers_sync = defers;
}

WeirStatus weir_sync(WeirConnection *connection, WeirError *error) {
    Context cx;
    return connection_enter(connection, &cx) ? leave(connection, &cx, true, true, error) : error_publish(&cx, error);
}

void connection_let_go(WeirConnection *connection) {
    if (connection->is_in_batch) return;
    free_abandoned(connection->database);
    pthread_mutex_unlock(&connection->database->lock);
}

void connection_take_back(WeirConnection *connection) {
    if (connection->is_in_batch) return;
    pthread_mutex_lock(&connection->database->lock);
}

/* A mutex goes to whoever asks first, which without the pause is the thread that has just let go. */
void connection_yield(WeirConnection *connection) {
    if (!connection->database->service || clock_steady() < connection->turn_ends) return;
    connection_let_go(connection);
    nanosleep(&(struct timespec){.tv_nsec = LONGEST_TURN / 32}, NULL);
    connection_take_back(connection);
    connection->turn_ends = clock_steady() + LONGEST_TURN;
}

static WeirConnection *connection_new(Context *cx, Settings settings) {
    AUTO_FREE WeirConnection *connection = mem_zalloc(cx, sizeof *connection);
    TRY(connection && bell_open(cx, &connection->cancel_bell));
    connection->references = 1;
    connection->settings = settings;
    connection->memory = memory_new_beside(cx->memory, settings.memory);
    if (connection->memory) return MOVE(connection);
    bell_close(&connection->cancel_bell);
    FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
}

WeirStatus weir_connect(const char *directory, WeirConnection **connection, WeirError *error) {
    Context cx = {.memory = memory_new(SIZE_MAX), .error = {.status = WEIR_ERROR_MEMORY, .message = "out of memory"}};
    *connection = cx.memory ? connection_new(&cx, settings_default()) : NULL;
    if (*connection && ((*connection)->database = database_open(&cx, *connection, directory))) return WEIR_OK;
    if (*connection) connection_free(MOVE(*connection));
    memory_release(cx.memory);
    return error_publish(&cx, error);
}

WeirConnection *connection_clone(Context *cx, const WeirConnection *connection) {
    Settings settings = connection->settings;
    settings.rejects = NULL;
    WeirConnection *clone = connection_new(cx, settings);
    TRY(clone);
    clone->database = connection->database;
    clone->database->first->references++;
    return clone;
}

bool connection_set_budget(Context *cx, WeirConnection *connection, size_t budget) {
    const WeirConnection *first = connection->database->first;
    Memory *memory =
        connection == first ? memory_new_beside(first->memory, budget) : memory_new_within(first->memory, budget);
    if (!memory) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    memory_release(connection->memory);
    connection->memory = memory;
    return true;
}

static bool connect_again(Context *cx, const WeirConnection *connection, WeirConnection **other) {
    TRY(*other = connection_clone(cx, connection));
    if (!connection_set_budget(cx, *other, connection->settings.memory)) connection_drop(MOVE(*other));
    return *other != NULL;
}

WeirStatus weir_connect_again(WeirConnection *connection, WeirConnection **other, WeirError *error) {
    *other = NULL;
    return CALL(connection, error, connect_again(cx, connection, other));
}

void weir_disconnect(WeirConnection *connection) {
    if (!connection) return;
    if (connection->serves) (void)weir_serve_stop(connection, NULL);
    links_disconnect(connection);
    if (connection == connection->database->first) {
        first_release(connection);
    } else {
        pthread_mutex_lock(&connection->database->lock);
        unlock_and_release(connection);
    }
}

void *handle_new(Context *cx, WeirConnection *connection, size_t size, void (*destroy)(Handle *)) {
    Handle *handle = mem_zalloc(cx, size);
    TRY(handle);
    *handle = (Handle){.connection = connection, .destroy = destroy};
    connection->references++;
    return handle;
}

void handle_free(Handle *handle) {
    if (!handle) return;
    handle->destroy(handle);
    connection_drop(handle->connection);
    mem_free(handle);
}

void handle_dispose(Handle *handle, bool may_wait) {
    if (!handle) return;
    Database *database = handle->connection->database;
    WeirConnection *first = database->first;
    first->references++;
    handle->next = database->abandoned;
    while (!atomic_compare_exchange_weak(&database->abandoned, &handle->next, handle)) continue;
    if ((may_wait ? pthread_mutex_lock : pthread_mutex_trylock)(&database->lock) == 0) {
        unlock_and_release(first);
    } else {
        first_release(first);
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
    Bell **place = &connection->database->waiters;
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
    Bell bell = {.next = connection->database->waiters};
    bool wants_pushes = wait->wants_pushes;
    if (wants_pushes) {
        TRY(bell_open(cx, &bell));
        descriptors[count++] = (struct pollfd){.fd = bell.ends[0], .events = POLLIN};
        connection->database->waiters = &bell;
    }
    connection_let_go(connection);
    int ready = poll(descriptors, count, timeout);
    connection_take_back(connection);
    if (wants_pushes) forget_waiter(connection, &bell);
    cx->memory = connection->memory;
    if (ready < 0) connection->progress_due = 0;
    return connection_progress(cx, connection, "waiting", -1, 0);
}

bool connection_await_change(Context *cx, WeirConnection *connection) {
    CLEANUP(mem_cleanup) Wait wait = {.deadline = TICK_MAX, .wants_pushes = true};
    return connection_wait(cx, connection, &wait);
}

void connection_wake(WeirConnection *connection) {
    for (const Bell *bell = connection->database->waiters; bell; bell = bell->next) bell_ring(bell);
}
