/* Rows gather into runs. A task sorts each run, cuts it into segments and encodes them, and the calling thread writes
 * those in order. A run ends at a count of rows or of bytes, never at the end of a batch as such. Those counts, and a
 * segment's, decide the order of a table that has sort keys, so there they are the same for every budget: a run that
 * does not fit in memory is sorted on disk. */
#include <xxhash.h>

#include "base/thread_pool.h"
#include "io/order.h"
#include "io/order_sort.h"
#include "store/contents.h"

enum {
    SORTED_RUN_SEGMENTS = 16,
    MOST_PARTITIONS_OF_RUN = 1024, /* past this, neighbouring partitions share segments */
    SORTED_RUN_BYTES = 64 << 20,
    MOST_SEGMENT_BYTES = 16 << 20,
    SORTED_SEGMENT_BYTES = 2 << 20, /* or for a wide table: */
    SORTED_COLUMN_BYTES = 32 << 10,
    MOST_LOOSE_BATCHES = 64,
    MOST_RUNS = 32,
};

typedef struct Encoded {
    Bytes bytes;
    uint64_t partition;
} Encoded;

typedef struct RowRun {
    Task task;
    Context cx;
    const TableLayout *layout;
    Batches batches;
    Sorter *sorter; /* takes the batches of a run that is too large to hold */
    size_t rows, bytes;
    size_t loose; /* batches at the end that have not been looked at for joining */
    Vec(Encoded) encoded;
    bool has_failed;
} RowRun;

struct TableWriter {
    Draft *draft;
    size_t threads;
    ThreadPool *pool; /* from the second run on */
    RowRun *filling;
    RowRun *running[MOST_RUNS]; /* a ring */
    size_t started, written, running_bytes;
    Vec(Segment *) segments;
};

size_t segment_byte_limit(const Context *cx, const TableLayout *layout) {
    size_t limit = layout->sort_key_count ? MAX(layout->schema.count * SORTED_COLUMN_BYTES, SORTED_SEGMENT_BYTES)
                                          : memory_budget(cx->memory) / 64;
    return MIN(limit, MOST_SEGMENT_BYTES);
}

/* How many rows from `first` on, up to `most`, fit in `room` bytes; adds their bytes to *bytes. */
static size_t rows_within(const Batch *batch, size_t first, size_t most, size_t room, size_t *bytes) {
    size_t row_bytes = 0, text_bytes = 0;
    for (size_t i = 0; i < batch->width; i++) {
        const Column *column = batch->columns[i];
        row_bytes += type_width(column->type) + 1;
        for (size_t row = first; type_storage(column->type) == STORAGE_TEXT && row < first + most; row++)
            text_bytes += column->texts[row].length > TEXT_INLINE ? column->texts[row].length : 0;
    }
    size_t total = row_bytes * most + text_bytes;
    if (total <= room) {
        *bytes += total;
        return most;
    }
    if (most == 1) return 0;
    size_t before = *bytes, fit = rows_within(batch, first, most / 2, room, bytes);
    return fit < most / 2 ? fit : fit + rows_within(batch, first + fit, most - fit, room - (*bytes - before), bytes);
}

/* ---- Replacing a segment ---- */

static bool put_piece(Context *cx, Draft *draft, size_t index, const Segment *old, const Batch *rows) {
    AUTO_VEC Bytes bytes = {0};
    TRY(segment_encode(cx, rows, SEGMENT_SMALL, &bytes));
    Segment *piece = draft_write(cx, draft, &bytes, old->partition);
    TRY(piece);
    piece->position = old->position;
    return version_insert(cx, draft->version, index, piece);
}

/* Rows that have grown far past what a segment should hold become several, which share its position until the commit.
 */
static bool put_pieces(Context *cx, Draft *draft, size_t index, const Segment *old, const Batch *rows) {
    size_t limit = segment_byte_limit(cx, &draft->table->layout);
    if (rows_within(rows, 0, rows->count, 2 * limit, &(size_t){0}) == rows->count) limit = SIZE_MAX;
    for (size_t first = 0, count; first < rows->count; first += count) {
        count = rows_within(rows, first, rows->count - first, limit, &(size_t){0});
        count = MAX(count, 1);
        AUTO_BATCH Batch *piece = batch_slice(cx, rows, first, count);
        TRY(piece && put_piece(cx, draft, ++index, old, piece));
    }
    return true;
}

