/* Reads a version in row order, decoding the segments ahead on other threads. Any thread may do so, with no lock. */
#pragma once

#include "expr/expr.h"
#include "io/order_blocks.h"
#include "store/table.h"

/* Conditions that the reader applies to each row afterwards. Segments in which no row can meet them are skipped. */
typedef struct ScanFilter {
    Exprs conjuncts;
    ColumnId first_column; /* what they call the table's first column; the others follow it */
    const Expr *partition; /* what the table's last column holds, where field i is column i + 1; or NULL */
} ScanFilter;

/* One flag for each segment of the version, set if some row of it may pass. The caller frees them. */
uint8_t *version_select(Context *cx, const Version *version, const ScanFilter *filter);
uint64_t version_selected_rows(const Version *version, const uint8_t *selected);

/* Stands for a BIGINT column that tells where each row is in the version. Its values ascend. */
#define SCAN_ROW_ID SIZE_MAX

static inline int64_t row_id_of(size_t segment, Row row) {
    return (int64_t)(segment << 32 | row);
}

static inline size_t row_id_segment(int64_t id) {
    return (size_t)id >> 32;
}

typedef struct ScanSpec {
    const size_t *columns; /* NULL for the first `column_count`; only the last may be SCAN_ROW_ID */
    size_t column_count;
    ScanFilter filter;
    size_t threads;
    /* To read a part: what version_select gave for the filter, and a range of the rows of the selected segments. */
    const uint8_t *selected;
    uint64_t first, end;
} ScanSpec;

/* Gives one block for each segment. It pins the version, and keeps nothing of `spec`. Sets *rows, unless that is NULL,
 * to how many it will give. */
Blocks *version_scan(Context *cx, Version *version, const ScanSpec *spec, uint64_t *rows);
