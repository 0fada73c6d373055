#include "io/feed.h"

#include <poll.h>
#include <unistd.h>

#include "column/text_scan.h"
#include "io/csv_layout.h"

enum {
    CHUNK_BYTES = 256 << 10, /* a chunk, its index and its cells fit a core's own cache */
    LEAST_READ = 4 << 10,
    LAYOUT_LINES = 100,
    BURST_GAP_MS = 20,
    BURST_GAPS = 10,
};

bool feed_init(Context *cx, Feed *feed) {
    TRY(feed->parts = mem_zalloc(cx, feed->files->paths.count * sizeof(Part)));
    for (size_t i = 0; i < feed->files->paths.count; i++) feed->parts[i].path = feed->files->paths.items[i];
    return true;
}

static void close_file(Feed *feed) {
    if (feed->file.input && !feed->files->bytes) close(feed->file.descriptor);
    input_free(feed->file.input);
    feed->file = (struct FileState){0};
    feed->search = (struct Search){0};
    feed->pending.count = 0;
}

void feed_rewind(Feed *feed) {
    close_file(feed);
    feed->current = feed->done_bytes = 0;
    feed->is_line_at_fault = false;
    for (size_t i = 0; feed->parts && i < feed->files->paths.count; i++) {
        Part *part = &feed->parts[i];
        name_table_free(&part->names);
        vec_free(&part->header);
        mem_free(part->columns);
        *part = (Part){.path = part->path};
    }
}

void feed_free(Feed *feed) {
    feed_rewind(feed);
    vec_free(&feed->pending);
    mem_free(feed->parts);
}

uint64_t feed_done_bytes(const Feed *feed) {
    return feed->done_bytes + (feed->file.input ? input_stored_bytes(feed->file.input) : 0);
}

static bool open_file(Context *cx, Feed *feed) {
    Part *part = &feed->parts[feed->current];
    const char *bytes = feed->files->bytes;
    int descriptor = bytes ? -1 : file_set_descriptor(cx, feed->files, feed->current);
    TRY(bytes || descriptor >= 0);
    part->line = 1;
    feed->file.descriptor = descriptor;
    feed->file.input = input_new(cx, descriptor, feed->files->offset, part->path, feed->options->encoding);
    if (!feed->file.input && !bytes) close(descriptor);
    if (feed->file.input && bytes) input_use_memory(feed->file.input, bytes, feed->files->total_bytes);
    return feed->file.input != NULL;
}

/* Reads until `wanted` bytes are pending, the file ends or the pipe is empty. */
static Flow fill(Context *cx, Feed *feed, size_t wanted) {
    Bytes *pending = &feed->pending;
    TRY(feed->file.input || open_file(cx, feed));
    Flow flow = feed->file.has_ended ? FLOW_END : FLOW_DATA;
    TRY(vec_reserve(cx, pending, TEXT_PADDING));
    while (flow == FLOW_DATA && pending->count < wanted) {
        /* The buffer grows with what arrives, so a small input stays small. */
        TRY(vec_reserve(cx, pending, LEAST_READ + TEXT_PADDING));
        size_t room = MIN(MAX(wanted - pending->count, LEAST_READ), pending->capacity - pending->count - TEXT_PADDING);
        flow = input_read(cx, feed->file.input, pending->items + pending->count, room, &pending->count);
    }
    memset(pending->items + pending->count, 0, TEXT_PADDING);
    feed->file.has_ended = flow == FLOW_END;
    return flow;
}

bool feed_await(Context *cx, Feed *feed) {
    TRY(descriptor_wait(cx, feed->files->descriptor, POLLIN, feed->cancelled));
    size_t wanted = feed->pending.count + CHUNK_BYTES;
    for (int gap = 0;; gap++) {
        Flow flow = fill(cx, feed, wanted);
        if (flow != FLOW_WAIT) return flow != FLOW_FAILED;
        if (gap == BURST_GAPS || !descriptor_is_ready(feed->files->descriptor, POLLIN, BURST_GAP_MS)) return true;
    }
}

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static void pass_over(Feed *feed, size_t size) {
    Bytes *pending = &feed->pending;
    if (!size) return;
    feed->parts[feed->current].line += count_lines(pending->items, size);
    feed->file.is_after_cr = pending->items[size - 1] == '\r';
    pending->count -= size;
    memmove(pending->items, pending->items + size, pending->count + TEXT_PADDING);
    feed->search = (struct Search){0};
}