bool transaction_replace(Context *cx, Transaction *transaction, Table *table, const Segment *segment,
                         const Batch *rows) {
    Draft *draft = draft_of(cx, transaction, table);
    TRY(draft && draft_open(cx, draft));
    size_t index = version_find(draft->version, segment);
    if (index == draft->version->segments.count)
        FAIL(cx, WEIR_ERROR_QUERY, "table \"%s\" has been changed meanwhile", table->name);
    if (rows && rows->count) TRY(put_pieces(cx, draft, index, segment, rows));
    return version_put(cx, draft->version, index, NULL);
}

/* ---- What a task does ---- */

/* The first row after `row`, and before `end`, with another value in a sorted column; else `end`. */
static size_t partition_end(const Column *column, size_t row, size_t end) {
    for (size_t low = row + 1; low < end;) {
        size_t middle = low + (end - low) / 2;
        if (cells_equal(column, row, column, middle)) {
            low = middle + 1;
        } else {
            end = middle;
        }
    }
    return end;
}

static uint64_t partition_hash(const Column *column, size_t row) {
    if (column_is_null(column, row)) return 0;
    Value value = column_value(column, row);
    if (type_storage(column->type) == STORAGE_TEXT) return XXH3_64bits(text_bytes(&value.text), value.text.length);
    return XXH3_64bits(&value, type_width(column->type));
}

static bool encode_rows(Context *cx, RowRun *run, const Batch *rows, size_t first, size_t end, uint64_t partition) {
    AUTO_BATCH Batch *slice = batch_slice(cx, rows, first, end - first);
    return slice && vec_push(cx, &run->encoded, (Encoded){.partition = partition}) &&
           segment_encode(cx, slice, SEGMENT_SMALL, &run->encoded.items[run->encoded.count - 1].bytes);
}

/* Whether the rows have more than their share of the partitions that a run may keep apart. */
static bool is_crowded(const RowRun *run, const Column *partitions, size_t first, size_t end) {
    size_t share = MOST_PARTITIONS_OF_RUN * (end - first) / run->rows + 2;
    for (; first < end && share; share--) first = partition_end(partitions, first, end);
    return first < end;
}

/* Encodes the rows from *first to `end`, which fit a segment, but for a last partition that may go on after them. */
static bool encode_stretch(Context *cx, RowRun *run, const Batch *rows, size_t *first, size_t end) {
    const TableLayout *layout = run->layout;
    const Column *partitions = layout->is_partitioned ? rows->columns[layout->sort_keys[0].column] : NULL;
    size_t start = *first;
    if (!partitions || is_crowded(run, partitions, start, end))
        return encode_rows(cx, run, rows, start, *first = end, partitions ? SEVERAL_PARTITIONS : 0);
    for (size_t next; *first < end; *first = next) {
        next = partition_end(partitions, *first, end);
        if (next == end && start < *first && end != rows->count) break;
        TRY(encode_rows(cx, run, rows, *first, next, partition_hash(partitions, *first)));
    }
    return true;
}

/* `rows` are some of the run's, in order. Unless they are its last, those that may share a segment with later ones are
 * left, from *first on. */
static bool encode_segments(Context *cx, RowRun *run, const Batch *rows, bool are_last, size_t *first) {
    size_t limit = segment_byte_limit(cx, run->layout);
    for (*first = 0; *first < rows->count;) {
        size_t count = MIN(SEGMENT_ROWS, rows->count - *first);
        if (run->bytes > limit) count = rows_within(rows, *first, count, limit, &(size_t){0});
        size_t end = *first + MAX(count, 1);
        if (end == rows->count && !are_last) break;
        TRY(encode_stretch(cx, run, rows, first, end));
    }
    return true;
}

static bool encode_run(Context *cx, RowRun *run) {
    AUTO_BATCH Batch *joined = run->batches.count == 1 ? MOVE(run->batches.items[0])
                                                       : batch_concat(cx, run->batches.items, run->batches.count);
    batches_free(&run->batches);
    TRY(joined);
    AUTO_BATCH Batch *rows = batch_sort(cx, joined, run->layout->sort_keys, run->layout->sort_key_count);
    batch_free(MOVE(joined));
    return rows && encode_segments(cx, run, rows, true, &(size_t){0});
}

