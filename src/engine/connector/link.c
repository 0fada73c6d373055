#include "engine/connector/link.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "column/hash.h"
#include "engine/run/standing.h"
#include "engine/service/group.h"
#include "engine/service/locked.h"

enum { FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 10000, WIND_DOWN_MS = 3000, FAREWELL_S = 5 };

/* How long a run keeps trying: before the other side has ever answered, and after. */
#define FIRST_PATIENCE (5 * TICKS_PER_SECOND)
#define LATER_PATIENCE (120 * TICKS_PER_SECOND)
/* A connection that lasts this long has put the trouble before it behind. */
#define RECOVERY (10 * TICKS_PER_SECOND)

/* ---- Trouble ---- */

bool weir_link_is_stopping(const WeirLink *link) {
    return link->is_retired && clock_steady() >= link->stop_at;
}

bool weir_link_is_over(const WeirLink *link) {
    return link->is_over;
}

/* Libraries quote what they were given. */
static void hide_secrets(const Endpoint *endpoint, char *text) {
    for (size_t i = 0; endpoint->connector->options[i].name; i++) {
        const char *secret = endpoint->connector->options[i].flags & WEIR_OPTION_SECRET ? endpoint->values[i] : NULL;
        size_t length = secret ? strlen(secret) : 0;
        for (char *at = text; length && (at = strstr(at, secret)); at += length) memset(at, '*', length);
    }
}

