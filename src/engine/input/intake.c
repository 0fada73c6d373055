#include "engine/input/intake.h"

#include "column/format.h"

/* ---- Sets of columns ---- */

bool columns_flagged(Context *cx, const uint8_t *flags, size_t count, Columns *columns) {
    *columns = (Columns){NEW_ARRAY(cx, size_t, count), 0};
    TRY(columns->items);
    for (size_t i = 0; i < count; i++) {
        if (!flags || flags[i]) columns->items[columns->count++] = i;
    }
    return true;
}

bool columns_first(Context *cx, size_t count, Columns *columns) {
    return columns_flagged(cx, NULL, count, columns);
}

size_t columns_position(Columns columns, size_t column) {
    size_t low = 0, high = columns.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (columns.items[middle] < column) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* ---- Setting up ---- */

static void flag_columns(const Expr *expr, uint8_t *flags) {
    if (!expr) return;
    if (expr->kind == EXPR_COLUMN) flags[expr->column - 1] = 1;
    for (size_t i = 0; expr->kind == EXPR_CALL && i < expr->arg_count; i++) flag_columns(expr->args[i], flags);
}

static bool choose_reads(Context *cx, Intake *intake) {
    const IntakeSpec *spec = &intake->spec;
    uint8_t *flags = NEW_ARRAY(cx, uint8_t, spec->schema.count);
    TRY(flags);
    for (size_t i = 0; spec->declaration && i < spec->declaration->columns.count; i++) {
        flags[i] = spec->declaration->columns.items[i].not_null;
    }
    TRY(columns_flagged(cx, flags, spec->schema.count, &intake->required));
    for (size_t i = 0; i < spec->needed.count; i++) flags[spec->needed.items[i]] = 1;
    flag_columns(spec->timing.start, flags);
    flag_columns(spec->timing.end, flags);
    return columns_flagged(cx, flags, spec->schema.count, &intake->reads);
}

static bool choose_layout(Context *cx, Intake *intake) {
    const Timing *timing = &intake->spec.timing;
    Columns needed = intake->spec.needed, positions;
    TRY(columns_first(cx, needed.count, &positions));
    TRY(intake->kept = NEW_ARRAY(cx, size_t, needed.count));
    Layout layout = {positions.items, needed.count, timing->kind == TIMING_NONE ? -1 : (ptrdiff_t)needed.count, -1};
    /* A live row's start may be adjusted, so it is never the column itself. */
    bool may_share = !intake->spec.is_live && timing->start && timing->start->kind == EXPR_COLUMN &&
                     timing->start->type.id == TYPE_TIMESTAMP;
    for (size_t i = 0; i < needed.count; i++) {
        intake->kept[i] = columns_position(intake->reads, needed.items[i]);
        if (may_share && (ptrdiff_t)needed.items[i] == timing->column) layout.time = (ptrdiff_t)i;
    }
    if (timing->end) layout.end = MAX((ptrdiff_t)needed.count, layout.time + 1);
    intake->layout = layout;
    return true;
}

static bool compile_timing(Context *cx, Intake *intake) {
    const Timing *timing = &intake->spec.timing;
    AUTO_FREE ColumnId *ids = mem_alloc(cx, intake->reads.count * sizeof *ids);
    TRY(ids);
    for (size_t i = 0; i < intake->reads.count; i++) ids[i] = (ColumnId)intake->reads.items[i] + 1;
    if (timing->start) TRY(intake->start = program_new(cx, timing->start, ids, intake->reads.count));
    if (timing->end) TRY(intake->end = program_new(cx, timing->end, ids, intake->reads.count));
    return true;
}

bool intake_init(Context *cx, Intake *intake, const IntakeSpec *spec) {
    *intake = (Intake){.spec = *spec, .previous = TICK_MIN, .first = TICK_MAX, .last = TICK_MIN};
    return choose_reads(cx, intake) && choose_layout(cx, intake) && compile_timing(cx, intake);
}

bool intake_copy(Context *cx, Intake *copy, const Intake *intake, uint64_t first_row) {
    *copy = *intake;
    copy->start = copy->end = NULL;
    copy->rows = first_row;
    return compile_timing(cx, copy);
}

void intake_free(Intake *intake) {
    if (intake->start) program_free(MOVE(intake->start));
    if (intake->end) program_free(MOVE(intake->end));
}

/* ---- Stamping ---- */

/* A batch on its way in. */
typedef struct Stamped {
    const Batch *batch;
    uint8_t *faults;
    Column *times;  /* as stated; NULL for a table and under ARRIVAL */
    Column *starts; /* as they will count */
    Column *ends;   /* or NULL */
    int64_t max_future;
} Stamped;

static void stamped_free(Stamped *stamped) {
    mem_free(stamped->faults);
    column_release(stamped->times);
    column_release(stamped->starts);
    column_release(stamped->ends);
}

static void flag_faults(uint8_t *faults, const uint8_t *flags, size_t count, Fault fault) {
    for (size_t i = 0; flags && i < count; i++) faults[i] = faults[i] ? faults[i] : (uint8_t)(flags[i] * fault);
}

static Column *evaluate(Context *cx, const Expr *expr, Program *program, const Stamped *stamped, Fault fault) {
    size_t count = stamped->batch->count;
    if (!expr_can_fail(expr)) return program_run(cx, program, stamped->batch, NULL);
    AUTO_FREE uint8_t *failed = mem_zalloc(cx, count);
    TRY(failed);
    Column *column = program_run(cx, program, stamped->batch, failed);
    flag_faults(stamped->faults, failed, count, fault);
    return column;
}

/* A TIMESTAMP column, in which NULL is an open end. */
static Column *as_ticks(Context *cx, Column *column) {
    if (column->type.id == TYPE_TIMESTAMP && !column->nulls) return column_retain(column);
    Column *ticks = column_new(cx, TYPE(TIMESTAMP), column->length);
    TRY(ticks);
    for (size_t i = 0; i < column->length; i++) ticks->ints[i] = column_is_null(column, i) ? TICK_MAX : column->ints[i];
    return ticks;
}

static void watch_midnight(Intake *intake, const Stamped *stamped) {
    for (size_t i = 0; i < stamped->batch->count; i++) {
        if (stamped->faults[i]) continue;
        Tick time = stamped->times->ints[i];
        if (intake->previous > time + 12 * TICKS_PER_HOUR) {
            stamped->faults[i] = FAULT_MIDNIGHT;
            return;
        }
        intake->previous = time;
    }
}

static bool stamp_events(Context *cx, Intake *intake, Stamped *stamped) {
    const Timing *timing = &intake->spec.timing;
    size_t count = stamped->batch->count;
    AUTO_COLUMN Column *times = evaluate(cx, timing->start, intake->start, stamped, FAULT_TIME_FAILS);
    TRY(times);
    TRY(stamped->times = as_ticks(cx, times));
    flag_faults(stamped->faults, times->nulls, count, FAULT_NO_TIME);
    if (times->type.id == TYPE_TIME) watch_midnight(intake, stamped);
    if (!timing->end) return true;
    AUTO_COLUMN Column *ends = evaluate(cx, timing->end, intake->end, stamped, FAULT_END_FAILS);
    TRY(ends);
    TRY(stamped->ends = as_ticks(cx, ends));
    for (size_t i = 0; i < count; i++) {
        if (!stamped->faults[i] && stamped->ends->ints[i] < stamped->times->ints[i])
            stamped->faults[i] = FAULT_ENDS_EARLY;
    }
    return true;
}

static const Column *required_column(const Intake *intake, const Batch *batch, size_t index) {
    return batch->columns[columns_position(intake->reads, intake->required.items[index])];
}

static bool stamp(Context *cx, Intake *intake, Stamped *stamped) {
    size_t count = stamped->batch->count;
    TRY(stamped->faults = mem_zalloc(cx, count));
    for (size_t i = 0; i < intake->required.count; i++) {
        flag_faults(stamped->faults, required_column(intake, stamped->batch, i)->nulls, count, FAULT_NULL);
    }
    if (intake->spec.timing.kind == TIMING_EVENT) return stamp_events(cx, intake, stamped);
    if (intake->spec.timing.kind != TIMING_ORDER) return true;
    TRY(stamped->times = column_new(cx, TYPE(TIMESTAMP), count));
    for (size_t i = 0; i < count; i++) stamped->times->ints[i] = (Tick)(intake->rows + i + 1);
    return true;
}

/* The first row from `row` on that has a fault, or the number of rows. */
static size_t next_fault(const Stamped *stamped, size_t row) {
    size_t count = stamped->batch->count;
    for (uint64_t eight; row + sizeof eight <= count; row += sizeof eight) {
        memcpy(&eight, stamped->faults + row, sizeof eight);
        if (eight) break;
    }
    while (row < count && !stamped->faults[row]) row++;
    return row;
}

/* The good rows among the first `limit`, less those whose lifetime is empty. */
static Batch *good_rows(Context *cx, const Intake *intake, const Stamped *stamped, size_t limit) {
    const Layout *layout = &intake->layout;
    size_t width = (size_t)MAX((ptrdiff_t)layout->count, MAX(layout->time, layout->end) + 1);
    AUTO_BATCH Batch *block = batch_new(cx, width, stamped->batch->count);
    TRY(block);
    if (layout->time >= 0) block->columns[layout->time] = column_retain(stamped->starts);
    if (layout->end >= 0) block->columns[layout->end] = column_retain(stamped->ends);
    for (size_t i = 0; i < layout->count; i++) {
        if (!block->columns[i]) block->columns[i] = column_retain(stamped->batch->columns[intake->kept[i]]);
    }
    if (!stamped->ends && next_fault(stamped, 0) == block->count) return MOVE(block);

    AUTO_FREE Row *rows = mem_alloc(cx, limit * sizeof *rows);
    TRY(rows);
    size_t count = 0;
    for (size_t row = 0; row < limit; row++) {
        if (stamped->faults[row] || (stamped->ends && stamped->ends->ints[row] == stamped->starts->ints[row])) continue;
        rows[count++] = (Row)row;
    }
    return count == block->count ? MOVE(block) : batch_gather(cx, block, rows, count);
}

/* ---- Bad rows ---- */

typedef struct ValueText {
    char text[FORMAT_ROOM + 1];
} ValueText;

static ValueText value_text(Type type, Value value) {
    ValueText out;
    *value_format(type, &value, out.text) = '\0';
    return out;
}

static ValueText time_text(const Intake *intake, Tick time) {
    return value_text(intake->spec.timing.start ? intake->spec.timing.start->type : TYPE(TIMESTAMP),
                      (Value){.integer = time});
}

static ValueText length_text(Tick ticks) {
    return value_text(TYPE(INTERVAL), (Value){.interval.ticks = ticks});
}

/* Runs the expression on that row alone, to learn why it fails. */
static bool explain_failure(Context *cx, Program *program, const Stamped *stamped, size_t row, const char *what) {
    AUTO_BATCH Batch *one = batch_slice(cx, stamped->batch, row, 1);
    TRY(one);
    AUTO_COLUMN Column *column = program_run(cx, program, one, NULL);
    if (column) FAIL(cx, WEIR_ERROR_INTERNAL, "an expression fails in a batch, and not alone");
    if (cx->error.status != WEIR_ERROR_DATA) return false;
    FAIL_HINT(cx, WEIR_ERROR_DATA, cx->error.span,
              "mend the row, or declare the column's type and its timestamp_format", "its %s is bad: %s", what,
              cx->error.message);
}

static bool explain_null(Context *cx, const Intake *intake, const Stamped *stamped, size_t row) {
    size_t index = 0;
    while (!column_is_null(required_column(intake, stamped->batch, index), row)) index++;
    FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "give it a value", "column \"%s\" is NULL, and is declared NOT NULL",
              intake->spec.schema.fields[intake->required.items[index]].name);
}

