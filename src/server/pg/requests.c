#include "server/pg/requests.h"

#include <ctype.h>
#include <string.h>

#include "server/pg/copy.h"
#include "server/pg/settings.h"

static bool check_whole(Session *session, const Message *message, const char *name) {
    if (!message_is_whole(message)) FAIL_FATALLY(session, "08P01", NULL, "the %s message is malformed", name);
    return true;
}

void request_ready(Session *session) {
    if (!session->block.is_open) portals_close(session, false);
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'Z');
    put_int(out, session->block.is_open ? 'T' : 'I', 1);
    end_message(out, start);
}

static bool describe_portal(Session *session, Portal *portal) {
    bool is_cursor = portal->prepared->cursor && portal->is_started;
    if (is_cursor || prepared_gives_rows(portal->prepared)) {
        TRY(portal_start(session, portal));
        put_description(session, &portal->columns, &portal->formats);
    } else {
        put_empty_message(&session->wire.out, 'n');
    }
    return true;
}

/* ---- Simple queries ---- */

/* psql shows the rows of a query only once it has ended, but those of COPY as they come. */
static bool goes_as_copy(const Session *session, const Prepared *prepared) {
    return prepared->statement && !prepared->cursor &&
           strcmp(weir_statement_command(prepared->statement), "SUBSCRIBE") == 0 &&
           strcmp(pg_setting_get(session, "application_name"), "psql") == 0;
}

static bool run_simple(Session *session, Prepared *prepared) {
    session_start_timeout(session);
    Portal *portal = portal_new(session, "", prepared);
    TRY(portal);
    if (goes_as_copy(session, prepared)) return copy_out(session, portal, true);
    if (prepared_gives_rows(prepared)) TRY(describe_portal(session, portal));
    TRY(portal_execute(session, portal, 0));
    portal_close(session, "");
    return true;
}

static bool take_statement(Session *session, const char *sql, size_t start, size_t end, bool runs) {
    Prepared *prepared = prepared_new(session, sql + start, end - start, NULL);
    bool is_taken = prepared != NULL;
    if (prepared && prepared->parameter_count) {
        problem_set(session, "42P02", "give the values through the driver", "nothing gives the parameters a value");
        is_taken = false;
    }
    if (is_taken && runs) is_taken = run_simple(session, prepared);
    if (prepared) prepared_release(prepared);
    if (!is_taken && session->problem.position) session->problem.position += count_characters(sql, start);
    return is_taken;
}

static bool take_statements(Session *session, const char *sql, size_t length, bool runs, size_t *count) {
    *count = 0;
    for (Words words = words_of(sql, length); !words_ended(&words); words_skip(&words)) {
        size_t start = words.next.offset;
        while (!words_ended(&words) && sql[words.next.offset] != ';') words_skip(&words);
        if (words.next.offset == start) continue;
        TRY(take_statement(session, sql, start, words.next.offset, runs));
        ++*count;
    }
    return true;
}

static bool serve_query(Session *session, Message *message) {
    const char *text = take_string(message);
    TRY(check_whole(session, message, "Query"));
    statement_close(session, "");
    size_t length = strlen(text), count = 0;
    const char *semicolon = memchr(text, ';', length);
    if (semicolon && semicolon[1 + strspn(semicolon + 1, " \t\r\n")]) {
        /* A COPY among them would read over the message. Nothing runs unless all of them parse. */
        AUTO_BUFFER Buffer sql = {0};
        put_string(&sql, text);
        TRY_MEMORY(session, !sql.has_failed);
        TRY(take_statements(session, sql.bytes, length, false, &count));
        session->is_in_script = true;
        bool has_run = take_statements(session, sql.bytes, length, true, &count);
        session->is_in_script = false;
        TRY(has_run);
        if (count == 0) put_empty_message(&session->wire.out, 'I');
    } else {
        TRY(take_statement(session, text, 0, length, true));
    }
    request_ready(session);
    return true;
}

