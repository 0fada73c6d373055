/* Rules out segments by the bounds of their columns. A comparison with a constant can do that where its other side is
 * a column, the partition, or a function of one of those that never decreases. */
#include "expr/program.h"
#include "plan/cube.h"
#include "store/scan.h"

typedef struct Selector {
    Context *cx;
    const Version *version;
    const ScanFilter *filter;
    size_t count, width; /* segments, and their columns */
} Selector;

enum { LESS = 1, EQUAL = 2, GREATER = 4 };

static const struct {
    const char *name;
    unsigned accepts; /* how the left side may compare to any of the others */
} COMPARISONS[] = {
    {"=", EQUAL},           {"in", EQUAL}, {"<", LESS}, {"<=", LESS | EQUAL}, {">", GREATER}, {">=", GREATER | EQUAL},
    {"<>", LESS | GREATER},
};

static bool is_partition(const Expr *expr, const Expr *partition, ColumnId first_column) {
    TRY(expr->kind == partition->kind && type_equal(expr->type, partition->type));
    if (expr->kind == EXPR_COLUMN) return expr->column - first_column == partition->column - 1;
    if (expr->kind == EXPR_CONSTANT) return expr_equal(expr, partition);
    TRY(expr->function == partition->function && expr->or_null == partition->or_null &&
        expr->arg_count == partition->arg_count);
    for (size_t i = 0; i < expr->arg_count; i++) TRY(is_partition(expr->args[i], partition->args[i], first_column));
    return true;
}

/* The stored column that holds the expression, or the width if none does. */
static size_t stored_column(const Selector *s, const Expr *expr) {
    const ScanFilter *filter = s->filter;
    if (expr->kind == EXPR_COLUMN) return MIN(expr->column - filter->first_column, s->width);
    return s->width - (filter->partition && is_partition(expr, filter->partition, filter->first_column));
}

static bool is_point_in_time(Type type) {
    return type.id == TYPE_DATE || type.id == TYPE_TIMESTAMP;
}

/* The argument in which the call never decreases while the others are constants, or NULL. */
static Expr *rising_argument(const Expr *call) {
    if (expr_is_call(call, "cast")) {
        Type from = call->args[0]->type, to = call->type;
        bool keeps_order =
            (type_is_numeric(from) && type_is_numeric(to)) || (is_point_in_time(from) && is_point_in_time(to));
        return keeps_order ? call->args[0] : NULL;
    }
    bool is_bucket = (expr_is_call(call, "date_trunc") || expr_is_call(call, "time_bucket")) && call->arg_count == 2 &&
                     call->args[0]->kind == EXPR_CONSTANT && is_point_in_time(call->type);
    return is_bucket ? call->args[1] : NULL;
}

static void set_bounds(Column *bounds, size_t segment, const SegmentColumn *about) {
    size_t width = type_width(bounds->type);
    memcpy((char *)bounds->values + 2 * segment * width, &about->min, width);
    memcpy((char *)bounds->values + (2 * segment + 1) * width, &about->max, width);
    for (size_t side = 0; side < 2 && !about->has_bounds; side++) column_set_null(bounds, 2 * segment + side);
}

/* The least and then the greatest value of each segment; NULL where it is not known. */
static Column *stored_bounds(const Selector *s, size_t column, Type type) {
    Column *bounds = column_new(s->cx, type, 2 * s->count);
    for (size_t i = 0; bounds && i < s->count; i++) {
        SegmentColumn about = segment_column(&s->version->segments.items[i]->head, column);
        set_bounds(bounds, i, &about);
    }
    return bounds;
}

/* The same for an expression that leads down to a stored column. */
static Column *bounds_of(const Selector *s, const Expr *expr) {
    size_t column = stored_column(s, expr);
    if (column < s->width) return stored_bounds(s, column, expr->type);
    Context *cx = s->cx;
    const Expr *inner = rising_argument(expr);
    AUTO_BATCH Batch *batch = batch_new(cx, 1, 2 * s->count);
    TRY(batch && (batch->columns[0] = bounds_of(s, inner)));
    Expr *args[2] = {expr->args[0]};
    TRY(args[expr->arg_count - 1] = expr_column(cx, 1, inner->type, "bound", expr->span));
    const Expr *call = expr_with_args(cx, expr, args);
    AUTO_FREE uint8_t *failed = mem_zalloc(cx, batch->count);
    Program *program = call && failed ? program_new(cx, call, &(ColumnId){1}, 1) : NULL;
    TRY(program);
    Column *bounds = program_run(cx, program, batch, failed);
    program_free(program);
    return bounds;
}

/* The same for any slope of a column, such as year(ts). That takes longer, so it is only done where a flag is set. */
static Column *slope_bounds(const Selector *s, Expr *slope, size_t column, const uint8_t *flags) {
    AUTO_COLUMN Column *bounds = column_new(s->cx, slope->type, 2 * s->count);
    TRY(bounds);
    for (size_t i = 0; i < s->count; i++) {
        SegmentColumn about = segment_column(&s->version->segments.items[i]->head, column);
        about.has_bounds &= flags[i];
        if (about.has_bounds) TRY(cube_key_bounds(s->cx, slope, &about.min, &about.max, &about.has_bounds));
        set_bounds(bounds, i, &about);
    }
    return MOVE(bounds);
}

