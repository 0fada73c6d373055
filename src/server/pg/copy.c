#include "server/pg/copy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/pg/commands.h"

/* A COPY may be this many times as large as a message. */
enum { MESSAGES_IN_A_COPY = 16, MOST_OPTIONS = 16 };

static const char SIGNATURE[] = "PGCOPY\n\377\r\n";

/* ---- Options ---- */

typedef struct CopyOptions {
    Delivery delivery;
    const char *format;
    char delimiter[2];
    WeirTextOption others[MOST_OPTIONS]; /* which only the engine knows */
    size_t other_count;
} CopyOptions;

static bool read_option(Session *session, CopyOptions *options, const char *name, const char *value) {
    Delivery *delivery = &options->delivery;
    bool is_valid = true;
    if (matches(name, "format")) {
        options->format = value;
    } else if (matches(name, "header")) {
        delivery->has_header = matches(value, "@(true|on|1)");
        is_valid = delivery->has_header || matches(value, "@(false|off|0)");
    } else if (matches(name, "delimiter")) {
        delivery->delimiter = (char)(strcmp(value, "\\t") == 0 ? '\t' : *value);
        is_valid = (strlen(value) == 1 || delivery->delimiter == '\t') && !isalnum((unsigned char)*value) &&
                   !strchr("\r\n\"\\.", delivery->delimiter);
    } else if (matches(name, "null")) {
        delivery->null = value;
        is_valid = !strpbrk(value, "\r\n");
    } else if (matches(name, "@(quote|escape)")) {
        is_valid = strcmp(value, "\"") == 0;
    } else if (!matches(name, "freeze") && !(matches(name, "encoding") && matches(value, "utf?(-)8"))) {
        is_valid = options->other_count + 3 < MOST_OPTIONS;
        if (is_valid) options->others[options->other_count++] = (WeirTextOption){name, value};
    }
    if (!is_valid) FAIL(session, "22023", NULL, "the option %s of COPY cannot be '%s'", name, value);
    return true;
}

static bool read_options(Session *session, const WeirStatement *statement, CopyOptions *options) {
    *options = (CopyOptions){.format = "text"};
    const char *name, *value;
    for (size_t i = 0; (name = weir_statement_option(statement, i, &value)); i++)
        TRY(read_option(session, options, name, value));
    Delivery *delivery = &options->delivery;
    bool is_csv = matches(options->format, "csv");
    delivery->layout = is_csv ? LAYOUT_CSV : matches(options->format, "binary") ? LAYOUT_BINARY : LAYOUT_TEXT;
    if (!delivery->delimiter) delivery->delimiter = is_csv ? ',' : '\t';
    if (!delivery->null) delivery->null = is_csv ? "" : "\\N";
    delivery->null_length = strlen(delivery->null);
    options->delimiter[0] = delivery->delimiter;
    return true;
}

static void put_response(Session *session, char type, bool is_binary, size_t columns) {
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, type);
    put_int(out, is_binary, 1);
    put_int(out, (int64_t)columns, 2);
    for (size_t i = 0; i < columns; i++) put_int(out, is_binary, 2);
    end_message(out, start);
}

/* ---- Out ---- */

static void put_data(Session *session, const char *bytes, size_t length) {
    size_t start = begin_message(&session->wire.out, 'd');
    put_bytes(&session->wire.out, bytes, length);
    end_message(&session->wire.out, start);
}

bool copy_out(Session *session, Portal *portal, bool adds_header) {
    CopyOptions options;
    TRY(read_options(session, portal->prepared->statement, &options));
    if (!matches(options.format, "@(text|csv|binary)"))
        FAIL(session, "22023", "the formats are text, csv and binary", "COPY TO STDOUT cannot write %s",
             options.format);
    if (options.other_count) {
        FAIL(session, "42601", "the options are format, header, delimiter and null",
             "COPY TO STDOUT has no option \"%s\"", options.others[0].name);
    }
    TRY(portal_start(session, portal));
    Delivery *delivery = &options.delivery;
    bool is_binary = delivery->layout == LAYOUT_BINARY;
    put_response(session, 'H', is_binary, portal->columns.count);
    if (is_binary) {
        char header[sizeof SIGNATURE + 8] = {0};
        put_data(session, memcpy(header, SIGNATURE, sizeof SIGNATURE), sizeof header);
    } else if (delivery->has_header || adds_header) {
        rows_send_header(session, &portal->columns, delivery);
    }
    TRY(rows_send(session, portal, delivery));
    if (is_binary) put_data(session, "\377\377", 2);
    put_empty_message(&session->wire.out, 'c');
    put_completion(session, "COPY", (int64_t)delivery->count);
    return true;
}