/* Sets the error to the cause and the cure, with no place. */
static bool explain(Context *cx, const Intake *intake, const Stamped *stamped, size_t row) {
    const Timing *timing = &intake->spec.timing;
    const Span nowhere = {0};
    Tick time = stamped->times ? stamped->times->ints[row] : 0;
    Tick end = stamped->ends ? stamped->ends->ints[row] : 0;
    switch ((Fault)stamped->faults[row]) {
    case FAULT_TIME_FAILS: return explain_failure(cx, intake->start, stamped, row, "event time");
    case FAULT_END_FAILS: return explain_failure(cx, intake->end, stamped, row, "UNTIL time");
    case FAULT_NO_TIME:
        error_set(cx, WEIR_ERROR_DATA, nowhere, "give it a time", "the row has no event time");
        if (timing->column >= 0)
            error_append(cx, ": column \"%s\" is empty", intake->spec.schema.fields[timing->column].name);
        return false;
    case FAULT_ENDS_EARLY:
        FAIL_HINT(cx, WEIR_ERROR_DATA, nowhere, "mend the row", "the row ends at %s, before its start at %s",
                  time_text(intake, end).text, time_text(intake, time).text);
    case FAULT_MIDNIGHT:
        FAIL_HINT(cx, WEIR_ERROR_DATA, nowhere, "add a date to the rows, and use it in EVENT TIME",
                  "the time steps back from %s to %s, so it may have crossed midnight",
                  time_text(intake, intake->previous).text, time_text(intake, time).text);
    case FAULT_LATE: {
        Tick watermark = stamped->starts->ints[row];
        FAIL_HINT(cx, WEIR_ERROR_DATA, nowhere, "give the stream a longer LATENESS, or add ADJUST to move such rows up",
                  "the row is late: its time, %s, is behind the watermark, %s", time_text(intake, time).text,
                  time_text(intake, watermark).text);
    }
    case FAULT_FUTURE:
        FAIL_HINT(cx, WEIR_ERROR_DATA, nowhere, "check the sender's clock and time zone, or raise max_future",
                  "the row's time, %s, is over %s ahead of the clock", time_text(intake, time).text,
                  length_text(stamped->max_future).text);
    default: return explain_null(cx, intake, stamped, row);
    }
}

