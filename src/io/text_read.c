#include "io/text_read.h"

#include <inttypes.h>

#include "column/text_scan.h"
#include "io/copy_read.h"
#include "io/input.h"

enum { PIECE_BYTES = 64 << 10, MARK_BYTES = sizeof "\uFEFF" - 1 };

static Batch *join(Context *cx, Schema schema, Batches *parts) {
    if (parts->count > 1) return batch_concat(cx, parts->items, parts->count);
    if (parts->count) return parts->items[--parts->count];
    AUTO_BATCH Batch *empty = batch_new(cx, schema.count, 0);
    TRY(empty);
    for (size_t i = 0; i < schema.count; i++) TRY(empty->columns[i] = column_new(cx, schema.fields[i].type, 0));
    return MOVE(empty);
}

static size_t *first_columns(Context *cx, Arena *arena, size_t count) {
    size_t *columns = arena_zalloc(cx, arena, count * sizeof *columns);
    for (size_t i = 0; columns && i < count; i++) columns[i] = i;
    return columns;
}

static Message without_mark(Message text) {
    bool has_mark = text.length >= MARK_BYTES && memcmp(text.bytes, "\uFEFF", MARK_BYTES) == 0;
    return has_mark ? (Message){text.bytes + MARK_BYTES, text.length - MARK_BYTES} : text;
}

/* ---- As a file ---- */

static void reader_cleanup(Reader **reader) {
    reader_close(*reader);
}

static bool read_file(Context *cx, const TextSpec *spec, Message text, Batches *parts) {
    ReaderSpec file = {.path = spec->name,
                       .bytes = text.bytes,
                       .length = text.length,
                       .options = spec->options,
                       .declared = spec->schema,
                       .cancelled = spec->cancelled};
    CLEANUP(arena_free) Arena scratch = {0};
    size_t *columns = first_columns(cx, &scratch, spec->schema.count);
    CLEANUP(reader_cleanup) Reader *reader = columns ? reader_open(cx, &file) : NULL;
    TRY(reader && reader_start(cx, reader, columns, spec->schema.count, NULL, NULL));
    for (;;) {
        TRY(vec_reserve(cx, parts, 1));
        ReadResult result = reader_next(cx, reader, &parts->items[parts->count]);
        parts->count += result == READ_ROWS;
        if (result == READ_FAILED || result == READ_END) return result == READ_END;
        if (result != READ_WIDENED) continue;
        batches_free(parts);
        TRY(reader_start(cx, reader, columns, spec->schema.count, NULL, NULL));
    }
}

/* ---- With nothing worked out ---- */

/* A chunk, and all that it points to. */
typedef struct Decoder {
    CopyChunk copy;
    Arena arena;
    FileOptions options;
    NameTable keys;
    Pass pass;
    Part part;
} Decoder;

static void decoder_free(Decoder *decoder) {
    chunk_free(&decoder->copy.chunk);
    name_table_free(&decoder->keys);
    arena_free(&decoder->arena);
}

static Style stated_style(Type type, const FileOptions *options) {
    if (type_is_numeric(type) && options->decimal) return options->decimal == ',' ? STYLE_COMMA : STYLE_POINT;
    const char *format = options->timestamp_format;
    bool is_of_dates = !strpbrk(format, "HITRs");
    return *format && (type.id == TYPE_TIMESTAMP || (type.id == TYPE_DATE && is_of_dates)) ? STYLE_FORMAT : STYLE_PLAIN;
}

