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

/* Whether it holds a byte that one of the formats escapes or quotes. With no early exit, the loop is vectorised. */
static bool has_special(const char *text, size_t length, char delimiter) {
    unsigned char found = 0;
    for (size_t i = 0; i < length; i++)
        found |= ((unsigned char)text[i] < ' ') | (text[i] == '\\') | (text[i] == '"') | (text[i] == delimiter);
    return found;
}

/* Controls are escaped too, since psql prints these lines as they are. */
static void put_escaped(Buffer *out, const char *text, size_t length, char delimiter) {
    static const char SPECIAL[4] = "\\\t\n\r";
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        const char *special = byte < ' ' || byte == '\\' ? memchr(SPECIAL, byte, sizeof SPECIAL) : NULL;
        if (!special && byte < ' ') {
            put_format(out, "\\%03o", byte);
            continue;
        }
        if (special || text[i] == delimiter) put_int(out, '\\', 1);
        put_int(out, special ? "\\tnr"[special - SPECIAL] : text[i], 1);
    }
}

static bool needs_quotes(const char *text, size_t length, char delimiter) {
    for (size_t i = 0; i < length; i++) {
        if (text[i] == delimiter || text[i] == '"' || text[i] == '\n' || text[i] == '\r') return true;
    }
    return length == 2 && memcmp(text, "\\.", 2) == 0;
}

static void put_copied(Buffer *out, const char *text, size_t length, bool is_plain, const Delivery *delivery) {
    bool is_csv = delivery->layout == LAYOUT_CSV;
    is_plain = is_plain || !text || !has_special(text, length, delivery->delimiter);
    if (!text) {
        put_bytes(out, delivery->null, delivery->null_length);
    } else if (!is_csv && !is_plain) {
        put_escaped(out, text, length, delivery->delimiter);
    } else if (is_csv && ((length == delivery->null_length && memcmp(text, delivery->null, length) == 0) ||
                          (!is_plain && needs_quotes(text, length, delivery->delimiter)))) {
        put_quoted(out, '"', text, length);
    } else {
        put_bytes(out, text, length);
    }
}

void rows_send_header(Session *session, const Columns *columns, const Delivery *delivery) {
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'd');
    for (size_t i = 0; i < columns->count; i++) {
        put_copied(out, columns->items[i].name, strlen(columns->items[i].name), false, delivery);
        put_int(out, i + 1 == columns->count ? '\n' : delivery->delimiter, 1);
    }
    end_message(out, start);
}

static void put_line(Buffer *out, const Portal *portal, const Delivery *delivery) {
    /* Numbers, times and truth values hold neither of the usual delimiters. */
    bool is_usual = delivery->delimiter == ',' || delivery->delimiter == '\t';
    size_t start = begin_message(out, 'd');
    for (size_t i = 0, length; i < portal->columns.count; i++) {
        const PgType *type = portal->columns.items[i].type;
        const char *text = cell_text(portal->rows, portal->next_row, i, type, &length);
        put_copied(out, text, length, is_usual && type->size > 0, delivery);
        put_int(out, i + 1 == portal->columns.count ? '\n' : delivery->delimiter, 1);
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
        if (!is_copy && !formats_say_binary(delivery->formats, i)) {
            size_t length;
            const char *text = cell_text(portal->rows, row, i, type, &length);
            put_int(out, text ? (int64_t)length : -1, LENGTH_BYTES);
            if (text) put_bytes(out, text, length);
        } else if (weir_rows_is_null(portal->rows, row, i)) {
            put_int(out, -1, LENGTH_BYTES);
        } else {
            size_t field = begin_field(out);
            put_binary_cell(out, portal->rows, row, i, type);
            end_field(out, field);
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
    portal->row_count = portal->rows ? weir_rows_count(portal->rows) : 0;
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
        *has_row = portal->next_row < portal->row_count;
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
