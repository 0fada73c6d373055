/* The feed cuts chunks, a ring of them is parsed side by side, and they are collected in order. The same machinery
 * takes the sample, surveys the whole input and decodes it. */
#include "io/reader.h"

#include <inttypes.h>

#include "io/feed.h"
#include "io/inference.h"

enum {
    SAMPLE_BYTES = 128 << 10,
    SAMPLE_CHUNKS = 32,
    SAMPLE_ROWS = 4096,
    DECLARED_SAMPLE_ROWS = 512, /* only the way of writing numbers and dates is to be found */
    CHUNK_BUDGET = 16 << 20,    /* the share of the memory budget that allows one more chunk in the ring */
};

struct Reader {
    FileOptions options;
    ThreadPool *pool;
    const _Atomic bool *cancelled;
    FileSet files;
    Feed feed;
    Inference inference;
    Pass pass;
    bool is_sampled, is_settled, is_checked;
    RejectRow *reject;
    void *reject_state;

    Chunk *ring;
    size_t ring_size, oldest, busy;
    bool holds_sample; /* a pipe's sample waits in the ring, to be decoded */
    Chunk *latest;     /* the one last collected, and the line that it begins at */
    uint64_t latest_line;
    Error feed_error; /* these are reported once the rows before them are out */
    Error row_error;
};

static void drain(Reader *reader) {
    for (size_t i = 0; i < reader->ring_size; i++) thread_pool_wait(reader->pool, &reader->ring[i].task);
    reader->busy = 0;
}

static void rewind_input(Reader *reader) {
    drain(reader);
    feed_rewind(&reader->feed);
    reader->feed_error.status = reader->row_error.status = WEIR_OK;
}

void reader_close(Reader *reader) {
    if (!reader) return;
    drain(reader);
    for (size_t i = 0; i < reader->ring_size; i++) chunk_free(&reader->ring[i]);
    mem_free(reader->ring);
    mem_free(reader->pass.columns);
    mem_free(reader->pass.positions);
    feed_free(&reader->feed);
    inference_free(&reader->inference);
    file_set_close(&reader->files);
    mem_free(reader);
}

static void submit(Context *cx, Reader *reader, Chunk *chunk) {
    chunk->task.run = chunk_run;
    chunk->pass = &reader->pass;
    chunk->cx.memory = cx->memory;
    reader->busy++;
    thread_pool_submit(reader->pool, &chunk->task);
}

/* Keeps up to `most` chunks at work. Sets *is_new when a header has a column that the schema lacks. */
static Flow read_ahead(Context *cx, Reader *reader, size_t most, bool *is_new) {
    Flow flow = reader->feed_error.status ? FLOW_FAILED : FLOW_DATA;
    while (flow == FLOW_DATA && reader->busy < most && !*is_new) {
        Chunk *chunk = &reader->ring[(reader->oldest + reader->busy) % reader->ring_size];
        flow = feed_next(cx, &reader->feed, chunk);
        if (flow == FLOW_DATA && chunk->is_first &&
            !inference_match(cx, &reader->inference, chunk->part, reader->pass.is_survey, is_new)) {
            flow = FLOW_FAILED;
        }
        if (flow == FLOW_FAILED) reader->feed_error = cx->error;
        if (flow == FLOW_DATA) submit(cx, reader, chunk);
    }
    return flow;
}

static Flow raise_feed_error(Context *cx, Reader *reader) {
    const Error *error = &reader->feed_error;
    cx->error = *error;
    if (!reader->feed.is_line_at_fault || error->status != WEIR_ERROR_DATA) return FLOW_FAILED;
    const Part *part = &reader->feed.parts[reader->feed.current];
    FAIL_HINT(cx, error->status, (Span){0}, error->hint, "%s, line %" PRIu64 ": %s", part->path, part->line,
              error->message);
}