static bool may_compare(const Column *bounds, size_t segment, unsigned accepts, const Expr *constant) {
    if (constant->is_null) return false;
    int orders[2] = {-1, 1};
    for (size_t side = 0; side < 2; side++) {
        Value bound = column_value(bounds, 2 * segment + side);
        if (!column_is_null(bounds, 2 * segment + side))
            orders[side] = values_compare(type_storage(bounds->type), &bound, &constant->value);
    }
    return (accepts & LESS && orders[0] < 0) || (accepts & GREATER && orders[1] > 0) ||
           (accepts & EQUAL && orders[0] <= 0 && orders[1] >= 0);
}

static bool narrow_by_comparison(const Selector *s, Expr *subject, unsigned accepts, Expr *const *others, size_t count,
                                 uint8_t *flags) {
    for (size_t i = 0; i < count; i++) {
        if (others[i]->kind != EXPR_CONSTANT || !type_equal(others[i]->type, subject->type)) return true;
    }
    const Expr *leaf = subject;
    while (leaf && stored_column(s, leaf) == s->width) leaf = rising_argument(leaf);
    ptrdiff_t field = leaf ? -1 : cube_key_field(s->cx, subject);
    size_t column = leaf ? stored_column(s, leaf) : (size_t)field + 1 - s->filter->first_column;
    if (!leaf && (field < 0 || column >= s->width)) return true;
    AUTO_COLUMN Column *bounds = leaf ? bounds_of(s, subject) : slope_bounds(s, subject, column, flags);
    TRY(bounds);
    for (size_t i = 0; i < s->count; i++) {
        const SegmentHead *head = &s->version->segments.items[i]->head;
        size_t other = flags[i] && segment_column(head, column).null_count < head->rows ? 0 : count;
        while (other < count && !may_compare(bounds, i, accepts, others[other])) other++;
        flags[i] = other < count;
    }
    return true;
}

static void narrow_by_nulls(const Selector *s, const Expr *subject, bool wants_null, uint8_t *flags) {
    size_t column = stored_column(s, subject);
    for (size_t i = 0; column < s->width && i < s->count; i++) {
        const SegmentHead *head = &s->version->segments.items[i]->head;
        flags[i] &= segment_column(head, column).null_count != (wants_null ? 0 : head->rows);
    }
}

static bool narrow(const Selector *s, const Expr *condition, uint8_t *flags);

static bool narrow_by_any(const Selector *s, const Expr *choices, uint8_t *flags) {
    AUTO_FREE uint8_t *untried = mem_alloc(s->cx, 2 * s->count);
    TRY(untried);
    uint8_t *passed = untried + s->count;
    memcpy(untried, flags, s->count);
    for (size_t choice = 0; choice < choices->arg_count; choice++) {
        TRY(narrow(s, choices->args[choice], memcpy(passed, untried, s->count)));
        for (size_t i = 0; i < s->count; i++) untried[i] &= !passed[i];
    }
    for (size_t i = 0; i < s->count; i++) flags[i] &= !untried[i];
    return true;
}

/* Clears the flags of segments in which the condition is true of no row. */
static bool narrow(const Selector *s, const Expr *condition, uint8_t *flags) {
    Expr *const *args = condition->args;
    if (expr_is_call(condition, "or")) return narrow_by_any(s, condition, flags);
    for (size_t i = 0; expr_is_call(condition, "and") && i < condition->arg_count; i++) TRY(narrow(s, args[i], flags));
    if (expr_is_call(condition, "is null")) narrow_by_nulls(s, args[0], true, flags);
    if (expr_is_call(condition, "not") && expr_is_call(args[0], "is null"))
        narrow_by_nulls(s, args[0]->args[0], false, flags);
    for (size_t i = 0; i < COUNT_OF(COMPARISONS); i++) {
        if (!expr_is_call(condition, COMPARISONS[i].name)) continue;
        unsigned accepts = COMPARISONS[i].accepts;
        unsigned mirrored = (accepts & EQUAL) | (accepts & LESS ? GREATER : 0) | (accepts & GREATER ? LESS : 0);
        if (args[0]->kind == EXPR_CONSTANT && condition->arg_count == 2)
            return narrow_by_comparison(s, args[1], mirrored, args, 1, flags);
        return narrow_by_comparison(s, args[0], accepts, args + 1, condition->arg_count - 1, flags);
    }
    return true;
}

uint8_t *version_select(Context *cx, const Version *version, const ScanFilter *filter) {
    size_t count = version->segments.count;
    AUTO_FREE uint8_t *flags = mem_alloc(cx, count);
    TRY(flags);
    memset(flags, 1, count);
    if (count == 0) return MOVE(flags);
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    Selector selector = {cx, version, filter, count, version->segments.items[0]->head.width};
    FOR_EACH (conjunct, filter->conjuncts) TRY(narrow(&selector, *conjunct, flags));
    return MOVE(flags);
}