/* ---- In ---- */

static size_t copy_limit(const Session *session) {
    return session->server->limits.body_bytes * MESSAGES_IN_A_COPY;
}

static bool fail_too_large(Session *session) {
    server_note_refusal(session->server, PORT_PG, session->wire.socket, "a COPY is too long");
    FAIL(session, "54000", "send the rows in several COPY statements, or as a file", "one COPY may hold %zu bytes",
         copy_limit(session));
}

static bool gather(Session *session, Buffer *data) {
    for (;;) {
        char type;
        Message message;
        TRY(session_receive(session, session->server->limits.body_bytes, &type, &message));
        if (session->is_cancelled) FAIL(session, "57014", NULL, "cancelled");
        if (type == 'c') return true;
        if (type == 'f') FAIL(session, "57014", NULL, "the client gave up the COPY: %s", take_string(&message));
        if (type == 'H' || type == 'S') continue;
        if (type != 'd')
            FAIL_FATALLY(session, "08P01", NULL, "a message of type 0x%02x came during COPY", (unsigned char)type);
        if (data->length + message_left(&message) > copy_limit(session)) return fail_too_large(session);
        put_bytes(data, message.next, message_left(&message));
        TRY_MEMORY(session, !data->has_failed);
    }
}

static bool push_text(Session *session, const Prepared *prepared, CopyOptions *options, const Buffer *data,
                      uint64_t *rows) {
    if (matches(options->format, "@(text|csv)")) {
        options->format = options->delivery.layout == LAYOUT_CSV ? "csv" : "text";
        options->others[options->other_count++] =
            (WeirTextOption){"header", options->delivery.has_header ? "true" : "false"};
        options->others[options->other_count++] = (WeirTextOption){"delimiter", options->delimiter};
        options->others[options->other_count++] = (WeirTextOption){"null", options->delivery.null};
    } else if (options->delivery.has_header) {
        options->others[options->other_count++] = (WeirTextOption){"header", "true"};
    }
    AUTO_BUFFER Buffer names = {0};
    for (size_t i = 0; i < prepared->columns.count; i++)
        put_bytes(&names, &prepared->columns.items[i].name, sizeof(char *));
    TRY_MEMORY(session, !names.has_failed);
    WeirText text = {.bytes = data->bytes ? data->bytes : "",
                     .length = data->length,
                     .format = options->format,
                     .options = options->others,
                     .option_count = options->other_count,
                     .columns = (const char *const *)(void *)names.bytes,
                     .column_count = prepared->columns.count,
                     .label = "COPY",
                     .is_copy = options->delivery.layout == LAYOUT_CSV};
    WeirPushed pushed;
    TRY(ENGINE(session, weir_push_text, session->connection, weir_statement_target(prepared->statement), &text,
               &pushed));
    *rows = pushed.rows;
    return true;
}

bool check_value(Session *session, ValueFault fault, const char *place, size_t number) {
    static const struct {
        const char *sqlstate, *cause;
    } FAULTS[] = {[VALUE_MALFORMED] = {"22P03", "is not in the binary format of its type"},
                  [VALUE_OUT_OF_RANGE] = {"22003", "is out of range"},
                  [VALUE_HAS_NUL] = {"22021", "holds a NUL, which no text can"}};
    if (fault != VALUE_OK) FAIL(session, FAULTS[fault].sqlstate, NULL, "%s%zu %s", place, number, FAULTS[fault].cause);
    return true;
}