/* Makes reader->latest the next chunk. */
static Flow collect(Context *cx, Reader *reader, size_t most, bool *is_new) {
    TRY(check_cancelled(cx, reader->cancelled));
    Flow flow = read_ahead(cx, reader, most, is_new);
    if (!reader->busy) return flow ? flow : raise_feed_error(cx, reader);
    Chunk *chunk = &reader->ring[reader->oldest];
    thread_pool_wait(reader->pool, &chunk->task);
    reader->oldest = (reader->oldest + 1) % reader->ring_size;
    reader->busy--;
    if (chunk->has_failed) {
        cx->error = chunk->cx.error;
        return FLOW_FAILED;
    }
    if (reader->pass.is_survey) TRY(inference_merge(cx, &reader->inference, chunk));
    reader->latest = chunk;
    reader->latest_line = chunk->part->line;
    chunk->part->line += chunk->line_count;
    return FLOW_DATA;
}

static RowPlace place_of(Reader *reader, Extent extent) {
    Chunk *chunk = reader->latest;
    return (RowPlace){chunk->part->path, reader->latest_line + chunk_lines_before(chunk, extent.start),
                      chunk->text.items + extent.start, extent.end - extent.start};
}

RowPlace reader_place(Reader *reader, size_t row) {
    return place_of(reader, reader->latest->rows.items[row]);
}

static Error bad_row_error(Reader *reader, const BadRow *bad) {
    Context aside = {0};
    RowPlace place = place_of(reader, bad->extent);
    error_set(&aside, WEIR_ERROR_DATA, (Span){0}, bad->hint, "%s, line %" PRIu64 ": %s", place.file, place.line,
              bad->reason);
    return aside.error;
}

static bool is_at_end(const Reader *reader) {
    return reader->feed.current == reader->files.paths.count && !reader->busy;
}

/* Surveys chunks until `limit` bytes with some row in them are seen. */
static bool survey_files(Context *cx, Reader *reader, size_t limit) {
    rewind_input(reader);
    reader->pass.is_survey = true;
    size_t most_rows = limit == SIZE_MAX ? 0 : reader->pass.declared.count ? DECLARED_SAMPLE_ROWS : SAMPLE_ROWS;
    reader->pass.sample_rows = most_rows;
    size_t bytes = 0, rows = 0;
    for (size_t chunks = 0; !is_at_end(reader); chunks++) {
        if (rows && (bytes >= limit || (limit != SIZE_MAX && chunks >= SAMPLE_CHUNKS))) return true;
        TRY(collect(cx, reader, limit == SIZE_MAX ? reader->ring_size : 1, &(bool){false}));
        const Chunk *chunk = reader->latest;
        bytes += chunk->text.count;
        rows += chunk->rows.count + chunk->bad_rows.count;
        if (chunk->bad_rows.count && !reader->row_error.status)
            reader->row_error = bad_row_error(reader, chunk->bad_rows.items);
        if (most_rows && rows >= most_rows && !chunk->is_last) return true;
    }
    return reader->is_settled = true;
}

/* A pipe's sample is its first chunk with a row in it. */
static Flow survey_pipe(Context *cx, Reader *reader) {
    reader->pass.is_survey = true;
    do {
        Flow flow = collect(cx, reader, 1, &(bool){false});
        if (flow != FLOW_DATA) return flow;
    } while (!reader->latest->rows.count && !reader->latest->bad_rows.count && !is_at_end(reader));
    Chunk *chunk = reader->latest;
    if (chunk->bad_rows.count) reader->row_error = bad_row_error(reader, chunk->bad_rows.items);
    chunk->part->line = reader->latest_line;
    reader->oldest = (size_t)(chunk - reader->ring);
    reader->is_settled = is_at_end(reader);
    reader->holds_sample = true;
    return FLOW_DATA;
}

static bool decide(Context *cx, Reader *reader, bool *changed) {
    Error first_fault = reader->row_error;
    reader->row_error.status = WEIR_OK;
    reader->is_checked = false;
    if (reader->inference.evidence.count) {
        return inference_decide(cx, &reader->inference, reader_is_live(reader) && !reader->is_settled, changed);
    }
    cx->error = first_fault;
    TRY(!first_fault.status);
    FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "check the file, or declare the columns if it may be empty",
              "%s is empty, so it has no columns", reader->files.paths.items[0]);
}

