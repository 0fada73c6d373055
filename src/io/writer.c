/* Batches are gathered into pieces, a ring of pieces is formatted side by side, and they are written in order.
 * Each piece is compressed on its own, as both gzip and zstd allow. */
#include "io/writer.h"

#include <zlib.h>
#include <zstd.h>

#include "column/text_scan.h"
#include "io/destination.h"
#include "io/input.h"
#include "io/row_format.h"

enum {
    PIECE_BYTES = 256 << 10, /* of values, before they are text */
    PIECE_BATCHES = 256,
    PIECE_BUDGET = 16 << 20, /* the share of the memory budget that allows one more piece in the ring */
    GZIP_MEMORY_LEVEL = 8,
};

typedef struct Piece {
    Task task;
    const RowFormat *format;
    Compression compression;
    Batches batches;
    size_t value_bytes;
    bool has_header, ends_file, has_failed;
    Bytes text, packed;
    Context cx;
} Piece;

struct Writer {
    FileOptions options;
    Compression compression;
    ThreadPool *pool;
    const _Atomic bool *cancelled;
    Destination *destination;
    RowFormat *format;
    bool is_header_due, is_file;
    size_t ring_size, oldest, busy; /* the piece after the busy ones is being filled */
    Piece ring[];
};

static bool pack_gzip(Context *cx, const Bytes *text, Bytes *packed) {
    if (text->count > INT32_MAX) FAIL(cx, WEIR_ERROR_DATA, "a row is too long to compress");
    z_stream gzip = {.next_in = (Bytef *)text->items, .avail_in = (uInt)text->count};
    TRY(vec_reserve(cx, packed, deflateBound(NULL, text->count) + 32));
    gzip.next_out = (Bytef *)packed->items;
    gzip.avail_out = (uInt)MIN(packed->capacity, UINT32_MAX);
    bool is_packed = deflateInit2(&gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, GZIP_MEMORY_LEVEL,
                                  Z_DEFAULT_STRATEGY) == Z_OK &&
                     deflate(&gzip, Z_FINISH) == Z_STREAM_END;
    packed->count = gzip.total_out;
    deflateEnd(&gzip);
    if (!is_packed) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    return true;
}

static bool pack_zstd(Context *cx, const Bytes *text, Bytes *packed) {
    TRY(vec_reserve(cx, packed, ZSTD_compressBound(text->count)));
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(zstd, packed->items, packed->capacity, text->items, text->count);
    ZSTD_freeCCtx(zstd);
    if (ZSTD_isError(size)) FAIL(cx, WEIR_ERROR_MEMORY, "cannot compress: %s", ZSTD_getErrorName(size));
    packed->count = size;
    return true;
}

static bool make_piece(Context *cx, Piece *piece) {
    piece->text.count = piece->packed.count = 0;
    if (piece->has_header) TRY(row_format_header(cx, piece->format, &piece->text));
    FOR_EACH (batch, piece->batches) TRY(row_format_rows(cx, piece->format, *batch, &piece->text));
    if (piece->ends_file && piece->batches.count) TRY(row_format_end(cx, piece->format, &piece->text));
    if (!piece->compression) return true;
    return (piece->compression == COMPRESSION_GZIP ? pack_gzip : pack_zstd)(cx, &piece->text, &piece->packed);
}

static void run_piece(Task *task) {
    Piece *piece = (Piece *)task;
    piece->has_failed = !make_piece(&piece->cx, piece);
}

static bool write_oldest(Context *cx, Writer *writer) {
    Piece *piece = &writer->ring[writer->oldest];
    thread_pool_wait(writer->pool, &piece->task);
    writer->oldest = (writer->oldest + 1) % writer->ring_size;
    writer->busy--;
    batches_free(&piece->batches);
    piece->value_bytes = 0;
    if (piece->has_failed) {
        cx->error = piece->cx.error;
        return false;
    }
    const Bytes *bytes = piece->compression ? &piece->packed : &piece->text;
    return destination_write(cx, writer->destination, bytes->items, bytes->count);
}

static Piece *open_piece(Writer *writer) {
    return &writer->ring[(writer->oldest + writer->busy) % writer->ring_size];
}

static bool submit(Context *cx, Writer *writer, bool is_last) {
    TRY(check_cancelled(cx, writer->cancelled));
    Piece *piece = open_piece(writer);
    piece->task.run = run_piece;
    piece->format = writer->format;
    piece->compression = writer->compression;
    piece->has_header = writer->is_header_due;
    piece->ends_file = is_last && writer->is_file;
    piece->cx.memory = cx->memory;
    writer->is_header_due = false;
    writer->busy++;
    thread_pool_submit(writer->pool, &piece->task);
    return writer->busy < writer->ring_size || write_oldest(cx, writer);
}

static bool is_full(const Piece *piece) {
    return piece->value_bytes >= PIECE_BYTES || piece->batches.count == PIECE_BATCHES;
}

