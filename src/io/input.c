#include "io/input.h"

#include <errno.h>
#include <iconv.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"
#include "io/options.h"

enum { STAGE_BYTES = 64 << 10, CANCEL_POLL_MS = 50, USUAL_WINDOW_LOG = 27, LARGEST_WINDOW_LOG = 31 };

/* Bytes between two steps. */
typedef struct Stage {
    char *bytes;
    size_t at, end;
} Stage;

struct Input {
    int descriptor;
    int64_t offset;
    const char *memory; /* or NULL */
    size_t memory_length;
    uint64_t stored_bytes;
    const char *name, *encoding;
    bool is_identified, is_mid_frame;
    bool may_hold_output; /* the unpacker may have more to give from the bytes that it has */
    Compression compression;
    Stage stored, unpacked;
    z_stream gzip;
    ZSTD_DStream *zstd;
    iconv_t converter; /* if there is an encoding */
};

static const struct {
    const char *bytes;
    Compression compression;
    const char *refusal;
} SIGNATURES[] = {
    {"\x1F\x8B", COMPRESSION_GZIP, NULL},
    {"\x28\xB5\x2F\xFD", COMPRESSION_ZSTD, NULL},
    {"\x50\x2A\x4D\x18", COMPRESSION_ZSTD, NULL},
    {"PK\x03\x04", COMPRESSION_NONE, "a zip archive or a spreadsheet workbook"},
    {"\xD0\xCF\x11\xE0", COMPRESSION_NONE, "a spreadsheet workbook"},
    {"PAR1\x15", COMPRESSION_NONE, "a Parquet file"},
    {"\xFD\x37zXZ", COMPRESSION_NONE, "compressed with xz"},
    {"BZh91AY&SY", COMPRESSION_NONE, "compressed with bzip2"},
};

bool starts_with_signature(const char *text) {
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++) {
        if (strncmp(text, SIGNATURES[i].bytes, strlen(SIGNATURES[i].bytes)) == 0) return true;
    }
    return false;
}

bool check_cancelled(Context *cx, const _Atomic bool *cancelled) {
    if (cancelled && *cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
    return true;
}

bool descriptor_is_ready(int descriptor, short events, int milliseconds) {
    return poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, milliseconds) > 0;
}

bool descriptor_wait(Context *cx, int descriptor, short events, const _Atomic bool *cancelled) {
    while (!descriptor_is_ready(descriptor, events, CANCEL_POLL_MS)) TRY(check_cancelled(cx, cancelled));
    return true;
}

Input *input_new(Context *cx, int descriptor, int64_t offset, const char *name, const char *encoding) {
    AUTO_FREE Input *input = mem_alloc(cx, sizeof *input + (size_t)(*encoding ? 2 : 1) * STAGE_BYTES);
    TRY(input);
    char *space = (char *)(input + 1);
    *input = (Input){.descriptor = descriptor, .offset = offset, .name = name, .stored.bytes = space};
    if (*encoding) {
        input->encoding = encoding;
        input->unpacked.bytes = space + STAGE_BYTES;
        input->converter = iconv_open("UTF-8", encoding);
        if ((intptr_t)input->converter == -1) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "`iconv --list` prints the names",
                      "the encoding '%s' is not known", encoding);
        }
    }
    return MOVE(input);
}

void input_free(Input *input) {
    if (!input) return;
    if (input->encoding) iconv_close(input->converter);
    if (input->compression == COMPRESSION_GZIP) inflateEnd(&input->gzip);
    ZSTD_freeDStream(input->zstd);
    mem_free(input);
}

void input_use_memory(Input *input, const char *bytes, size_t length) {
    input->memory = bytes;
    input->memory_length = length;
}

uint64_t input_stored_bytes(const Input *input) {
    return input->stored_bytes;
}