static bool take_sample(Context *cx, Reader *reader) {
    reader->is_sampled = !reader_is_live(reader) || !reader->inference.declared.count;
    if (!reader_is_live(reader)) {
        TRY(survey_files(cx, reader, SAMPLE_BYTES));
    } else if (reader->is_sampled) {
        Flow flow;
        do {
            TRY(feed_await(cx, &reader->feed) && (flow = survey_pipe(cx, reader)));
        } while (flow == FLOW_WAIT);
    }
    return decide(cx, reader, &(bool){false});
}

static bool set_up(Context *cx, Reader *reader, const ReaderSpec *spec) {
    *reader = (Reader){.options = spec->options, .pool = spec->pool, .cancelled = spec->cancelled};
    TRY(inference_init(cx, &reader->inference, spec->declared, &reader->options));
    reader->inference.wants_time = spec->wants_time;
    Schema declared = reader->inference.declared;
    TRY(spec->bytes ? file_set_in_memory(cx, &reader->files, spec->path, spec->bytes, spec->length)
                    : file_set_open(cx, &reader->files, spec->path));
    if (spec->is_finite && reader_is_live(reader)) TRY(file_set_spool(cx, &reader->files, spec->cancelled));
    reader->feed = (Feed){
        .files = &reader->files, .options = &reader->options, .declared = declared, .cancelled = spec->cancelled};
    reader->pass = (Pass){.options = &reader->options, .declared = declared, .keys = &reader->inference.keys};
    size_t threads = thread_pool_size(spec->pool);
    size_t ring_size = threads == 1 ? 1 : MIN(2 * threads + 2, memory_budget(cx->memory) / CHUNK_BUDGET + 1);
    TRY(reader->ring = mem_zalloc(cx, ring_size * sizeof(Chunk)));
    reader->ring_size = ring_size;
    return feed_init(cx, &reader->feed) && take_sample(cx, reader);
}

Reader *reader_open(Context *cx, const ReaderSpec *spec) {
    Reader *reader = mem_alloc(cx, sizeof *reader);
    TRY(reader);
    if (set_up(cx, reader, spec)) return reader;
    if (cx->error.status != WEIR_ERROR_CANCELLED) cx->error.span = spec->span;
    reader_close(reader);
    return NULL;
}

Schema reader_schema(const Reader *reader) {
    return reader->inference.schema;
}

bool reader_is_live(const Reader *reader) {
    return file_set_is_pipe(&reader->files);
}

int reader_descriptor(const Reader *reader) {
    return reader->files.descriptor;
}

ReadProgress reader_progress(const Reader *reader) {
    return (ReadProgress){feed_done_bytes(&reader->feed), reader->files.total_bytes};
}

void reader_explain(Context *cx, const Reader *reader) {
    inference_explain(cx, &reader->inference);
}

const char **reader_strays(Context *cx, const Reader *reader) {
    return inference_strays(cx, &reader->inference);
}

bool reader_survey(Context *cx, Reader *reader, bool *changed) {
    *changed = false;
    if (reader->is_settled || reader_is_live(reader)) return true;
    TRY(survey_files(cx, reader, SIZE_MAX) && decide(cx, reader, changed));
    rewind_input(reader);
    return true;
}

bool reader_untype_empty(Context *cx, Reader *reader, bool *changed) {
    *changed = false;
    if (!reader->is_settled || reader->inference.leaves_empty_untyped) return true;
    reader->inference.leaves_empty_untyped = true;
    return decide(cx, reader, changed);
}