static bool decoder_init(Context *cx, Decoder *decoder, const TextSpec *spec, Syntax syntax) {
    Schema schema = spec->schema;
    size_t *columns = first_columns(cx, &decoder->arena, schema.count);
    uint32_t *positions = arena_zalloc(cx, &decoder->arena, schema.count * sizeof *positions);
    Verdict *verdicts = arena_zalloc(cx, &decoder->arena, schema.count * sizeof *verdicts);
    TRY(columns && positions && verdicts);
    FileOptions *options = memcpy(&decoder->options, &spec->options, sizeof *options);
    for (size_t i = 0; i < schema.count; i++) {
        const Field *field = &schema.fields[i];
        positions[i] = (uint32_t)i;
        verdicts[i].spelling = (Spelling){field->type, stated_style(field->type, options), true};
        if (syntax != SYNTAX_CSV) TRY(name_table_add(cx, &decoder->keys, field->name, strlen(field->name)));
    }
    bool has_tabs = spec->dialect == DIALECT_COPY_TEXT || options->format == FILE_FORMAT_TSV;
    if (!options->delimiter) options->delimiter = has_tabs ? '\t' : ',';
    decoder->pass = (Pass){.options = options,
                           .declared = schema,
                           .keys = &decoder->keys,
                           .schema = schema,
                           .verdicts = verdicts,
                           .columns = columns,
                           .count = schema.count,
                           .positions = positions};
    decoder->part = (Part){.path = (char *)spec->name,
                           .syntax = syntax,
                           .line = 1,
                           .delimiter = options->delimiter,
                           .width = schema.count,
                           .columns = positions};
    Chunk *chunk = &decoder->copy.chunk;
    chunk->pass = &decoder->pass;
    chunk->part = &decoder->part;
    chunk->cx.memory = cx->memory;
    return true;
}

static bool pad(Context *cx, Bytes *text) {
    TRY(vec_reserve(cx, text, TEXT_PADDING));
    memset(text->items + text->count, 0, TEXT_PADDING);
    return true;
}

static bool decode(Context *cx, Chunk *chunk) {
    TRY(pad(cx, &chunk->text));
    chunk_run(&chunk->task);
    if (chunk->has_failed) cx->error = chunk->cx.error;
    return !chunk->has_failed;
}

/* ---- COPY ---- */

static void input_cleanup(Input **input) {
    input_free(*input);
}

static bool convert(Context *cx, const TextSpec *spec, Message text, Bytes *converted) {
    CLEANUP(input_cleanup) Input *input = input_new(cx, -1, 0, spec->name, spec->options.encoding);
    TRY(input);
    input_use_memory(input, text.bytes, text.length);
    for (Flow flow = FLOW_DATA; flow != FLOW_END;) {
        TRY(vec_reserve(cx, converted, PIECE_BYTES));
        TRY(flow = input_read(cx, input, converted->items + converted->count, PIECE_BYTES, &converted->count));
    }
    return true;
}

/* Gives the chunk the first rows of `rest`. */
static bool take_piece(Context *cx, CopyChunk *copy, Message *rest) {
    Bytes *text = &copy->chunk.text;
    size_t size = 0;
    for (size_t wanted = PIECE_BYTES; !size; wanted *= 2) {
        if (wanted > RECORD_LIMIT) {
            FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "look there for a quote that is never closed",
                      "the row is longer than the limit of 64 MiB");
        }
        size_t taken = MIN(wanted, rest->length);
        text->count = 0;
        TRY(vec_reserve(cx, text, taken + TEXT_PADDING) && bytes_append(cx, text, rest->bytes, taken) && pad(cx, text));
        size = taken == rest->length ? taken : copy_last_row_end(copy);
    }
    text->count = size;
    *rest = (Message){rest->bytes + size, rest->length - size};
    return true;
}

/* The pieces of a COPY go round a ring of decoders, which work side by side. */
typedef struct Ring {
    ThreadPool *pool;
    Decoder *decoders;
    size_t size, submitted, collected;
    uint64_t line;
    bool has_ended;
} Ring;

static void ring_free(Ring *ring) {
    for (size_t i = 0; ring->decoders && i < ring->size; i++) {
        thread_pool_wait(ring->pool, &ring->decoders[i].copy.chunk.task);
        decoder_free(&ring->decoders[i]);
    }
    mem_free(ring->decoders);
    thread_pool_free(ring->pool);
}

