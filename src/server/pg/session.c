#include "server/pg/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/pg/requests.h"
#include "server/pg/settings.h"
#include "server/pg/statement.h"

enum { HEADER_BYTES = 1 + LENGTH_BYTES, MOST_NAMES = 10000, FLUSH_BYTES = 64 << 10 };

/* ---- Names ---- */

Named *names_find(Names *names, const char *name) {
    for (Named **link = &names->first; *link; link = &(*link)->next) {
        Named *item = *link;
        if (strcmp(item->name, name) != 0) continue;
        *link = item->next;
        item->next = names->first;
        return names->first = item;
    }
    return NULL;
}

bool names_add(Session *session, Names *names, Named *item, const char *name) {
    if (names->count == MOST_NAMES) {
        FAIL(session, "54000", "close those that are no longer needed",
             "a connection may hold %d prepared statements, and as many cursors", MOST_NAMES);
    }
    if (strlen(name) >= NAME_SIZE) FAIL(session, "42622", NULL, "a name may be %d bytes long", NAME_SIZE - 1);
    TRY_MEMORY(session, item->name = strdup(name));
    item->next = names->first;
    names->first = item;
    names->count++;
    return true;
}

void names_remove(Names *names, Named *item) {
    Named **link = &names->first;
    while (*link != item) link = &(*link)->next;
    *link = item->next;
    names->count--;
    free(item->name);
    item->name = NULL;
}

/* ---- Life ---- */

void session_init(Session *session, Server *server, int socket) {
    *session =
        (Session){.server = server, .wire = {.server = server, .socket = socket}, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void session_free(Session *session) {
    session_set_activity(session, ACTIVITY_IDLE);
    portals_close(session, true);
    statements_close(session);
    pg_settings_forget(session, SCOPE_START);
    buffer_free(&session->block.savepoints);
    weir_disconnect(session->connection);
    session->connection = NULL;
    wire_free(&session->wire);
}

/* ---- Cancelling ---- */

static void cancel_if(Session *session, Activity least) {
    pthread_mutex_lock(&session->lock);
    if (session->activity >= least) {
        session->is_cancelled = true;
        weir_cancel(session->connection);
    }
    pthread_mutex_unlock(&session->lock);
}

void session_cancel(Session *session) {
    cancel_if(session, ACTIVITY_WORKING);
}

void session_hang_up(Session *session) {
    session->has_hung_up = true;
    cancel_if(session, ACTIVITY_QUERYING);
}

/* A cancel is forgotten once the session is idle, so that one which comes too late hits no later statement. */
void session_set_activity(Session *session, Activity activity) {
    pthread_mutex_lock(&session->lock);
    session->activity = activity;
    if (activity == ACTIVITY_IDLE && session->is_cancelled) {
        session->is_cancelled = false;
        weir_resume(session->connection);
    }
    pthread_mutex_unlock(&session->lock);
}

void session_start_timeout(Session *session) {
    if (session->timeout_ms) session->deadline = steady_ms() + session->timeout_ms;
}

static void explain_timeout(Session *session) {
    if (session->problem.error.status != WEIR_ERROR_CANCELLED || !session->timeout_ms || session->is_cancelled) return;
    problem_set(session, "57014", "SET statement_timeout = 0 turns that off",
                "cancelled by statement_timeout, after %" PRId64 " ms", session->timeout_ms);
}

/* ---- Messages ---- */

bool session_sync(Session *session) {
    if (!session->owes_sync) return true;
    session->owes_sync = false;
    WeirError error;
    if (weir_sync(session->connection, &error) == WEIR_OK) return true;
    session->wire.out.length = 0;
    session->problem = (Problem){.error = error, .is_fatal = true};
    return false;
}

bool session_flush(Session *session) {
    return session_sync(session) && wire_flush(&session->wire);
}

bool session_receive(Session *session, size_t limit, char *type, Message *message) {
    Wire *wire = &session->wire;
    unsigned stall_ms = session->server->limits.stall_ms;
    Message header;
    TRY(wire_read(wire, HEADER_BYTES, wire_unread(wire) ? stall_ms : session->server->limits.idle_ms, &header));
    *type = (char)take_int(&header, 1);
    int64_t length = take_int(&header, LENGTH_BYTES) - LENGTH_BYTES;
    if (length < 0) FAIL_FATALLY(session, "08P01", NULL, "a message has an impossible length");
    if ((size_t)length > limit) {
        if (session->connection)
            server_note_refusal(session->server, PORT_PG, session->wire.socket, "a message is too long");
        FAIL_FATALLY(session, "54000", "send many rows with COPY, or in several statements",
                     "a message of %zu bytes is over the limit of %zu", (size_t)length, limit);
    }
    return wire_read(wire, (size_t)length, stall_ms, message);
}

static bool is_over(const Session *session) {
    return session->problem.is_fatal || session->wire.state != WIRE_OPEN || session->server->is_stopping;
}

static bool serve_message(Session *session, char type, Message *message) {
    session_start_timeout(session);
    if (request_serve(session, type, message)) return true;
    if (is_over(session)) return false;
    explain_timeout(session);
    problem_send(session, "ERROR");
    session_set_activity(session, ACTIVITY_IDLE);
    session->skips_to_sync = type != 'Q' && type != 'F';
    if (!session->skips_to_sync) request_ready(session);
    return session_flush(session);
}

bool session_serve(Session *session) {
    Wire *wire = &session->wire;
    request_ready(session);
    for (bool is_answer_due = true;;) {
        if (wire_unread(wire) == 0) session_set_activity(session, ACTIVITY_IDLE);
        if (is_answer_due || wire->out.length >= FLUSH_BYTES) TRY(session_flush(session));
        char type;
        Message message;
        TRY(session_receive(session, session->server->limits.body_bytes, &type, &message));
        if (type == 'X') return true;
        if (session->activity != ACTIVITY_WORKING) session_set_activity(session, ACTIVITY_WORKING);
        TRY(!session->server->is_stopping && serve_message(session, type, &message));
        is_answer_due = type == 'Q' || type == 'S' || type == 'H';
    }
}

void session_end(Session *session) {
    Wire *wire = &session->wire;
    (void)session_sync(session);
    if (session->server->is_stopping) {
        problem_set(session, "57P01", NULL, "the server is stopping");
    } else if (wire->state == WIRE_TIMED_OUT) {
        problem_set(session, "57P05", "connect again", "the connection was quiet for too long");
    }
    session->problem.position = 0;
    if (session->problem.error.sqlstate[0]) problem_send(session, "FATAL");
    if (session_flush(session)) wire_finish(wire);
}