static Flow read_memory(Input *input, char *out, size_t room, size_t *count) {
    size_t size = MIN(room, input->memory_length - input->stored_bytes);
    memcpy(out, input->memory + input->stored_bytes, size);
    input->stored_bytes += size;
    *count += size;
    return size ? FLOW_DATA : FLOW_END;
}

static Flow read_stored(Context *cx, Input *input, char *out, size_t room, size_t *count) {
    if (input->memory) return read_memory(input, out, room, count);
    bool is_pipe = input->offset < 0;
    if (is_pipe && !descriptor_is_ready(input->descriptor, POLLIN, 0)) return FLOW_WAIT;
    ssize_t got;
    do {
        got = is_pipe ? read(input->descriptor, out, room)
                      : pread(input->descriptor, out, room, input->offset + (off_t)input->stored_bytes);
    } while (got < 0 && errno == EINTR);
    if (got < 0 && is_pipe && errno == EAGAIN) return FLOW_WAIT;
    if (got < 0) FAIL(cx, WEIR_ERROR_IO, "cannot read %s: %s", input->name, strerror(errno));
    input->stored_bytes += (uint64_t)got;
    *count += (size_t)got;
    return got ? FLOW_DATA : FLOW_END;
}

static Flow refill(Context *cx, Input *input, Stage *stage,
                   Flow (*source)(Context *, Input *, char *, size_t, size_t *)) {
    memmove(stage->bytes, stage->bytes + stage->at, stage->end - stage->at);
    stage->end -= stage->at;
    stage->at = 0;
    return source(cx, input, stage->bytes + stage->end, STAGE_BYTES - stage->end, &stage->end);
}

static bool start_unpacking(Context *cx, Input *input, size_t signature) {
    if (SIGNATURES[signature].refusal) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "save it as CSV, TSV or JSON Lines: plain, .gz or .zst", "%s is %s",
                  input->name, SIGNATURES[signature].refusal);
    }
    input->compression = SIGNATURES[signature].compression;
    bool is_ready = input->compression == COMPRESSION_GZIP ? inflateInit2(&input->gzip, MAX_WBITS + 16) == Z_OK
                                                           : (input->zstd = ZSTD_createDStream()) != NULL;
    if (!is_ready) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    /* `zstd --long` needs a window past the library's default limit. That is allowed up to half of the budget. */
    int budget_log = 63 - __builtin_clzll(memory_budget(cx->memory) | 1);
    int window_log = MIN(MAX(budget_log - 1, USUAL_WINDOW_LOG), LARGEST_WINDOW_LOG);
    if (input->zstd) ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax, window_log);
    return true;
}

/* Reads until the first bytes are a signature or cannot become one. */
static Flow identify(Context *cx, Input *input) {
    for (bool is_open = true; is_open;) {
        Flow flow = refill(cx, input, &input->stored, read_stored);
        if (flow == FLOW_END) break;
        if (flow != FLOW_DATA) return flow;
        is_open = false;
        for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++) {
            size_t length = strlen(SIGNATURES[i].bytes);
            if (memcmp(input->stored.bytes, SIGNATURES[i].bytes, MIN(length, input->stored.end)) != 0) continue;
            is_open = input->stored.end < length;
            if (!is_open) TRY(start_unpacking(cx, input, i));
        }
    }
    input->is_identified = true;
    return FLOW_DATA;
}

static bool fail_to_unpack(Context *cx, const Input *input, const char *fault) {
    FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "the file is damaged or incomplete; copy or compress it again",
              "cannot unpack %s: %s", input->name, fault);
}

/* A file may hold several frames, as `cat` makes of several files. */
static bool unpack_gzip(Context *cx, Input *input, char *out, size_t room, size_t *made) {
    z_stream *gzip = &input->gzip;
    Stage *stage = &input->stored;
    /* Zeros may pad it to whole blocks. */
    while (!input->is_mid_frame && !stage->bytes[stage->at]) {
        if (++stage->at == stage->end) return true;
    }
    gzip->next_in = (Bytef *)stage->bytes + stage->at;
    gzip->avail_in = (uInt)(stage->end - stage->at);
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = (uInt)room;
    int status = inflate(gzip, Z_NO_FLUSH);
    stage->at = stage->end - gzip->avail_in;
    *made = room - gzip->avail_out;
    input->is_mid_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END) status = inflateReset(gzip);
    return status == Z_OK || status == Z_BUF_ERROR || fail_to_unpack(cx, input, gzip->msg ? gzip->msg : zError(status));
}