static bool ring_init(Context *cx, Ring *ring, const TextSpec *spec, size_t length) {
    size_t threads = MIN(spec->threads, length / (2 * PIECE_BYTES));
    ring->size = threads > 1 ? 2 * threads : 1;
    if (threads > 1) TRY(ring->pool = thread_pool_new(cx, threads));
    TRY(ring->decoders = mem_zalloc(cx, ring->size * sizeof(Decoder)));
    for (Decoder *decoder = ring->decoders; decoder < ring->decoders + ring->size; decoder++) {
        decoder->copy.chunk.task.run = chunk_run;
        decoder->copy.chunk.read = copy_read_chunk;
        decoder->copy.has_escapes = spec->dialect == DIALECT_COPY_TEXT;
        TRY(decoder_init(cx, decoder, spec, SYNTAX_CSV));
        if (!decoder->options.has_null && decoder->copy.has_escapes) memcpy(decoder->options.null, "\\N", sizeof "\\N");
        decoder->options.has_null = true;
        decoder->part.has_header = spec->options.header == CHOICE_YES;
    }
    return true;
}

static bool collect(Context *cx, Ring *ring, Batches *parts) {
    CopyChunk *copy = &ring->decoders[ring->collected++ % ring->size].copy;
    Chunk *chunk = &copy->chunk;
    thread_pool_wait(ring->pool, &chunk->task);
    if (chunk->has_failed) {
        cx->error = chunk->cx.error;
        return false;
    }
    const BadRow *bad = chunk->bad_rows.items;
    if (chunk->bad_rows.count) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, bad->hint, "%s, line %" PRIu64 ": %s", chunk->part->path,
                  ring->line + chunk_lines_before(chunk, bad->extent.start), bad->reason);
    }
    ring->line += chunk->line_count;
    ring->has_ended = copy->has_ended;
    TRY(vec_push(cx, parts, chunk->batch));
    chunk->batch = NULL;
    return true;
}

static bool read_copy(Context *cx, const TextSpec *spec, Message text, Batches *parts) {
    AUTO_VEC Bytes converted = {0};
    if (*spec->options.encoding) {
        TRY(convert(cx, spec, text, &converted));
        text = (Message){converted.items, converted.count};
    }
    CLEANUP(ring_free) Ring ring = {.line = 1};
    TRY(ring_init(cx, &ring, spec, text.length));
    for (text = without_mark(text); !ring.has_ended && (text.length || ring.collected < ring.submitted);) {
        CopyChunk *copy = &ring.decoders[ring.submitted % ring.size].copy;
        bool has_room = text.length && ring.submitted < ring.collected + ring.size;
        TRY(check_cancelled(cx, spec->cancelled));
        if (has_room && take_piece(cx, copy, &text)) {
            TRY(pad(cx, &copy->chunk.text));
            copy->chunk.is_first = ring.submitted++ == 0;
            thread_pool_submit(ring.pool, &copy->chunk.task);
        } else if (ring.collected < ring.submitted) {
            TRY(collect(cx, &ring, parts));
        } else {
            if (cx->error.status != WEIR_ERROR_DATA) return false;
            FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, cx->error.hint, "%s, line %" PRIu64 ": %s", spec->name, ring.line,
                      cx->error.message);
        }
    }
    return true;
}

Batch *text_read(Context *cx, const TextSpec *spec, const char *bytes, size_t length) {
    CLEANUP(batches_free) Batches parts = {0};
    if (length)
        TRY((spec->dialect == DIALECT_FILE ? read_file : read_copy)(cx, spec, (Message){bytes, length}, &parts));
    return join(cx, spec->schema, &parts);
}

/* ---- Messages ---- */

/* Puts each of the message's records on a line of its own, so that none can run into the next message. */
static bool add_json(Context *cx, Bytes *text, Message message) {
    TextScan scan = scan_trimmed(message.bytes, message.length);
    bool is_array = scan_left(&scan) > 1 && *scan.at == '[' && scan.end[-1] == ']';
    scan = (TextScan){scan.at + is_array, scan.end - is_array};
    size_t size = scan_left(&scan);
    bool is_one_line = !is_array && !memchr(scan.at, '\n', size);
    for (size_t at = 0, end; at < size; at = end) {
        end = is_one_line ? 0 : json_record_end(scan.at, at, size, &(JsonState){0});
        size_t length = end ? end - at - (scan.at[end - 1] == ',') : (end = size) - at;
        TRY(bytes_append(cx, text, scan.at + at, length));
        for (char *byte = text->items + text->count - length; !is_one_line && length--; byte++) {
            if (*byte == '\n') *byte = ' ';
        }
        TRY(vec_push(cx, text, '\n'));
    }
    return true;
}