/* ---- Extended queries ---- */

static bool serve_parse(Session *session, Message *message) {
    const char *name = take_string(message), *sql = take_string(message);
    Message oids = *message;
    take_bytes(message, take_count(message) * 4);
    TRY(check_whole(session, message, "Parse"));
    if (!*name) statement_close(session, name);
    if (names_find(&session->statements, name))
        FAIL(session, "42P05", NULL, "prepared statement \"%s\" already exists", name);
    Prepared *prepared = prepared_new(session, sql, strlen(sql), &oids);
    TRY(prepared);
    if (!names_add(session, &session->statements, &prepared->named, name)) {
        prepared_release(prepared);
        return false;
    }
    put_empty_message(&session->wire.out, '1');
    return true;
}

static void take_formats(Message *message, Buffer *formats) {
    for (size_t count = take_count(message); count-- && !message->is_short;) {
        size_t format = take_count(message);
        message->is_short |= format > 1;
        put_int(formats, (int64_t)format, 1);
    }
}

/* JDBC adds its own zone to a date or a time of day, and to a LocalDateTime, which it declares as a timestamp.
 * PostgreSQL passes over that offset. Other text with a date and a time is an instant, and keeps it. */
static bool drop_offset(Session *session, Prepared *prepared, size_t index, Message *field) {
    enum { DAY_LENGTH = sizeof "2026-01-31" - 1, LONGEST = sizeof "2026-01-31 10:00:00.123456789 +05:30:00" };
    size_t length = message_left(field);
    if (length < sizeof "10:00+1" || length > LONGEST) return true;
    const char *sign = field->end - 1;
    while (sign > field->next && (*sign == ':' || isdigit((unsigned char)*sign))) sign--;
    if ((*sign != '+' && *sign != '-') || sign == field->next) return true;
    bool is_day = sign == field->next + DAY_LENGTH + 1 && sign[-1] == ' ', is_clock = field->next[2] == ':';
    if (!is_day && !is_clock) {
        bool is_local = !prepared->is_inferred[index] && prepared->oids[index] == OID_TIMESTAMP;
        if (is_local && sign > field->next + DAY_LENGTH) field->end = sign;
        return true;
    }
    if (!prepared->oids[index]) TRY(prepared_describe(session, prepared));
    const PgType *type = type_by_oid(prepared->oids[index]);
    if (type && type->category == 'D') field->end = sign - is_day;
    return true;
}

static bool read_parameter(Session *session, Portal *portal, size_t index, bool is_binary, Message *message) {
    Prepared *prepared = portal->prepared;
    WeirValue value = {.type = WEIR_TYPE_NULL};
    Message field;
    if (take_field(message, &field)) {
        if (is_binary && !prepared->oids[index]) TRY(prepared_describe(session, prepared));
        const PgType *type = type_by_oid(prepared->oids[index]);
        if (is_binary && !type) {
            FAIL(session, "0A000", "Weir has no arrays and no bytea; send it as text or as JSON",
                 "parameter $%zu has type %u, which Weir does not have", index + 1, prepared->oids[index]);
        }
        if (!is_binary) TRY(drop_offset(session, prepared, index, &field));
        TRY(check_value(session, values_read(&portal->values, type, is_binary, field, &value), "parameter $",
                        index + 1));
    }
    put_bytes(&portal->values.items, &value, sizeof value);
    return true;
}

static bool read_bindings(Session *session, Portal *portal, Message *message) {
    AUTO_BUFFER Buffer formats = {0};
    take_formats(message, &formats);
    size_t count = take_count(message);
    if (!message->is_short &&
        (count != portal->prepared->parameter_count || (formats.length > 1 && formats.length != count))) {
        FAIL(session, "08P01", NULL, "the statement takes %zu parameters, and is given %zu in %zu formats",
             portal->prepared->parameter_count, count, formats.length);
    }
    for (size_t i = 0; i < count && !message->is_short; i++)
        TRY(read_parameter(session, portal, i, formats_say_binary(&formats, i), message));
    take_formats(message, &portal->formats);
    TRY(check_whole(session, message, "Bind"));
    TRY_MEMORY(session, !formats.has_failed && !portal->formats.has_failed &&
                            values_finish(&portal->values, &portal->parameters));
    return true;
}