static bool unpack_zstd(Context *cx, Input *input, void *out, size_t room, size_t *made) {
    ZSTD_inBuffer from = {input->stored.bytes, input->stored.end, input->stored.at};
    ZSTD_outBuffer to = {out, room, 0};
    size_t status = ZSTD_decompressStream(input->zstd, &to, &from);
    input->stored.at = from.pos;
    input->is_mid_frame = status != 0;
    *made = to.pos;
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
        FAIL_HINT(cx, WEIR_ERROR_MEMORY, (Span){0}, "raise the budget with --memory, or compress it without --long",
                  "cannot unpack %s: its window takes more than half of the memory budget", input->name);
    }
    return !ZSTD_isError(status) || fail_to_unpack(cx, input, ZSTD_getErrorName(status));
}

static Flow read_compressed(Context *cx, Input *input, char *out, size_t room, size_t *count) {
    Stage *stage = &input->stored;
    for (;;) {
        /* zstd fails after a few calls that achieve nothing, as a quiet pipe would bring. */
        if (input->may_hold_output || stage->at < stage->end) {
            size_t made = 0;
            TRY(input->zstd ? unpack_zstd(cx, input, out, room, &made) : unpack_gzip(cx, input, out, room, &made));
            input->may_hold_output = input->is_mid_frame && made;
            *count += made;
            if (made) return FLOW_DATA;
            if (stage->at < stage->end) continue;
        }
        Flow flow = refill(cx, input, stage, read_stored);
        if (flow == FLOW_END && input->is_mid_frame) TRY(fail_to_unpack(cx, input, "it is cut short"));
        if (flow != FLOW_DATA) return flow;
    }
}

static Flow read_unpacked(Context *cx, Input *input, char *out, size_t room, size_t *count) {
    Flow flow = input->is_identified ? FLOW_DATA : identify(cx, input);
    if (flow != FLOW_DATA) return flow;
    if (input->compression) return read_compressed(cx, input, out, room, count);
    size_t held = MIN(room, input->stored.end - input->stored.at);
    if (!held) return read_stored(cx, input, out, room, count);
    memcpy(out, input->stored.bytes + input->stored.at, held);
    input->stored.at += held;
    *count += held;
    return FLOW_DATA;
}

Flow input_read(Context *cx, Input *input, char *out, size_t room, size_t *count) {
    if (!input->encoding) return read_unpacked(cx, input, out, room, count);
    Stage *stage = &input->unpacked;
    for (;;) {
        char *from = stage->bytes + stage->at;
        size_t left = stage->end - stage->at, spare = room;
        bool is_invalid = iconv(input->converter, &from, &left, &out, &spare) == (size_t)-1 && errno == EILSEQ;
        stage->at = stage->end - left;
        *count += room - spare;
        if (spare < room) return FLOW_DATA;
        Flow flow = is_invalid ? FLOW_END : refill(cx, input, stage, read_unpacked);
        if (flow == FLOW_END && left) {
            FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "name the file's own encoding in WITH (encoding = '…')",
                      "%s is not valid %s: it has the byte 0x%02X", input->name, input->encoding,
                      (unsigned char)stage->bytes[stage->at]);
        }
        /* Some encodings hold back a letter until they see whether an accent follows. */
        if (flow == FLOW_END) iconv(input->converter, NULL, NULL, &out, &spare);
        *count += room - spare;
        if (spare < room) return FLOW_DATA;
        if (flow != FLOW_DATA) return flow;
    }
}