bool reader_start(Context *cx, Reader *reader, const size_t *columns, size_t count, RejectRow *reject, void *state) {
    if (!reader_is_live(reader)) rewind_input(reader);
    if (reader->busy) FAIL(cx, WEIR_ERROR_USAGE, "%s is already being read", reader->files.paths.items[0]);
    Pass *pass = &reader->pass;
    size_t width = reader->inference.schema.count;
    TRY(mem_grow(cx, &pass->columns, count) && mem_grow(cx, &pass->positions, width));
    for (size_t column = 0; column < width; column++) pass->positions[column] = NAME_NONE;
    for (size_t position = 0; position < count; position++) {
        pass->columns[position] = columns[position];
        pass->positions[columns[position]] = (uint32_t)position;
    }
    pass->count = count;
    reader->reject = reject;
    reader->reject_state = state;
    reader->is_checked = false;
    return true;
}

static ReadResult widen(Context *cx, Reader *reader) {
    if (reader->is_settled) FAIL(cx, WEIR_ERROR_DATA, "%s changed while it was read", reader->files.paths.items[0]);
    return reader_survey(cx, reader, &(bool){false}) ? READ_WIDENED : READ_FAILED;
}

/* Makes sure that each needed column has only one meaning, and turns to decoding. */
static ReadResult begin_decoding(Context *cx, Reader *reader) {
    if (!reader->is_sampled) {
        Flow flow = survey_pipe(cx, reader);
        if (flow != FLOW_DATA) return flow ? READ_WAIT : READ_FAILED;
        reader->is_sampled = true;
        TRY(decide(cx, reader, &(bool){false}));
    }
    Pass *pass = &reader->pass;
    const Inference *inference = &reader->inference;
    pass->may_widen = !reader->is_settled && !reader_is_live(reader);
    size_t stored = 0;
    for (; stored < pass->count && pass->columns[stored] < inference->evidence.count; stored++) {
        const Verdict *verdict = &inference->verdicts[pass->columns[stored]];
        if (verdict->is_tentative && pass->may_widen) return widen(cx, reader);
        if (reader->is_settled ? verdict->is_ambiguous : verdict->is_tentative) {
            return inference_refuse(cx, inference, pass->columns[stored]);
        }
    }
    /* A query that takes every column may be a SELECT *, which must not lose a key unnoticed. */
    pass->refuses_new_keys = !pass->may_widen && !pass->declared.count && stored == inference->evidence.count;
    pass->is_survey = false;
    pass->schema = inference->schema;
    pass->verdicts = inference->verdicts;
    reader->is_checked = true;
    if (reader->holds_sample) submit(cx, reader, &reader->ring[reader->oldest]);
    reader->holds_sample = false;
    return READ_ROWS;
}

static bool report_bad_rows(Context *cx, Reader *reader) {
    Chunk *chunk = reader->latest;
    FOR_EACH (bad, chunk->bad_rows) {
        if (!reader->reject) break;
        RowPlace place = place_of(reader, bad->extent);
        TRY(reader->reject(reader->reject_state, cx, &place, bad->reason));
    }
    if (reader->reject || !chunk->bad_rows.count) return true;
    const BadRow *first = chunk->bad_rows.items;
    reader->row_error = bad_row_error(reader, first);
    while (chunk->rows.count && chunk->rows.items[chunk->rows.count - 1].start > first->extent.start)
        chunk->rows.count--;
    if (!chunk->rows.count) return true;
    AUTO_BATCH Batch *all = chunk->batch;
    return (chunk->batch = batch_slice(cx, all, 0, chunk->rows.count)) != NULL;
}

ReadResult reader_next(Context *cx, Reader *reader, Batch **batch) {
    *batch = NULL;
    ReadResult result = reader->is_checked ? READ_ROWS : begin_decoding(cx, reader);
    if (result != READ_ROWS) return result;
    while (!reader->row_error.status) {
        bool is_new = false;
        Flow flow = collect(cx, reader, reader->ring_size, &is_new);
        TRY(flow);
        if (flow != FLOW_DATA) return flow == FLOW_END ? READ_END : READ_WAIT;
        if (is_new || reader->latest->must_widen) return widen(cx, reader);
        TRY(report_bad_rows(cx, reader));
        if (!reader->latest->rows.count) continue;
        *batch = MOVE(reader->latest->batch);
        return READ_ROWS;
    }
    cx->error = reader->row_error;
    return READ_FAILED;
}
