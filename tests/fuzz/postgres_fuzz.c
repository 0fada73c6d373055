/* The input is all that a client of the PostgreSQL port sends: from its first byte, or from after its sign-in. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/pg/sign_in.h"

static const char SETUP[] = "SET memory = '64MB'; SET threads = 1; CREATE STREAM s (ts TIMESTAMP, v DOUBLE);"
                            "CREATE TABLE t (a INTEGER, n DECIMAL(10, 2), s TEXT, i INTERVAL, j JSON)";

static void serve(Session *session, bool signs_in) {
    static const Verifier NOBODY = {0};
    Greeting greeting;
    if (signs_in) {
        if (sign_in_greet(session, &greeting) && !greeting.is_cancel && sign_in_prove(session, &NOBODY)) abort();
    } else if (sign_in_welcome(session)) {
        session_hang_up(session);
        session_serve(session);
    }
    session_end(session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    Server server = {.limits = {1 << 16, 1 << 10, 1, 1000, 1000, 1000}, .stop_descriptor = -1};
    server.ports[PORT_PG].refused = 1 << 20; /* so that none is logged */
    char folder[] = "/tmp/weir-fuzz-XXXXXX";
    /* Once the folder is gone, the SQL reaches no file. */
    if (!mkdtemp(folder) || weir_connect(NULL, &server.database, NULL) || weir_execute(server.database, SETUP, NULL) ||
        weir_confine(server.database, &(WeirConfinement){.folder = folder}, NULL) || rmdir(folder)) {
        abort();
    }
    int nowhere = open("/dev/null", O_RDWR);
    Session session;
    session_init(&session, &server, nowhere);
    session.wire.deadline = steady_ms() + server.limits.sign_in_ms;
    put_bytes(&session.wire.in, data + 1, size - 1);
    serve(&session, data[0] & 1);
    session_free(&session);
    close(nowhere);
    weir_disconnect(server.database);
    return 0;
}