static bool append_quoted(Context *cx, Bytes *out, const Text *text) {
    TRY(bytes_append(cx, out, "\"", 1));
    for (const char *byte = text_bytes(text), *end = byte + text->length; byte < end; byte++) {
        if (*byte == '"') TRY(bytes_append(cx, out, byte, 1));
        TRY(bytes_append(cx, out, byte, 1));
    }
    return bytes_append(cx, out, "\"", 1);
}

/* As a line of CSV, for a row that never was text. */
static bool format_row(Context *cx, const Batch *batch, size_t row, Bytes *out) {
    for (size_t i = 0; i < batch->width; i++) {
        const Column *column = batch->columns[i];
        if (i) TRY(bytes_append(cx, out, ",", 1));
        if (column_is_null(column, row)) continue;
        TRY(type_storage(column->type) == STORAGE_TEXT
                ? append_quoted(cx, out, &column->texts[row])
                : bytes_printf(cx, out, "%s", value_text(column->type, column_value(column, row)).text));
    }
    return true;
}

bool intake_reject(Context *cx, Rejects *rejects, RowPlace place, const Batch *batch, size_t row, const char *reason) {
    AUTO_VEC Bytes text = {0};
    TRY(format_row(cx, batch, row, &text));
    place.text = text.items;
    place.length = text.count;
    return rejects_add(rejects, cx, &place, reason);
}

