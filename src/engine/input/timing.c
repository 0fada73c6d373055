#include "engine/input/timing.h"

#include "plan/planner.h"

static bool is_timestamp(const Field *field) {
    return !field->is_hidden && field->type.id == TYPE_TIMESTAMP;
}

static bool is_date_or_time(const Field *field) {
    return !field->is_hidden && (field->type.id == TYPE_DATE || field->type.id == TYPE_TIME);
}

static bool has_type(const Field *field) {
    return !field->is_hidden && field->type.id != TYPE_NULL;
}

static size_t count_fields(Schema schema, bool (*matches)(const Field *), ptrdiff_t *last) {
    size_t count = 0;
    for (size_t i = 0; i < schema.count; i++) {
        if (!matches(&schema.fields[i])) continue;
        count++;
        *last = (ptrdiff_t)i;
    }
    return count;
}

bool schema_has_time(Schema schema) {
    ptrdiff_t column;
    return count_fields(schema, is_timestamp, &column) || count_fields(schema, is_date_or_time, &column);
}

static bool fail_ambiguous(Context *cx, const TimingSpec *spec, bool (*matches)(const Field *)) {
    const char *names[2] = {NULL, NULL};
    error_set(cx, WEIR_ERROR_QUERY, spec->name.span, NULL,
              "several columns could be the event time of \"%s\":", spec->name.text);
    for (const Field *field = spec->schema.fields; field < spec->schema.fields + spec->schema.count; field++) {
        if (!matches(field)) continue;
        error_append(cx, "%s \"%s\"", names[0] ? "," : "", field->name);
        if (!names[1]) names[names[0] != NULL] = field->name;
    }
    ptrdiff_t date = -1, time = -1;
    for (size_t i = 0; matches == is_date_or_time && i < spec->schema.count; i++) {
        if (spec->schema.fields[i].type.id == TYPE_DATE) date = (ptrdiff_t)i;
        if (spec->schema.fields[i].type.id == TYPE_TIME) time = (ptrdiff_t)i;
    }
    if (date >= 0 && time >= 0) {
        error_hint(cx, "declare the stream with EVENT TIME \"%s\" + \"%s\"", spec->schema.fields[date].name,
                   spec->schema.fields[time].name);
    } else {
        error_hint(cx, "declare the stream with EVENT TIME \"%s\", or for intervals EVENT TIME \"%s\" UNTIL \"%s\"",
                   names[0], names[0], names[1]);
    }
    return false;
}

/* Sets *column to the only candidate, or to -1. A column that was picked stays so when a value far into the file turns
 * it into text: that value is then a bad row, and the stream does not quietly lose its time. */
static bool pick_column(Context *cx, const TimingSpec *spec, ptrdiff_t *column) {
    *column = spec->chosen ? schema_find(spec->schema, spec->chosen) : -1;
    if (*column >= 0 && spec->schema.fields[*column].type.id == TYPE_TEXT) return true;
    /* In a file with no values, any column will do. */
    *column = 0;
    if (spec->schema.count && !count_fields(spec->schema, has_type, &(ptrdiff_t){0})) return true;
    *column = -1;
    bool (*matches)(const Field *) = count_fields(spec->schema, is_timestamp, column) ? is_timestamp : is_date_or_time;
    return count_fields(spec->schema, matches, column) <= 1 || fail_ambiguous(cx, spec, matches);
}

static const Expr *as_time(Context *cx, Expr *expr, const char *clause) {
    TRY(expr);
    Type type = expr->type;
    if (type.id == TYPE_TIMESTAMP || type.id == TYPE_TIME) return expr;
    if (type.id == TYPE_DATE || type.id == TYPE_TEXT || type.id == TYPE_NULL) {
        return expr_cast(cx, expr, TYPE(TIMESTAMP), false, expr->span);
    }
    const char *hint = type_is_numeric(type)
                           ? "say what it counts: epoch_ms(…) for milliseconds, to_timestamp(…) for seconds"
                           : "give a TIMESTAMP, a DATE or a TIME";
    FAIL_HINT(cx, WEIR_ERROR_QUERY, expr->span, hint, "%s needs a time, and this is %s", clause, type_name(type).text);
}

bool timing_bind(Context *cx, const TimingSpec *spec, Timing *timing) {
    const AstStream *clauses = spec->clauses;
    *timing = (Timing){.kind = spec->is_live ? TIMING_ARRIVAL : TIMING_ORDER, .column = -1};
    Expr *start = NULL;
    if (clauses->event_time) {
        TRY(start = plan_row_expr(cx, clauses->event_time, &spec->schema, spec->name.text));
        if (start->kind == EXPR_COLUMN) timing->column = (ptrdiff_t)start->column - 1;
    } else {
        if (!clauses->arrival) TRY(pick_column(cx, spec, &timing->column));
        if (timing->column < 0) return true;
        const Field *field = &spec->schema.fields[timing->column];
        start = expr_column(cx, (ColumnId)timing->column + 1, field->type, field->name, spec->name.span);
    }
    timing->kind = TIMING_EVENT;
    TRY(timing->start = as_time(cx, start, "EVENT TIME"));
    if (!clauses->until) return true;
    TRY(timing->end = as_time(cx, plan_row_expr(cx, clauses->until, &spec->schema, spec->name.text), "UNTIL"));
    if (timing->end->type.id != timing->start->type.id) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, clauses->until->span, "add a date to the one that is a TIME",
                  "only one of EVENT TIME and UNTIL has a date");
    }
    return true;
}