bool writer_write(Context *cx, Writer *writer, const Batch *batch) {
    size_t bytes = batch->count;
    for (size_t i = 0; i < batch->width; i++) bytes += column_bytes(batch->columns[i]);
    size_t step = batch->count / (bytes / PIECE_BYTES + 1) + 1;
    for (size_t first = 0; first < batch->count; first += step) {
        if (is_full(open_piece(writer))) TRY(submit(cx, writer, false));
        Piece *piece = open_piece(writer);
        size_t count = MIN(step, batch->count - first);
        TRY(vec_reserve(cx, &piece->batches, 1));
        TRY(piece->batches.items[piece->batches.count] = batch_slice(cx, batch, first, count));
        piece->batches.count++;
        piece->value_bytes += bytes / batch->count * count;
    }
    return true;
}

bool writer_flush(Context *cx, Writer *writer) {
    if (open_piece(writer)->batches.count || writer->is_header_due) TRY(submit(cx, writer, true));
    while (writer->busy) TRY(write_oldest(cx, writer));
    return true;
}

bool writer_restart(Context *cx, Writer *writer, Schema schema) {
    TRY(writer_flush(cx, writer));
    RowFormat *format = row_format_new(cx, schema, &writer->options);
    TRY(format);
    row_format_free(writer->format);
    writer->format = format;
    return writer->is_header_due = true;
}

bool writer_complete(Context *cx, Writer *writer) {
    return writer_flush(cx, writer) && destination_sync(cx, writer->destination);
}

bool writer_finish(Context *cx, Writer *writer) {
    return writer_flush(cx, writer) && destination_publish(cx, writer->destination);
}

/* CSV under such a name would fail only later, in another program. */
static bool check_ending(Context *cx, const char *path) {
    static const char *const FOREIGN[] = {".parquet", ".arrow", ".feather", ".orc", ".avro", ".xlsx",
                                          ".xls",     ".ods",   ".zip",     ".bz2", ".xz",   ".lz4"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(FOREIGN); i++) {
        if (!is_word(dot, strlen(dot), FOREIGN[i])) continue;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "end the name with .csv, .tsv or .jsonl, and perhaps .gz or .zst",
                  "Weir does not write %s files", FOREIGN[i]);
    }
    return true;
}

static bool complete_options(Context *cx, FileOptions *options, const char *path) {
    if (path) TRY(check_ending(cx, path));
    if (!options->format && path) options->format = path_format(path);
    bool is_json = options->format == FILE_FORMAT_JSONL;
    const struct {
        const char *name;
        bool is_refused;
    } OPTIONS[] = {{"skip", options->has_skip},
                   {"timestamp_format", *options->timestamp_format},
                   {"time_zone", options->zone},
                   {"encoding", *options->encoding},
                   {"delimiter", is_json && options->delimiter},
                   {"decimal", is_json && options->decimal},
                   {"null", is_json && options->has_null}};
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (!OPTIONS[i].is_refused) continue;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "leave it out, and convert the values in the query",
                  "the option %s does not apply to writing %s", OPTIONS[i].name, is_json ? "JSON Lines" : "CSV");
    }
    if (!options->delimiter) options->delimiter = options->format == FILE_FORMAT_TSV ? '\t' : ',';
    if (strchr(options->null, options->delimiter)) FAIL(cx, WEIR_ERROR_QUERY, "the option null holds the delimiter");
    return true;
}

Writer *writer_open(Context *cx, const WriterSpec *spec) {
    size_t threads = thread_pool_size(spec->pool);
    size_t ring_size = threads == 1 ? 1 : MIN(2 * threads + 2, memory_budget(cx->memory) / PIECE_BUDGET + 1);
    Writer *writer = mem_zalloc(cx, sizeof *writer + ring_size * sizeof(Piece));
    TRY(writer);
    writer->options = spec->options;
    writer->compression = spec->path ? path_compression(spec->path) : COMPRESSION_NONE;
    writer->is_file = spec->path && strcmp(spec->path, "-") != 0;
    writer->pool = spec->pool;
    writer->cancelled = spec->cancelled;
    writer->ring_size = ring_size;
    if (complete_options(cx, &writer->options, spec->path) && writer_restart(cx, writer, spec->schema)) {
        writer->is_header_due = !spec->has_header_already;
        writer->destination = destination_open(cx, spec->uses_descriptor ? NULL : spec->path, spec->descriptor,
                                               spec->is_live, spec->cancelled);
    }
    if (writer->destination) return writer;
    cx->error.span = spec->span;
    writer_close(writer);
    return NULL;
}

void writer_close(Writer *writer) {
    if (!writer) return;
    for (Piece *piece = writer->ring; piece < writer->ring + writer->ring_size; piece++) {
        thread_pool_wait(writer->pool, &piece->task);
        batches_free(&piece->batches);
        vec_free(&piece->text);
        vec_free(&piece->packed);
    }
    row_format_free(writer->format);
    destination_close(writer->destination);
    mem_free(writer);
}