static void run_task(Task *task) {
    RowRun *run = (RowRun *)task;
    run->has_failed = !encode_run(&run->cx, run);
}

static void row_run_free(RowRun *run) {
    if (!run) return;
    batches_free(&run->batches);
    sorter_free(run->sorter);
    FOR_EACH (encoded, run->encoded) vec_free(&encoded->bytes);
    vec_free(&run->encoded);
    mem_free(run);
}

/* ---- The calling thread ---- */

TableWriter *table_writer_new(Context *cx, Transaction *transaction, Table *table, size_t threads) {
    Draft *draft = draft_of(cx, transaction, table);
    TRY(draft);
    TableWriter *writer = mem_alloc(cx, sizeof *writer);
    if (writer) *writer = (TableWriter){.draft = draft, .threads = threads};
    return writer;
}

void table_writer_free(TableWriter *writer) {
    if (!writer) return;
    for (; writer->written < writer->started; writer->written++) {
        RowRun *run = writer->running[writer->written % MOST_RUNS];
        thread_pool_wait(writer->pool, &run->task);
        row_run_free(run);
    }
    thread_pool_free(writer->pool);
    row_run_free(writer->filling);
    FOR_EACH (segment, writer->segments) segment_release(*segment);
    vec_free(&writer->segments);
    mem_free(writer);
}

static bool write_encoded(Context *cx, TableWriter *writer, RowRun *run) {
    TRY(vec_reserve(cx, &writer->segments, run->encoded.count));
    FOR_EACH (encoded, run->encoded) {
        Segment *segment = draft_write(cx, writer->draft, &encoded->bytes, encoded->partition);
        TRY(segment);
        writer->segments.items[writer->segments.count++] = segment;
        vec_free(&encoded->bytes);
    }
    run->encoded.count = 0;
    return true;
}

static bool write_oldest(Context *cx, TableWriter *writer) {
    RowRun *run = writer->running[writer->written % MOST_RUNS];
    thread_pool_wait(writer->pool, &run->task);
    if (run->has_failed) cx->error = run->cx.error;
    TRY(!run->has_failed && write_encoded(cx, writer, run));
    writer->running_bytes -= run->bytes;
    writer->written++;
    row_run_free(run);
    return true;
}

/* Adds a block to the batch that the run may have left, and more until they exceed a segment. */
static bool gather_segment(Context *cx, RowRun *run, Blocks *blocks, bool *has_ended) {
    size_t rows = 0, bytes = 0;
    for (size_t i = 0; i < 2 || (rows <= SEGMENT_ROWS && bytes <= segment_byte_limit(cx, run->layout)); i++) {
        if (i == run->batches.count) {
            AUTO_BATCH Batch *block = NULL;
            TRY(vec_reserve(cx, &run->batches, 1) && blocks->next(blocks, cx, &block));
            if ((*has_ended = !block)) break;
            run->batches.items[run->batches.count++] = MOVE(block);
        }
        rows += run->batches.items[i]->count;
        bytes += batch_bytes(run->batches.items[i]);
    }
    return true;
}

/* Gives the segments that encode_run would. */
static bool write_from_sorter(Context *cx, TableWriter *writer, RowRun *run) {
    while (writer->written < writer->started) TRY(write_oldest(cx, writer));
    AUTO_BLOCKS Blocks *blocks = sorter_finish(cx, run->sorter);
    TRY(blocks);
    for (bool has_ended = false; !has_ended;) {
        TRY(gather_segment(cx, run, blocks, &has_ended));
        AUTO_BATCH Batch *rows = batch_concat(cx, run->batches.items, run->batches.count);
        batches_free(&run->batches);
        size_t first;
        TRY(rows && encode_segments(cx, run, rows, has_ended, &first) && write_encoded(cx, writer, run));
        AUTO_BATCH Batch *rest = batch_slice(cx, rows, first, rows->count - first);
        /* A copy lets go of the rows that are written. */
        TRY(rest && vec_reserve(cx, &run->batches, 1));
        TRY(run->batches.items[run->batches.count++] = batch_concat(cx, &rest, 1));
    }
    row_run_free(MOVE(writer->filling));
    return true;
}

