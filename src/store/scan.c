#include "store/scan.h"

#include "base/thread_pool.h"

enum { MOST_AHEAD = 64 };

typedef struct Fetch {
    Task task;
    Context cx;
    const struct VersionScan *scan;
    size_t segment;
    Batch *block; /* NULL after a failure */
} Fetch;

typedef struct VersionScan {
    Blocks blocks;
    Version *version;
    uint8_t *is_selected;
    size_t *columns, column_count;
    ThreadPool *pool;
    size_t next;           /* the first segment that has not been looked at */
    size_t started, given; /* fetches */
    size_t ahead;
    uint64_t skip, left; /* rows to cut from the next block, and to give from there on */
    Fetch fetches[];     /* a ring */
} VersionScan;

static Batch *fetch_block(Context *cx, const VersionScan *scan, size_t index) {
    bool has_ids = scan->column_count && scan->columns[scan->column_count - 1] == SCAN_ROW_ID;
    AUTO_BATCH Batch *stored =
        segment_load(cx, scan->version->segments.items[index], scan->columns, scan->column_count - has_ids);
    if (!stored || !has_ids) return MOVE(stored);
    AUTO_BATCH Batch *block = batch_extend(cx, stored, 1);
    TRY(block);
    Column *ids = block->columns[stored->width] = column_new(cx, TYPE(BIGINT), block->count);
    TRY(ids);
    for (Row row = 0; row < block->count; row++) ids->ints[row] = row_id_of(index, row);
    return MOVE(block);
}

static void run_fetch(Task *task) {
    Fetch *fetch = (Fetch *)task;
    fetch->block = fetch_block(&fetch->cx, fetch->scan, fetch->segment);
}

static bool scan_next(Blocks *blocks, Context *cx, Batch **block) {
    VersionScan *scan = (VersionScan *)blocks;
    for (; scan->next < scan->version->segments.count && scan->started - scan->given < scan->ahead; scan->next++) {
        if (!scan->is_selected[scan->next]) continue;
        Fetch *fetch = &scan->fetches[scan->started++ % scan->ahead];
        fetch->task.run = run_fetch;
        fetch->cx.memory = cx->memory;
        fetch->scan = scan;
        fetch->segment = scan->next;
        thread_pool_submit(scan->pool, &fetch->task);
    }
    *block = NULL;
    if (scan->given == scan->started) return true;
    Fetch *fetch = &scan->fetches[scan->given++ % scan->ahead];
    thread_pool_wait(scan->pool, &fetch->task);
    *block = MOVE(fetch->block);
    if (!*block) cx->error = fetch->cx.error;
    TRY(*block);
    size_t count = MIN((*block)->count - scan->skip, scan->left);
    if (count < (*block)->count) {
        AUTO_BATCH Batch *whole = MOVE(*block);
        TRY(*block = batch_slice(cx, whole, scan->skip, count));
    }
    scan->skip = 0;
    scan->left -= count;
    return true;
}

static void scan_close(Blocks *blocks) {
    VersionScan *scan = (VersionScan *)blocks;
    for (size_t i = 0; i < scan->ahead; i++) {
        thread_pool_wait(scan->pool, &scan->fetches[i].task);
        batch_free(scan->fetches[i].block);
    }
    thread_pool_free(scan->pool);
    version_release(scan->version);
    mem_free(scan->is_selected);
    mem_free(scan->columns);
    mem_free(scan);
}

/* How many segments may be decoded at once. Text can be several times its stored size. */
static size_t choose_ahead(const Context *cx, const Version *version, const ScanSpec *spec) {
    if (spec->threads < 2 || !spec->column_count || version->rows < (uint64_t)2 * SEGMENT_ROWS) return 1;
    size_t bytes = (4 * version->bytes + version->rows * spec->column_count * sizeof(Value)) / version->segments.count;
    return MAX(MIN(MIN(2 * spec->threads, MOST_AHEAD), memory_budget(cx->memory) / 16 / bytes), 1);
}

uint64_t version_selected_rows(const Version *version, const uint8_t *selected) {
    uint64_t rows = 0;
    for (size_t i = 0; i < version->segments.count; i++)
        rows += selected[i] ? version->segments.items[i]->head.rows : 0;
    return rows;
}

static bool select_range(Context *cx, VersionScan *scan, const ScanSpec *spec) {
    const Version *version = scan->version;
    TRY(scan->is_selected = mem_zalloc(cx, version->segments.count));
    scan->left = spec->end - spec->first;
    for (uint64_t i = 0, first = 0; i < version->segments.count && first < spec->end && scan->left; i++) {
        uint64_t end = first + (spec->selected[i] ? version->segments.items[i]->head.rows : 0);
        scan->is_selected[i] = end > MAX(first, spec->first);
        if (scan->is_selected[i] && first < spec->first) scan->skip = spec->first - first;
        first = end;
    }
    return true;
}

Blocks *version_scan(Context *cx, Version *version, const ScanSpec *spec, uint64_t *rows) {
    size_t ahead = choose_ahead(cx, version, spec);
    VersionScan *scan = mem_zalloc(cx, sizeof *scan + ahead * sizeof(Fetch));
    TRY(scan);
    *scan = (VersionScan){.blocks = {scan_next, scan_close},
                          .version = version_retain(version),
                          .column_count = spec->column_count,
                          .ahead = ahead};
    AUTO_BLOCKS Blocks *blocks = &scan->blocks;
    if (spec->selected) {
        TRY(select_range(cx, scan, spec));
    } else {
        TRY(scan->is_selected = version_select(cx, version, &spec->filter));
        scan->left = version_selected_rows(version, scan->is_selected);
    }
    TRY(scan->columns = mem_alloc(cx, spec->column_count * sizeof *scan->columns));
    for (size_t i = 0; i < spec->column_count; i++) scan->columns[i] = spec->columns ? spec->columns[i] : i;
    if (ahead > 1) TRY(scan->pool = thread_pool_new(cx, spec->threads));
    if (rows) *rows = scan->left;
    return MOVE(blocks);
}