/* Leaves out a message with a quote that is never closed, and sets *is_open. */
static bool add_csv(Context *cx, Chunk *chunk, Message message, bool *is_open) {
    Bytes *text = &chunk->text;
    size_t start = text->count;
    if (!message.length) return true;
    TRY(bytes_append(cx, text, message.bytes, message.length));
    if (message.bytes[message.length - 1] != '\n') TRY(vec_push(cx, text, '\n'));
    if (!memchr(message.bytes, '"', message.length)) return true;
    TRY(pad(cx, text));
    QuoteState quotes = {0};
    (void)csv_last_record_end(text->items + start, 0, text->count - start, chunk->part->delimiter, &quotes);
    *is_open = quotes.is_inside;
    if (*is_open) text->count = start;
    return true;
}

typedef struct Post {
    const Message *messages;
    size_t next, count;
    RejectMessage *reject;
    void *state;
    MessageIndexes *origins;
} Post;

/* Gives the chunk the next messages, and notes where each ends. */
static bool take_messages(Context *cx, Chunk *chunk, Post *post, MessageIndexes *ends) {
    for (chunk->text.count = 0; post->next < post->count && chunk->text.count < PIECE_BYTES; post->next++) {
        Message message = without_mark(post->messages[post->next]);
        bool is_long = message.length > RECORD_LIMIT, is_open = false;
        if (!is_long && message.length) {
            TRY(chunk->part->syntax == SYNTAX_CSV ? add_csv(cx, chunk, message, &is_open)
                                                  : add_json(cx, &chunk->text, message));
        }
        if (is_long || is_open) {
            TRY(post->reject(post->state, cx, post->next,
                             &(RowPlace){chunk->part->path, 1, message.bytes, message.length},
                             is_long ? "the message is longer than the limit of 64 MiB" : "a quote is never closed"));
        }
        TRY(vec_push(cx, ends, (uint32_t)chunk->text.count));
    }
    return true;
}

static bool read_some_messages(Context *cx, Chunk *chunk, Post *post) {
    size_t first = post->next, at = 0;
    AUTO_VEC MessageIndexes ends = {0};
    TRY(take_messages(cx, chunk, post, &ends) && decode(cx, chunk));
    FOR_EACH (bad, chunk->bad_rows) {
        while (at + 1 < ends.count && ends.items[at] <= bad->extent.start) at++;
        size_t start = at ? ends.items[at - 1] : 0;
        RowPlace place = {chunk->part->path, 1 + count_lines(chunk->text.items + start, bad->extent.start - start),
                          chunk->text.items + bad->extent.start, bad->extent.end - bad->extent.start};
        TRY(post->reject(post->state, cx, first + at, &place, bad->reason));
    }
    at = 0;
    FOR_EACH (row, chunk->rows) {
        while (at + 1 < ends.count && ends.items[at] <= row->start) at++;
        TRY(vec_push(cx, post->origins, (uint32_t)(first + at)));
    }
    return true;
}

Batch *messages_read(Context *cx, const TextSpec *spec, const Message *messages, size_t count, RejectMessage *reject,
                     void *state, MessageIndexes *origins) {
    CLEANUP(batches_free) Batches parts = {0};
    CLEANUP(decoder_free) Decoder decoder = {0};
    bool is_csv = spec->options.format == FILE_FORMAT_CSV || spec->options.format == FILE_FORMAT_TSV;
    TRY(decoder_init(cx, &decoder, spec, is_csv ? SYNTAX_CSV : SYNTAX_JSON_LINES));
    Chunk *chunk = &decoder.copy.chunk;
    for (Post post = {messages, 0, count, reject, state, origins}; post.next < count; chunk->batch = NULL) {
        TRY(read_some_messages(cx, chunk, &post) && vec_push(cx, &parts, chunk->batch));
    }
    return join(cx, spec->schema, &parts);
}
