/* Sends a portal's rows. */
#include <string.h>

#include "server/pg/statement.h"

enum { FLUSH_BYTES = 128 << 10 };

void sheet_add(Sheet *sheet, const char *text) {
    put_int(&sheet->cells, text != NULL, 1);
    if (text) put_string(&sheet->cells, text);
}

bool formats_say_binary(const Buffer *formats, size_t index) {
    size_t at = formats->length == 1 ? 0 : index;
    return at < formats->length && formats->bytes[at];
}

/* ---- Lines of COPY ---- */

/* Controls are escaped too, since psql prints these lines as they are. */
static void put_escaped(Buffer *out, const char *text, size_t length, char delimiter) {
    static const char SPECIAL[4] = "\\\t\n\r";
    size_t plain = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '\\' && text[i] != delimiter) continue;
        put_bytes(out, text + plain, i - plain);
        plain = i + 1;
        const char *special = memchr(SPECIAL, byte, sizeof SPECIAL);
        if (special || byte >= ' ') {
            put_bytes(out, (char[]){'\\', (char)(special ? "\\tnr"[special - SPECIAL] : text[i])}, 2);
        } else {
            put_format(out, "\\%03o", byte);
        }
    }
    put_bytes(out, text + plain, length - plain);
}

static bool needs_quotes(const char *text, size_t length, const Delivery *delivery) {
    for (size_t i = 0; i < length; i++) {
        if (text[i] == delivery->delimiter || text[i] == '"' || text[i] == '\n' || text[i] == '\r') return true;
    }
    return (length == strlen(delivery->null) && memcmp(text, delivery->null, length) == 0) ||
           (length == 2 && memcmp(text, "\\.", 2) == 0);
}

static void put_copied(Buffer *out, const char *text, size_t length, bool is_last, const Delivery *delivery) {
    if (!text) {
        put_bytes(out, delivery->null, strlen(delivery->null));
    } else if (delivery->layout == LAYOUT_TEXT) {
        put_escaped(out, text, length, delivery->delimiter);
    } else if (needs_quotes(text, length, delivery)) {
        put_quoted(out, '"', text, length);
    } else {
        put_bytes(out, text, length);
    }
    put_int(out, is_last ? '\n' : delivery->delimiter, 1);
}

void rows_send_header(Session *session, const Columns *columns, const Delivery *delivery) {
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'd');
    for (size_t i = 0; i < columns->count; i++)
        put_copied(out, columns->items[i].name, strlen(columns->items[i].name), i + 1 == columns->count, delivery);
    end_message(out, start);
}

static void put_line(Buffer *out, const Portal *portal, const Delivery *delivery) {
    size_t start = begin_message(out, 'd');
    for (size_t i = 0; i < portal->columns.count; i++) {
        size_t length = 0;
        bool is_null = weir_rows_is_null(portal->rows, portal->next_row, i);
        const char *text =
            is_null ? NULL : cell_text(portal->rows, portal->next_row, i, portal->columns.items[i].type, &length);
        put_copied(out, text, length, i + 1 == portal->columns.count, delivery);
    }
    end_message(out, start);
}

/* ---- Rows of fields ---- */

static void put_fields(Buffer *out, const Portal *portal, const Delivery *delivery) {
    bool is_copy = delivery->layout == LAYOUT_BINARY;
    size_t start = begin_message(out, is_copy ? 'd' : 'D'), row = portal->next_row;
    put_int(out, (int64_t)portal->columns.count, 2);
    for (size_t i = 0; i < portal->columns.count; i++) {
        const PgType *type = portal->columns.items[i].type;
        if (weir_rows_is_null(portal->rows, row, i)) {
            put_int(out, -1, 4);
        } else if (is_copy || formats_say_binary(delivery->formats, i)) {
            size_t field = begin_field(out);
            put_binary_cell(out, portal->rows, row, i, type);
            end_field(out, field);
        } else {
            size_t length;
            const char *text = cell_text(portal->rows, row, i, type, &length);
            put_int(out, (int64_t)length, 4);
            put_bytes(out, text, length);
        }
    }
    end_message(out, start);
}

static void put_sheet_row(Buffer *out, Portal *portal, const Delivery *delivery) {
    Sheet *sheet = &portal->sheet;
    size_t before = out->length, start = begin_message(out, 'D');
    put_int(out, (int64_t)portal->columns.count, 2);
    for (size_t i = 0; i < portal->columns.count; i++) {
        if (!sheet->cells.bytes[sheet->next++]) {
            put_int(out, -1, 4);
            continue;
        }
        const char *text = sheet->cells.bytes + sheet->next;
        bool is_binary = formats_say_binary(delivery->formats, i);
        size_t field = begin_field(out);
        put_text_as_binary(out, text, is_binary ? portal->columns.items[i].type : type_for(WEIR_TYPE_TEXT));
        end_field(out, field);
        sheet->next += strlen(text) + 1;
    }
    end_message(out, start);
    if (delivery->layout == LAYOUT_NONE) out->length = before;
}

/* ---- Pulling ---- */

static bool pull(Session *session, Portal *portal, bool may_pause) {
    bool waits = portal->is_live && !may_pause;
    if (waits) TRY(session_flush(session));
    session_set_activity(session, ACTIVITY_QUERYING);
    if (waits && session->has_hung_up) session_cancel(session);
    portal->next_row = 0;
    bool has_pulled = ENGINE(session, weir_result_next, portal->result, portal->is_live && may_pause ? 0 : WEIR_FOREVER,
                             &portal->rows);
    session_set_activity(session, ACTIVITY_WORKING);
    portal->is_done = has_pulled && !portal->rows && weir_result_is_done(portal->result);
    return prepared_outcome(session, portal->prepared, has_pulled);
}

/* Leaves *has_row false at the end, and at a pause. */
static bool await_row(Session *session, Portal *portal, bool may_pause, bool *has_row) {
    if (!portal->result) {
        *has_row = portal->sheet.next < portal->sheet.cells.length;
        portal->is_done = !*has_row;
        return true;
    }
    for (bool has_pulled = false;; has_pulled = true) {
        *has_row = portal->rows && portal->next_row < weir_rows_count(portal->rows);
        if (*has_row || portal->is_done || (has_pulled && may_pause && portal->is_live)) return true;
        TRY(pull(session, portal, may_pause));
    }
}

bool rows_send(Session *session, Portal *portal, Delivery *delivery) {
    Buffer *out = &session->wire.out;
    for (; !delivery->limit || delivery->count < delivery->limit; delivery->count++, portal->next_row++) {
        bool has_row;
        TRY(await_row(session, portal, delivery->may_pause && delivery->count, &has_row));
        if (!has_row) break;
        if (!portal->result) {
            put_sheet_row(out, portal, delivery);
        } else if (delivery->layout == LAYOUT_TEXT || delivery->layout == LAYOUT_CSV) {
            put_line(out, portal, delivery);
        } else if (delivery->layout != LAYOUT_NONE) {
            put_fields(out, portal, delivery);
        }
        if (out->length >= FLUSH_BYTES) TRY(session_flush(session));
    }
    return true;
}