static bool start_run(Context *cx, TableWriter *writer, bool is_last) {
    if (writer->filling->sorter) return write_from_sorter(cx, writer, writer->filling);
    if (!writer->pool && !is_last && writer->threads > 1) TRY(writer->pool = thread_pool_new(cx, writer->threads));
    RowRun *run = writer->running[writer->started++ % MOST_RUNS] = MOVE(writer->filling);
    writer->running_bytes += run->bytes;
    thread_pool_submit(writer->pool, &run->task);
    size_t most = writer->pool ? MIN(2 * writer->threads, MOST_RUNS - 1) : 0;
    while (writer->started - writer->written > most || writer->running_bytes > memory_budget(cx->memory) / 16)
        TRY(write_oldest(cx, writer));
    return true;
}

/* Batches of a few rows would take far more memory than their values do. */
static bool join_loose(Context *cx, RowRun *run) {
    Batch **loose = run->batches.items + run->batches.count - run->loose;
    size_t count = run->loose, rows = 0;
    run->loose = 0;
    for (size_t i = 0; i < count; i++) rows += loose[i]->count;
    if (rows > BATCH_ROWS) return true;
    Batch *joined = batch_concat(cx, loose, count);
    TRY(joined);
    for (size_t i = 0; i < count; i++) batch_free(loose[i]);
    loose[0] = joined;
    run->batches.count -= count - 1;
    return true;
}

static bool sort_on_disk_if_large(Context *cx, RowRun *run) {
    const TableLayout *layout = run->layout;
    if (!layout->sort_key_count || run->bytes <= memory_budget(cx->memory) / 16) return true;
    if (!run->sorter) TRY(run->sorter = sorter_new_by(cx, layout->sort_keys, layout->sort_key_count));
    FOR_EACH (batch, run->batches) TRY(sorter_add(cx, run->sorter, *batch));
    batches_free(&run->batches);
    run->loose = 0;
    return true;
}

static bool take_rows(Context *cx, RowRun *run, const Batch *rows, size_t first, size_t count) {
    TRY(vec_reserve(cx, &run->batches, 1));
    Batch *part = batch_slice(cx, rows, first, count);
    TRY(part);
    for (size_t i = 0; i < BATCH_STAMPS; i++) column_release(MOVE(part->stamps[i]));
    part->duration = 1;
    run->batches.items[run->batches.count++] = part;
    run->rows += count;
    return (++run->loose < MOST_LOOSE_BATCHES || join_loose(cx, run)) && sort_on_disk_if_large(cx, run);
}

bool table_writer_add(Context *cx, TableWriter *writer, const Batch *rows) {
    const TableLayout *layout = &writer->draft->table->layout;
    size_t most_rows = layout->sort_key_count ? SORTED_RUN_SEGMENTS * SEGMENT_ROWS : SEGMENT_ROWS;
    size_t most_bytes = layout->sort_key_count ? SORTED_RUN_BYTES : segment_byte_limit(cx, layout);
    for (size_t first = 0; first < rows->count;) {
        if (!writer->filling) {
            TRY(writer->filling = mem_alloc(cx, sizeof(RowRun)));
            *writer->filling = (RowRun){.task.run = run_task, .cx.memory = cx->memory, .layout = layout};
        }
        RowRun *run = writer->filling;
        size_t offered = MIN(rows->count - first, most_rows - run->rows);
        size_t count = rows_within(rows, first, offered, most_bytes - MIN(run->bytes, most_bytes), &run->bytes);
        if (count == 0 && run->rows == 0) count = rows_within(rows, first, 1, SIZE_MAX, &run->bytes);
        if (count) TRY(take_rows(cx, run, rows, first, count));
        first += count;
        if (count < offered || run->rows == most_rows) TRY(start_run(cx, writer, false));
    }
    return true;
}

bool table_writer_finish(Context *cx, TableWriter *writer) {
    if (writer->filling) TRY(start_run(cx, writer, true));
    while (writer->written < writer->started) TRY(write_oldest(cx, writer));
    FOR_EACH (segment, writer->segments) {
        Version *version = draft_open(cx, writer->draft);
        TRY(version);
        (*segment)->position = ++writer->draft->transaction->store->contents.last_position;
        TRY(version_put(cx, version, version->segments.count, MOVE(*segment)));
    }
    writer->segments.count = 0;
    return true;
}
