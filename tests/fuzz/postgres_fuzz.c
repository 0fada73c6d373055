/* The input is what a client of the PostgreSQL port sends. Its first byte says from where: the start, or after the
 * sign-in, as it is or as steps. Random bytes seldom make a message, so a step gets its length and its SQL from here.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/pg/sign_in.h"

enum { FROM_THE_START, SIGNED_IN, MODE_COUNT = 8 }; /* the other modes are steps */

static const char SETUP[] = "SET memory = '64MB'; SET threads = 1; CREATE STREAM s (ts TIMESTAMP, v DOUBLE);"
                            "CREATE TABLE t (a INTEGER, n DECIMAL(10, 2), s TEXT, i INTERVAL, j JSON);"
                            "INSERT INTO t VALUES (1, 2.5, 'a,b', '1 day', '{}'), (2, NULL, NULL, NULL, NULL)";

/* A Query or a Parse starts with one of these, and goes on with the step's own bytes. */
static const char *const STATEMENTS[] = {
    "",
    "SELECT $1",
    "SELECT * FROM t",
    "SUBSCRIBE s",
    "INSERT INTO t VALUES ($1, $2, $3, $4, $5)",
    "INSERT INTO s VALUES ('2026-01-01', 1)",
    "COPY t FROM STDIN",
    "COPY t (s, n) FROM STDIN BINARY",
    "COPY t TO STDOUT ",
    "BEGIN",
    "COMMIT",
    "ROLLBACK",
    "SAVEPOINT a",
    "RELEASE a",
    "DISCARD ALL",
    "SET statement_timeout = ",
    "SHOW ",
    "DECLARE c CURSOR FOR SELECT * FROM t",
    "FETCH c",
    "CLOSE c",
    "SELECT relname FROM pg_class ",
    "SELECT version()",
};

static const char TYPES[] = "QPBDECSHdcf";

/* A step is a type, a choice of statement, a length and that many bytes. Returns whether it may change rows. */
static bool put_step(Buffer *out, Message *input) {
    char type = TYPES[(uint8_t)take_int(input, 1) % strlen(TYPES)];
    bool has_sql = type == 'Q' || type == 'P';
    const char *sql = has_sql ? STATEMENTS[(uint8_t)take_int(input, 1) % COUNT_OF(STATEMENTS)] : "";
    size_t length = (uint8_t)take_int(input, 1);
    if (length > message_left(input)) length = message_left(input);
    const char *bytes = take_bytes(input, length);
    if (!bytes) return false;
    size_t start = begin_message(out, type);
    if (type == 'P') put_string(out, "");
    put_bytes(out, sql, strlen(sql));
    put_bytes(out, bytes, length);
    if (has_sql && !memchr(bytes, 0, length)) put_int(out, 0, type == 'P' ? 3 : 1);
    end_message(out, start);
    return matches(sql, "@(INSERT|COPY * FROM) *");
}

static WeirConnection *make_database(void) {
    WeirConnection *database;
    char folder[] = "/tmp/weir-fuzz-XXXXXX";
    /* Once the folder is gone, the SQL reaches no file. */
    if (!mkdtemp(folder) || weir_connect(NULL, &database, NULL) || weir_execute(database, SETUP, NULL) ||
        weir_confine(database, &(WeirConfinement){.folder = folder}, NULL) || rmdir(folder)) {
        abort();
    }
    return database;
}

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
    /* To make it takes far longer than most inputs do, so it is kept until one may have changed it. */
    static WeirConnection *database;
    if (!database) database = make_database();
    Server server = {.database = database, .limits = {1 << 16, 1 << 10, 1, 1000, 1000, 1000}, .stop_descriptor = -1};
    server.ports[PORT_PG].refused = 1 << 20; /* so that none is logged */
    int nowhere = open("/dev/null", O_RDWR);
    Session session;
    session_init(&session, &server, nowhere);
    session.wire.deadline = steady_ms() + server.limits.sign_in_ms;

    Message input = {.next = (const char *)data, .end = (const char *)data + size};
    unsigned mode = (uint8_t)take_int(&input, 1) % MODE_COUNT;
    bool may_change = false;
    if (mode <= SIGNED_IN) put_bytes(&session.wire.in, input.next, message_left(&input));
    while (mode > SIGNED_IN && message_left(&input)) may_change |= put_step(&session.wire.in, &input);
    serve(&session, mode == FROM_THE_START);

    session_free(&session);
    close(nowhere);
    if (may_change) {
        weir_disconnect(database);
        database = NULL;
    }
    return 0;
}