/* The LF of a CRLF that was cut in two. */
static void pass_over_lf(Feed *feed) {
    if (!feed->file.is_after_cr || !feed->pending.count) return;
    feed->file.is_after_cr = false;
    if (feed->pending.items[0] != '\n') return;
    pass_over(feed, 1);
    feed->parts[feed->current].line--;
}

/* The size of up to *count whole lines, whose number it sets. */
static size_t first_lines(const Feed *feed, size_t *count) {
    const char *text = feed->pending.items;
    size_t size = 0, lines = 0;
    for (size_t at = 0; at < feed->pending.count && lines < *count; at++) {
        if (!is_line_end(text[at]) || (text[at] == '\r' && text[at + 1] == '\n')) continue;
        size = at + 1;
        lines++;
    }
    if (lines < *count && feed->file.has_ended) size = feed->pending.count;
    *count = lines;
    return size;
}

static bool check_header(Context *cx, const char *text, size_t size) {
    bool has_nul = memchr(text, '\0', size);
    if (shim_is_utf8(text, size) && !has_nul) return true;
    error_set(cx, WEIR_ERROR_DATA, (Span){0}, NULL, "the header is not valid UTF-8 text: %s", excerpt(text, size).text);
    error_hint(cx, "name the file's encoding, as in WITH (encoding = '%s')", has_nul ? "utf-16" : "windows-1252");
    return false;
}

static bool find_csv_layout(Context *cx, Feed *feed, FileFormat format) {
    Part *part = &feed->parts[feed->current];
    FileOptions options = *feed->options;
    if (!options.delimiter) options.delimiter = options.format == FILE_FORMAT_TSV ? '\t' : feed->file.stated_delimiter;
    CsvLayout layout = {0};
    for (size_t wanted = LAYOUT_LINES, lines = wanted; !layout.is_found; lines = wanted *= 4) {
        size_t size = first_lines(feed, &lines);
        bool is_whole = feed->file.has_ended && size == feed->pending.count;
        feed->is_line_at_fault =
            !csv_find_layout(cx, feed->pending.items, size, is_whole, format == FILE_FORMAT_TSV ? '\t' : ',', &options,
                             feed->declared, &layout);
        part->names = layout.names;
        TRY(!feed->is_line_at_fault);
        if (layout.is_found || lines == wanted) continue;
        /* A file with nothing in it has no columns and no rows. */
        if (!is_whole) return true;
        layout = (CsvLayout){.is_found = true, .delimiter = ',', .top = size, .body = size};
    }
    part->delimiter = layout.delimiter;
    part->has_header = layout.has_header;
    part->has_units = layout.has_units;
    part->width = layout.width;
    pass_over(feed, layout.top);
    feed->is_line_at_fault = !check_header(cx, feed->pending.items, layout.body - layout.top);
    TRY(!feed->is_line_at_fault);
    size_t length = layout.width > 1 && !feed->declared.count ? layout.body - layout.top : 0;
    if (length && is_line_end(feed->pending.items[length - 1])) length--;
    if (length) TRY(bytes_append(cx, &part->header, feed->pending.items, length));
    pass_over(feed, layout.body - layout.top);
    return feed->file.has_layout = true;
}

/* Takes the byte order mark, the lines that the option `skip` names, and a spreadsheet's sep=; line. */
static bool pass_over_preamble(Feed *feed) {
    const char *text = feed->pending.items;
    if (strncmp(text, "\uFEFF", 3) == 0) pass_over(feed, 3);
    pass_over_lf(feed);
    size_t lines = feed->options->skip - feed->file.skipped;
    pass_over(feed, first_lines(feed, &lines));
    feed->file.skipped += lines;
    if (feed->file.skipped < feed->options->skip && !feed->file.has_ended) return false;
    const char *sep = text + (*text == '"');
    if (is_prefix_of(sep, 4, "sep=") && sep[4] && strchr(",;\t|:", sep[4]) && !feed->file.stated_delimiter) {
        lines = 1;
        size_t size = first_lines(feed, &lines);
        TRY(size);
        /* With anything more on it, the line is a row. */
        if (sep + 5 + strspn(sep + 5, "\" ,;\t|\r\n") < text + size) return true;
        feed->file.stated_delimiter = sep[4];
        pass_over(feed, size);
    }
    return true;
}