/* Rejects the row, or fails with its place. */
static bool report(Context *cx, const Intake *intake, const Stamped *stamped, size_t row, Origin origin) {
    explain(cx, intake, stamped, row);
    TRY(cx->error.status == WEIR_ERROR_DATA);
    Error reason = cx->error;
    RowPlace place = {.file = intake->spec.name, .line = origin.is_update ? 0 : intake->rows + row + 1};
    bool has_place = origin.reader || origin.locate;
    if (has_place) place = origin.reader ? reader_place(origin.reader, row) : origin.locate(origin.state, row);
    /* After midnight every row is in doubt, not only this one. */
    bool may_reject = stamped->faults[row] != FAULT_MIDNIGHT && !origin.is_update;
    if (may_reject && rejects_wanted(origin.rejects)) {
        return has_place ? rejects_add(origin.rejects, cx, &place, reason.message)
                         : intake_reject(cx, origin.rejects, place, stamped->batch, row, reason.message);
    }
    error_set(cx, WEIR_ERROR_DATA, reason.span, NULL, has_place ? "%s" : "\"%s\"", place.file);
    if (place.line) error_append(cx, has_place ? ", line %llu" : ", row %llu", (unsigned long long)place.line);
    error_append(cx, ": %s", reason.message);
    error_hint(cx, "%s%s", reason.hint,
               may_reject && !origin.rejects->connection->database->service
                   ? "; --rejects FILE keeps bad rows and goes on"
                   : "");
    return false;
}

