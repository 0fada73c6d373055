#include "engine/run/standing.h"

void standing_remove(WeirConnection *connection, const Standing *standing) {
    size_t count = 0;
    FOR_EACH (other, connection->database->standing) {
        if (*other != standing) connection->database->standing.items[count++] = *other;
    }
    connection->database->standing.count = count;
}

static bool serve(Context *cx, WeirConnection *connection, Standing *standing, bool pumps) {
    bool is_over = false;
    bool succeeded = (!pumps || run_pump(cx, standing->run)) && standing->serve(standing, cx, &is_over);
    if (succeeded && !is_over) return true;
    standing_remove(connection, standing);
    standing->retire(standing, succeeded ? NULL : &cx->error);
    return succeeded;
}

bool standing_add(Context *cx, WeirConnection *connection, Standing *standing) {
    if (!vec_push(cx, &connection->database->standing, standing)) {
        standing->retire(standing, &cx->error);
        return false;
    }
    connection_wake(connection);
    return serve(cx, connection, standing, false);
}

static bool serve_all(Context *cx, WeirConnection *connection, bool pumps) {
    bool succeeded = true;
    Error first;
    for (size_t i = 0; i < connection->database->standing.count;) {
        size_t count = connection->database->standing.count;
        if (!serve(cx, connection, connection->database->standing.items[i], pumps) && succeeded) {
            succeeded = false;
            first = cx->error;
        }
        i += connection->database->standing.count == count;
    }
    if (!succeeded) cx->error = first;
    return succeeded;
}

bool standing_serve(Context *cx, WeirConnection *connection) {
    connection_wake(connection);
    return serve_all(cx, connection, false);
}

void standing_stop_sinks(WeirConnection *connection) {
    Context cx = {.memory = connection->memory};
    for (size_t i = connection->database->standing.count; i-- > 0;) {
        Standing *standing = connection->database->standing.items[i];
        if (!standing->is_sinks || standing->run->binding.connection != connection) continue;
        FOR_EACH (target, standing->run->targets) (void)run_close_target(&cx, target);
        standing_remove(connection, standing);
        standing->retire(standing, NULL);
    }
}

static bool poll_once(Context *cx, WeirConnection *connection, Tick deadline) {
    CLEANUP(mem_cleanup) Wait wait = {.deadline = deadline, .wants_pushes = true};
    FOR_EACH (standing, connection->database->standing) TRY(run_plan_wait(cx, (*standing)->run, &wait));
    return connection_wait(cx, connection, &wait) && serve_all(cx, connection, true);
}

static bool poll_until(Context *cx, WeirConnection *connection, Tick deadline) {
    do {
        if (connection->database->standing.count == 0) break;
        TRY(poll_once(cx, connection, deadline));
    } while (clock_steady() < deadline);
    return true;
}

WeirStatus weir_poll(WeirConnection *connection, int timeout_ms, WeirError *error) {
    return CALL(connection, error, poll_until(cx, connection, deadline_after(timeout_ms)));
}
