#include "exec/row/evaluate.h"

Program *evaluate_compile(Context *cx, const Expr *expr, const Exprs *layout, const Exprs *more) {
    size_t width = layout->count + (more ? more->count : 0);
    AUTO_FREE ColumnId *ids = mem_alloc(cx, width * sizeof *ids);
    TRY(ids);
    for (size_t i = 0; i < width; i++)
        ids[i] = (i < layout->count ? layout->items[i] : more->items[i - layout->count])->column;
    return program_new(cx, expr, ids, width);
}

/* Runs each failed row again by itself, which tells why it failed. A removal was reported when its row came. */
static bool reject_failed(Context *cx, const Operator *op, Program *program, const Batch *batch,
                          const uint8_t *failed) {
    for (size_t row = 0; row < batch->count; row++) {
        if (!failed[row] || (batch->diff && batch->diff->ints[row] < 0)) continue;
        AUTO_BATCH Batch *alone = batch_slice(cx, batch, row, 1);
        TRY(alone);
        column_release(program_run(cx, program, alone, NULL));
        Error reason = cx->error;
        TRY(reason.status == WEIR_ERROR_DATA);
        cx->error.status = WEIR_OK;
        TRY(op->options->reject(op->options->owner, cx, &reason));
    }
    return true;
}

bool evaluate_condition(Context *cx, const Operator *op, Program *program, const Batch *batch, Row *rows,
                        size_t *count) {
    if (!op->options->reject) return program_select(cx, program, batch, NULL, rows, count);
    AUTO_FREE uint8_t *failed = mem_zalloc(cx, batch->count);
    return failed && program_select(cx, program, batch, failed, rows, count) &&
           reject_failed(cx, op, program, batch, failed);
}

bool evaluate_value(Context *cx, const Operator *op, Program *program, Batch **batch, Column **column) {
    if (!op->options->reject) return (*column = program_run(cx, program, *batch, NULL));
    AUTO_BATCH Batch *all = MOVE(*batch);
    AUTO_FREE uint8_t *failed = mem_zalloc(cx, all->count);
    AUTO_COLUMN Column *values = failed ? program_run(cx, program, all, failed) : NULL;
    TRY(values);
    if (!memchr(failed, 1, all->count)) {
        *batch = MOVE(all);
        *column = MOVE(values);
        return true;
    }
    AUTO_FREE Row *rows = mem_alloc(cx, all->count * sizeof *rows);
    TRY(rows && reject_failed(cx, op, program, all, failed));
    size_t kept = 0;
    for (size_t row = 0; row < all->count; row++) {
        if (!failed[row]) rows[kept++] = (Row)row;
    }
    return (*batch = batch_gather(cx, all, rows, kept)) && (*column = column_gather(cx, values, rows, kept));
}