/* Where the columns of a COPY lie among all those of its target. */
static bool place_columns(Session *session, const Prepared *prepared, Buffer *places, size_t *width) {
    const char *target = weir_statement_target(prepared->statement);
    AUTO_BUFFER Buffer sql = {0};
    put_format(&sql, "COPY ");
    put_quoted(&sql, '"', target, strlen(target));
    put_format(&sql, " FROM STDIN");
    Prepared *whole = prepared_new(session, sql.bytes, sql.length, NULL);
    TRY(whole);
    bool is_described = prepared_describe(session, whole);
    *width = whole->columns.count;
    for (size_t i = 0; i < prepared->columns.count; i++) {
        size_t place = 0;
        while (place < *width && strcmp(whole->columns.items[place].name, prepared->columns.items[i].name) != 0)
            place++;
        if (place < *width) put_bytes(places, &place, sizeof place);
    }
    prepared_release(whole);
    TRY(is_described);
    if (places->length != prepared->columns.count * sizeof(size_t))
        FAIL(session, "55000", NULL, "\"%s\" changed during the COPY", target);
    return true;
}

static bool read_row(Session *session, const Columns *columns, const size_t *places, size_t width, Message *data,
                     Values *values) {
    size_t row_bytes = width * sizeof(WeirValue), number = values->items.length / row_bytes + 1;
    if (values->items.length > copy_limit(session) * 2) return fail_too_large(session);
    TRY_MEMORY(session, buffer_reserve(&values->items, row_bytes));
    WeirValue *row = memset(values->items.bytes + values->items.length, 0, row_bytes);
    values->items.length += row_bytes;
    for (size_t i = 0; i < columns->count; i++) {
        Message field;
        if (!take_field(data, &field)) continue;
        ValueFault fault = values_read(values, columns->items[i].type, true, field, &row[places[i]]);
        TRY(check_value(session, fault, "a value of COPY's row ", number));
    }
    return true;
}

static bool push_binary(Session *session, const Prepared *prepared, const Buffer *bytes, uint64_t *rows) {
    if (bytes->length < sizeof SIGNATURE || memcmp(bytes->bytes, SIGNATURE, sizeof SIGNATURE) != 0)
        FAIL(session, "22P04", NULL, "the data does not start as binary COPY does");
    Message data = {.next = bytes->bytes + sizeof SIGNATURE, .end = bytes->bytes + bytes->length}, extension;
    bool has_unknown_flags = take_int(&data, 4) >> 16 != 0;
    data.is_short |= has_unknown_flags || !take_field(&data, &extension);
    AUTO_BUFFER Buffer places = {0};
    size_t width;
    TRY(place_columns(session, prepared, &places, &width));
    CLEANUP(values_free) Values values = {0};
    for (int64_t fields; message_left(&data) && (fields = take_int(&data, 2)) != -1 && !data.is_short; ++*rows) {
        if ((size_t)fields != prepared->columns.count)
            FAIL(session, "22P04", NULL, "row %zu of COPY has %d columns, not %zu", (size_t)*rows + 1, (int)fields,
                 prepared->columns.count);
        TRY(read_row(session, &prepared->columns, (const size_t *)(void *)places.bytes, width, &data, &values));
    }
    if (!message_is_whole(&data))
        FAIL(session, "22P04", NULL, "the data of binary COPY is malformed after row %zu", (size_t)*rows);
    WeirValue *items;
    TRY_MEMORY(session, values_finish(&values, &items));
    return ENGINE(session, weir_push_rows, session->connection, weir_statement_target(prepared->statement), items,
                  *rows, width);
}

bool copy_in(Session *session, Prepared *prepared) {
    CopyOptions options;
    TRY(block_allows(session, "COPY") && read_options(session, prepared->statement, &options) &&
        prepared_describe(session, prepared));
    bool is_binary = options.delivery.layout == LAYOUT_BINARY;
    put_response(session, 'G', is_binary, prepared->columns.count);
    AUTO_BUFFER Buffer data = {0};
    uint64_t rows = 0;
    TRY(session_flush(session) && gather(session, &data));
    TRY(is_binary ? push_binary(session, prepared, &data, &rows)
                  : push_text(session, prepared, &options, &data, &rows));
    session->block.changes += rows != 0;
    put_completion(session, "COPY", (int64_t)rows);
    return true;
}