static bool serve_bind(Session *session, Message *message) {
    const char *name = take_string(message);
    Prepared *prepared = statement_get(session, take_string(message));
    Portal *portal = prepared ? portal_new(session, name, prepared) : NULL;
    TRY(portal);
    if (!read_bindings(session, portal, message)) {
        portal_close(session, name);
        return false;
    }
    put_empty_message(&session->wire.out, '2');
    return true;
}

static bool describe_statement(Session *session, Prepared *prepared) {
    TRY(prepared_describe(session, prepared));
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 't');
    put_int(out, (int64_t)prepared->parameter_count, 2);
    for (size_t i = 0; i < prepared->parameter_count; i++) put_int(out, prepared->oids[i], 4);
    end_message(out, start);
    if (prepared_gives_rows(prepared)) {
        put_description(session, &prepared->columns, &(Buffer){0});
    } else {
        put_empty_message(out, 'n');
    }
    return true;
}

/* The subject of Describe or Close. */
static bool take_subject(Session *session, Message *message, bool *is_portal, const char **name) {
    int64_t kind = take_int(message, 1);
    message->is_short |= kind != 'S' && kind != 'P';
    *is_portal = kind == 'P';
    *name = take_string(message);
    return check_whole(session, message, "Describe or Close");
}

static bool serve_describe(Session *session, Message *message) {
    bool is_portal;
    const char *name;
    TRY(take_subject(session, message, &is_portal, &name));
    if (is_portal) {
        Portal *portal = portal_get(session, name);
        return portal && describe_portal(session, portal);
    }
    Prepared *prepared = statement_get(session, name);
    return prepared && describe_statement(session, prepared);
}

static bool serve_close(Session *session, Message *message) {
    bool is_portal;
    const char *name;
    TRY(take_subject(session, message, &is_portal, &name));
    (is_portal ? portal_close : statement_close)(session, name);
    put_empty_message(&session->wire.out, '3');
    return true;
}

static bool serve_execute(Session *session, Message *message) {
    const char *name = take_string(message);
    int64_t limit = take_int(message, 4);
    TRY(check_whole(session, message, "Execute"));
    Portal *portal = portal_get(session, name);
    return portal && portal_execute(session, portal, limit > 0 ? (uint64_t)limit : 0);
}

static bool serve_sync(Session *session, Message *message) {
    TRY(check_whole(session, message, "Sync"));
    session->skips_to_sync = false;
    request_ready(session);
    return true;
}

static bool refuse_call(Session *session, Message *message) {
    (void)message;
    FAIL(session, "0A000", "call the function in a SELECT", "Weir has no function-call protocol");
}

/* Flush is served by the caller, and what is left of a COPY that has failed is passed over. */
static const struct {
    char type;
    bool (*serve)(Session *session, Message *message);
} REQUESTS[] = {
    {'B', serve_bind},  {'E', serve_execute}, {'S', serve_sync},  {'D', serve_describe},
    {'P', serve_parse}, {'Q', serve_query},   {'C', serve_close}, {'F', refuse_call},
    {'H', NULL},        {'d', NULL},          {'c', NULL},        {'f', NULL},
};

bool request_serve(Session *session, char type, Message *message) {
    for (size_t i = 0; i < COUNT_OF(REQUESTS); i++) {
        if (REQUESTS[i].type != type) continue;
        return !REQUESTS[i].serve || (session->skips_to_sync && type != 'S') || REQUESTS[i].serve(session, message);
    }
    FAIL_FATALLY(session, "08P01", NULL, "no message has the type 0x%02x", (unsigned char)type);
}