/* Sets has_layout, unless it must see more of the file. */
static bool find_layout(Context *cx, Feed *feed) {
    Part *part = &feed->parts[feed->current];
    if (!pass_over_preamble(feed)) return true;
    FileFormat format = feed->options->format ? feed->options->format : path_format(part->path);
    TextScan scan = {feed->pending.items, feed->pending.items + feed->pending.count};
    scan_spaces(&scan);
    bool is_array = scan_char(&scan, '[');
    size_t opening = (size_t)(scan.at - feed->pending.items);
    scan_spaces(&scan);
    bool is_object = scan_char(&scan, '{'), is_spread = is_line_end(scan_peek(&scan));
    if (!scan_left(&scan) && !feed->file.has_ended) return true;
    bool looks_like_json = is_object || (is_array && scan_peek(&scan) == ']');
    if (format ? format != FILE_FORMAT_JSONL : !looks_like_json || feed->options->delimiter) {
        return find_csv_layout(cx, feed, format);
    }
    part->syntax = is_object && is_spread ? SYNTAX_JSON_SPREAD : SYNTAX_JSON_LINES;
    if (is_array && looks_like_json) {
        part->syntax = SYNTAX_JSON_ARRAY;
        pass_over(feed, opening);
    }
    return feed->file.has_layout = true;
}

static void search_boundary(Feed *feed) {
    const Part *part = &feed->parts[feed->current];
    struct Search *search = &feed->search;
    const char *text = feed->pending.items;
    size_t from = search->scanned, to = feed->pending.count, end = 0;
    /* A file's last row stays back, with any empty lines after it, until it is known to be the last. */
    if (!file_set_is_pipe(feed->files)) {
        while (to > from && feed->pending.count - to < LEAST_READ && is_line_end(text[to - 1])) to--;
    }
    if (part->syntax == SYNTAX_CSV) {
        end = csv_last_record_end(text, from, to, part->delimiter, &search->quotes);
    } else if (part->syntax == SYNTAX_JSON_LINES) {
        for (end = to; end > from && !is_line_end(text[end - 1]);) end--;
        if (end == from) end = 0;
    } else {
        while ((from = json_record_end(text, from, to, &search->json))) end = from;
    }
    search->scanned = to;
    search->boundary = end;
}

/* Gives the pending buffer to the chunk, and moves what follows the first `size` bytes to the chunk's old one. */
static bool hand_over(Context *cx, Feed *feed, size_t size, Chunk *chunk) {
    Bytes whole = feed->pending;
    chunk->text.count = 0;
    TRY(bytes_append(cx, &chunk->text, whole.items + size, whole.count - size));
    feed->pending = chunk->text;
    feed->search = (struct Search){0};
    feed->file.is_after_cr = size && whole.items[size - 1] == '\r';
    memset(whole.items + size, 0, TEXT_PADDING);
    whole.count = size;
    chunk->text = whole;
    chunk->part = &feed->parts[feed->current];
    chunk->is_first = !feed->file.has_chunks;
    chunk->is_last = feed->file.has_ended;
    feed->file.has_chunks = true;
    TextScan scan = scan_trimmed(whole.items, size);
    if (scan_left(&scan)) feed->file.last_byte = scan.end[-1];
    return true;
}

static Flow finish_file(Context *cx, Feed *feed, Chunk *chunk) {
    size_t size = feed->pending.count;
    while (size && is_line_end(feed->pending.items[size - 1])) size--;
    TRY(hand_over(cx, feed, size, chunk));
    if (chunk->part->syntax == SYNTAX_JSON_ARRAY && feed->file.last_byte != ']') {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "the file may be cut short; copy it again",
                  "the JSON array in %s does not end with ]", chunk->part->path);
    }
    feed->done_bytes = feed_done_bytes(feed);
    feed->current++;
    close_file(feed);
    return FLOW_DATA;
}

Flow feed_next(Context *cx, Feed *feed, Chunk *chunk) {
    if (feed->current == feed->files->paths.count) return FLOW_END;
    for (size_t wanted = CHUNK_BYTES;; wanted = MIN(2 * MAX(feed->pending.count, CHUNK_BYTES), RECORD_LIMIT + 4)) {
        TRY(check_cancelled(cx, feed->cancelled));
        Flow flow = fill(cx, feed, wanted);
        TRY(flow);
        if (!feed->file.has_layout) TRY(find_layout(cx, feed));
        if (feed->file.has_layout) {
            pass_over_lf(feed);
            if (flow == FLOW_END) return finish_file(cx, feed, chunk);
            search_boundary(feed);
            if (feed->search.boundary)
                return hand_over(cx, feed, feed->search.boundary, chunk) ? FLOW_DATA : FLOW_FAILED;
        }
        if (feed->pending.count >= RECORD_LIMIT + 4) {
            feed->is_line_at_fault = true;
            FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "look there for a quote or a bracket that is never closed",
                      "the row is longer than the limit of 64 MiB");
        }
        if (flow == FLOW_WAIT) return flow;
    }
}