/* On failure, *limit is the row that stopped it. */
static bool report_all(Context *cx, const Intake *intake, const Stamped *stamped, Origin origin, size_t *limit) {
    for (*limit = next_fault(stamped, 0); *limit < stamped->batch->count; *limit = next_fault(stamped, *limit + 1)) {
        TRY(report(cx, intake, stamped, *limit, origin));
    }
    return true;
}

/* ---- Taking rows in ---- */

static void extend_reach(Intake *intake, const Stamped *stamped) {
    Tick first = intake->first, last = intake->last;
    const Tick *times = stamped->times->ints, *ends = stamped->ends ? stamped->ends->ints : NULL;
    for (size_t row = 0; row < stamped->batch->count; row++) {
        if (stamped->faults[row]) continue;
        if (!ends || ends[row] > times[row]) first = MIN(first, times[row]);
        last = MAX(last, ends && ends[row] != TICK_MAX ? ends[row] : times[row]);
    }
    intake->first = first;
    intake->last = last;
}

static Batch *take_finite(Context *cx, Intake *intake, Stamped *stamped) {
    stamped->starts = column_retain(stamped->times);
    intake->rows += stamped->batch->count;
    return good_rows(cx, intake, stamped, stamped->batch->count);
}

Batch *intake_finite(Context *cx, Intake *intake, const Batch *batch, Origin origin) {
    CLEANUP(stamped_free) Stamped stamped = {.batch = batch};
    size_t limit;
    TRY(stamp(cx, intake, &stamped) && report_all(cx, intake, &stamped, origin, &limit));
    if (stamped.times) extend_reach(intake, &stamped);
    return take_finite(cx, intake, &stamped);
}

Batch *intake_probe(Context *cx, Intake *intake, const Batch *batch, bool *is_clean) {
    CLEANUP(stamped_free) Stamped stamped = {.batch = batch};
    TRY(stamp(cx, intake, &stamped));
    if (next_fault(&stamped, 0) < batch->count) *is_clean = false;
    if (stamped.times) extend_reach(intake, &stamped);
    return take_finite(cx, intake, &stamped);
}

Batch *intake_again(Context *cx, Intake *intake, const Batch *batch) {
    CLEANUP(stamped_free) Stamped stamped = {.batch = batch};
    TRY(stamp(cx, intake, &stamped));
    return take_finite(cx, intake, &stamped);
}

static LiveMarks judge(const Stamped *stamped, Admission admission, size_t count, Tick now, bool stop_at_fault) {
    return live_judge(admission.live, admission.partition,
                      &(Arrivals){.count = count,
                                  .times = stamped->times ? stamped->times->ints : NULL,
                                  .ends = stamped->ends ? stamped->ends->ints : NULL,
                                  .now = now,
                                  .max_future = stamped->max_future,
                                  .stop_at_fault = stop_at_fault,
                                  .faults = stamped->faults,
                                  .starts = stamped->starts->ints});
}

/* Unless the admission is atomic, the rows before a bad one count, so that what a run prints before it stops does not
 * depend on how its input was cut into batches. */
Batch *intake_live(Context *cx, Intake *intake, const Batch *batch, Origin origin, Admission admission,
                   LiveMarks *marks, bool *is_whole) {
    CLEANUP(stamped_free) Stamped stamped = {.batch = batch, .max_future = admission.max_future};
    TRY(stamp(cx, intake, &stamped));
    TRY(stamped.starts = column_new(cx, TYPE(TIMESTAMP), batch->count));
    Tick now = clock_now();
    *marks = judge(&stamped, admission, batch->count, now, !rejects_wanted(origin.rejects));
    size_t limit;
    *is_whole = report_all(cx, intake, &stamped, origin, &limit);
    if (!*is_whole) {
        TRY(!admission.is_atomic && cx->error.status == WEIR_ERROR_DATA);
        *marks = judge(&stamped, admission, limit, now, false);
    }
    intake->rows += batch->count;
    return good_rows(cx, intake, &stamped, limit);
}