bool weir_link_fail(WeirLink *link, WeirTrouble trouble, const char *hint, const char *format, ...) {
    char message[sizeof link->cx.error.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hide_secrets(&link->endpoint, message);
    link->trouble = trouble;
    FAIL_HINT(&link->cx, WEIR_ERROR_IO, (Span){0}, hint, "%s", message);
}

/* A server goes on once its disk or memory has room again. */
bool link_trip(WeirLink *link, const Context *cx) {
    link->cx.error = cx->error;
    link->cx.error.span = (Span){0};
    link->trouble = WEIR_TROUBLE_REFUSAL;
    return false;
}

bool link_leave(WeirLink *link, Context *cx, bool succeeded) {
    bool has_stopped = weir_link_is_stopping(link);
    succeeded = connection_leave(link->handle.connection, cx, succeeded || has_stopped, NULL) == WEIR_OK && succeeded;
    return succeeded || (!has_stopped && link_trip(link, cx));
}

static bool log_state(const WeirLink *link) {
    const Service *service = link->handle.connection->database->service;
    const Error *failure = &link->failure;
    if (link->state == LINK_CONNECTED) {
        service_log(service, "%s is connected", link->endpoint.label);
    } else {
        service_log(service, "%s %s: %s%s%s", link->endpoint.label,
                    link->state == LINK_FAILED ? "has failed" : "will try again", failure->message,
                    *failure->hint ? "; " : "", failure->hint);
    }
    return true;
}

/* The log hears of each outage once. */
static void show_state(WeirLink *link, LinkState state) {
    bool is_news = state != link->state;
    pthread_mutex_lock(&link->lock);
    link->state = state;
    link->failure = link->cx.error;
    pthread_mutex_unlock(&link->lock);
    if (state == LINK_FAILED) bell_ring(&link->news);
    if (is_news && link->endpoint.facts.is_served) (void)LINK_CALL(link, log_state(link));
}

void weir_link_ready(WeirLink *link) {
    link->has_connected = true;
    if (link->ready_since) return;
    link->ready_since = clock_steady();
    /* A sink that was refused is only well again once it has delivered, unless it has nothing to deliver. */
    if (link->failing_since && link->outbox && outbox_burden(link->outbox).rows) return;
    show_state(link, LINK_CONNECTED);
}

void link_progress(WeirLink *link) {
    link->failing_since = 0;
    if (link->state != LINK_CONNECTED) show_state(link, LINK_CONNECTED);
}

/* Sleeps until the deadline, or until the link is to stop. With no deadline, any ring of the bell ends it. */
static void sleep_until(WeirLink *link, Tick deadline) {
    for (Tick left; (left = MIN(deadline, link->stop_at) - clock_steady()) > 0;) {
        int timeout_ms = (int)MIN(left / TICKS_PER_MILLISECOND + 1, INT32_MAX);
        if (poll(&(struct pollfd){.fd = link->bell.ends[0], .events = POLLIN}, 1, timeout_ms) <= 0) continue;
        bell_silence(&link->bell);
        if (deadline == TICK_MAX) return;
    }
}

static bool is_hopeless(const WeirLink *link, Tick now) {
    const Endpoint *endpoint = &link->endpoint;
    if (link->trouble == WEIR_TROUBLE_FINAL) return true;
    if (endpoint->facts.is_served) return false;
    int64_t patience = link->has_connected ? LATER_PATIENCE : FIRST_PATIENCE;
    if (endpoint->retry_for >= 0) patience = endpoint->retry_for;
    return link->trouble == WEIR_TROUBLE_REFUSAL || now - link->failing_since >= patience;
}

bool weir_link_retry(WeirLink *link, int64_t at_least_ms) {
    TRY(!weir_link_is_stopping(link) && !link->has_given_up);
    Tick now = clock_steady();
    if (!link->failing_since || (link->ready_since && now - link->ready_since > RECOVERY)) {
        link->failing_since = now;
        link->pause_ms = FIRST_PAUSE_MS;
    }
    link->ready_since = 0;
    link->has_given_up = is_hopeless(link, now);
    link_lose_sight(link);
    show_state(link, link->has_given_up ? LINK_FAILED : LINK_RETRYING);
    TRY(!link->has_given_up);
    /* Links that failed together do not all come back together. */
    int64_t pause_ms = link->pause_ms - (int64_t)(hash_word((uint64_t)now, link->id) % (uint64_t)(link->pause_ms / 4));
    link->pause_ms = MIN(2 * link->pause_ms, LONGEST_PAUSE_MS);
    sleep_until(link, deadline_after((int)MIN(MAX(pause_ms, at_least_ms), INT32_MAX)));
    return !weir_link_is_stopping(link);
}

bool link_is_sound(Context *cx, WeirLink *link) {
    const Error *failure = &link->failure;
    pthread_mutex_lock(&link->lock);
    bool has_failed = link->state == LINK_FAILED;
    pthread_mutex_unlock(&link->lock);
    if (!has_failed) return true;
    FAIL_HINT(cx, failure->status, (Span){0}, failure->hint, "%s: %s", link->endpoint.label, failure->message);
}

int link_descriptor(const WeirLink *link) {
    return link->news.ends[0];
}

const char *link_status(Context *cx, const Database *database, const Relation *relation) {
    for (size_t i = 0; database->links && i < database->links->running.count; i++) {
        WeirLink *link = database->links->running.items[i];
        if (link->relation != relation) continue;
        LOCKED(&link->lock);
        const Error *failure = &link->failure;
        if (link->state < LINK_RETRYING) return link->state == LINK_CONNECTING ? "connecting" : "";
        return arena_printf(cx, "%s: %s%s%s", link->state == LINK_FAILED ? "failed" : "retrying", failure->message,
                            *failure->hint ? "; " : "", failure->hint);
    }
    return "";
}

/* ---- The thread ---- */

static void work(WeirLink *link) {
    const WeirConnector *connector = link->endpoint.connector;
    do {
        weir_link_fail(link, WEIR_TROUBLE_PASSING, NULL, "the connection has ended");
        if (link->outbox) outbox_rewind(link->outbox);
        bool has_ended = (link->outbox ? connector->write : connector->read)(link);
        group_leave(link);
        if (has_ended) return;
    } while (weir_link_retry(link, 0));
}

bool link_is_held(const WeirLink *link) {
    return link->held_by || clock_steady() < link->held_until;
}

static void *live(void *argument) {
    WeirLink *link = argument;
    (void)pthread_setname_np(pthread_self(), "weir-link");
    /* An outbox has one reader, and a broker one session for each id. */
    if (link->has_predecessor) pthread_join(link->predecessor, NULL);
    while (!link->is_retired && link_is_held(link)) sleep_until(link, link->held_by ? TICK_MAX : link->held_until);
    if (link->has_given_up) {
        show_state(link, LINK_FAILED);
    } else if (!weir_link_is_stopping(link)) {
        work(link);
    }
    while (!link->is_retired) sleep_until(link, TICK_MAX);
    handle_dispose(&link->handle, true);
    return NULL;
}

static void link_destroy(Handle *handle) {
    WeirLink *link = (WeirLink *)handle;
    vec_free(&link->ahead);
    encoder_free(link->encoder);
    outbox_release(link->outbox);
    relation_release(link->relation);
    rejects_forget(&link->refused);
    pthread_mutex_destroy(&link->lock);
    bell_close(&link->bell);
    bell_close(&link->news);
    memory_release(link->cx.memory);
    arena_free(&link->endpoint.arena);
}

WeirLink *link_new(Context *cx, WeirConnection *connection, uint64_t id) {
    WeirLink *link = handle_new(cx, connection, sizeof *link, link_destroy);
    TRY(link);
    link->id = id;
    link->stop_at = TICK_MAX;
    link->bell = link->news = (Bell){.ends = {-1, -1}};
    link->refused = rejects_of(connection);
    pthread_mutex_init(&link->lock, NULL);
    if (bell_open(cx, &link->bell) && bell_open(cx, &link->news)) {
        if ((link->cx.memory = memory_new_share(connection->memory))) return link;
        error_set(cx, WEIR_ERROR_MEMORY, (Span){0}, NULL, "out of memory");
    }
    handle_free(&link->handle);
    return NULL;
}

/* Forgets the threads that have ended, and hands the link the one that had its id. */
static void reap(Links *links, WeirLink *link) {
    size_t count = 0;
    FOR_EACH (leaver, links->leavers) {
        if (pthread_tryjoin_np(leaver->thread, NULL) == 0) continue;
        if (leaver->id == link->id) {
            link->has_predecessor = true;
            link->predecessor = leaver->thread;
        } else {
            links->leavers.items[count++] = *leaver;
        }
    }
    links->leavers.count = count;
}

static bool start_thread(Context *cx, Links *links, WeirLink *link) {
    TRY(vec_reserve(cx, &links->running, 1) && vec_reserve(cx, &links->leavers, links->running.count + 1));
    reap(links, link);
    if (thread_start(&link->thread, live, link)) return vec_push(cx, &links->running, link);
    if (link->has_predecessor) links->leavers.items[links->leavers.count++] = (Leaver){link->predecessor, link->id};
    FAIL(cx, WEIR_ERROR_MEMORY, "cannot start a thread for %s", link->endpoint.label);
}

bool link_launch(Context *cx, WeirLink *link) {
    if (start_thread(cx, link->handle.connection->database->links, link)) return true;
    handle_free(&link->handle);
    return false;
}

static void retire(WeirLink *link, bool is_over, Tick stop_at) {
    Links *links = link->handle.connection->database->links;
    size_t index = 0;
    while (links->running.items[index] != link) index++;
    links->running.items[index] = links->running.items[--links->running.count];
    links->leavers.items[links->leavers.count++] = (Leaver){link->thread, link->id};
    link->is_over = is_over;
    link->stop_at = stop_at;
    link->is_retired = true;
    bell_ring(&link->bell);
    if (link->outbox) outbox_interrupt(link->outbox);
}

void link_stop(WeirLink *link, bool is_over) {
    if (link) retire(link, is_over, 0);
}

void link_wind_down(WeirLink *link) {
    retire(link, true, deadline_after(WIND_DOWN_MS));
}

static bool take_leaver(Links *links, Leaver *leaver) {
    if (links->leavers.count) *leaver = links->leavers.items[--links->leavers.count];
    return true;
}

/* A thread that is stuck in a library, as in looking up a name, is left to end by itself. */
void links_await(WeirConnection *connection) {
    Links *links = connection->database->links;
    struct timespec deadline = {time(NULL) + FAREWELL_S, 0};
    for (Leaver leaver = {0}; links; leaver.id = 0) {
        if (CALL(connection, NULL, take_leaver(links, &leaver)) || !leaver.id) return;
        if (pthread_timedjoin_np(leaver.thread, NULL, &deadline)) pthread_detach(leaver.thread);
    }
}

/* Sinks that run until their connection ends cannot do that while their links keep it alive. */
static bool stop_own_sinks(WeirConnection *connection) {
    FOR_EACH (link, connection->database->links->running) {
        if ((*link)->handle.connection != connection) continue;
        standing_stop_sinks(connection);
        break;
    }
    return true;
}

void links_disconnect(WeirConnection *connection) {
    if (!connection->database->links) return;
    (void)CALL(connection, NULL, stop_own_sinks(connection));
    if (connection == connection->database->first) links_await(connection);
}

void links_free(Database *database) {
    Links *links = database->links;
    if (!links) return;
    FOR_EACH (leaver, links->leavers) pthread_detach(leaver->thread);
    vec_free(&links->connectors);
    vec_free(&links->running);
    vec_free(&links->leavers);
    mem_free(links);
}
