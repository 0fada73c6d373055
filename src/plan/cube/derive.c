#include "plan/cube/derive.h"

#include "expr/function.h"
#include "expr/grain.h"

bool evaluates(const Expr *whole, const Expr *part) {
    if (whole->size <= part->size) return expr_equal(whole, part);
    for (size_t i = 0; i < (whole->function->control ? 1 : whole->arg_count); i++) {
        if (evaluates(whole->args[i], part)) return true;
    }
    return false;
}

bool is_proven(const Deriver *deriver, const Expr *expr) {
    if (!expr_can_fail(expr)) return true;
    FOR_EACH (proven, deriver->proven) {
        if (evaluates(*proven, expr)) return true;
    }
    bool is_safe = !(expr->function->flags & FALLIBLE);
    for (size_t i = 0; is_safe && i < expr->arg_count; i++) is_safe = is_proven(deriver, expr->args[i]);
    return is_safe;
}

/* ---- Coarser times ---- */

static const Grain day = {.width.ticks = TICKS_PER_DAY};

static Expr *without_widening(Expr *time) {
    bool widens = expr_is_call(time, "cast") && !time->or_null && time->args[0]->type.id == TYPE_DATE &&
                  time->type.id == TYPE_TIMESTAMP;
    return widens ? time->args[0] : time;
}

/* Sees through roundings that change nothing, as in year(ts::DATE) and date_trunc('month', ts)::DATE. */
static bool grain_through(Context *cx, Expr *expr, Grain *grain) {
    TRY(expr_grain(cx, without_widening(expr), grain));
    grain->subject = without_widening(grain->subject);
    for (Grain inner; expr_grain(cx, grain->subject, &inner) && inner.rounds;) {
        if (!grain_nests(&inner, grain)) {
            if (!grain->rounds || !grain_nests(grain, &inner)) break;
            *grain = inner;
        }
        grain->subject = without_widening(inner.subject);
    }
    return true;
}

/* A function that cannot see into a key's bucket gives the same for the bucket's start as for any time in it. */
static bool derive_coarser(Deriver *deriver, Expr *expr, Expr **derived) {
    Context *cx = deriver->cx;
    Grain coarse, fine;
    if (!grain_through(cx, expr, &coarse)) return true;
    for (size_t k = 0; k < deriver->shape->keys.count; k++) {
        if (!grain_through(cx, deriver->shape->keys.items[k], &fine) || !fine.rounds) continue;
        if (!expr_equal(fine.subject, coarse.subject) || !grain_nests(&fine, &coarse)) continue;
        if (fine.subject->type.id == TYPE_DATE && !grain_nests(&day, &fine)) continue;
        Expr *start = expr_cast(cx, deriver->columns.items[k], fine.subject->type, false, expr->span);
        return start && (*derived = expr_replace(cx, expr, EXPRS(fine.subject), EXPRS(start)));
    }
    return true;
}

/* ---- Conditions on what a key is made from ---- */

Expr *among_buckets(Context *cx, Expr *key, const Buckets *buckets) {
    Span span = key->span;
    if (!buckets->least && !buckets->most) return EXPR_CALL(cx, "=", span, key, key);
    if (!buckets->most) return EXPR_CALL(cx, ">=", span, key, buckets->least);
    Expr *upper = EXPR_CALL(cx, "<=", span, key, buckets->most);
    return buckets->least ? EXPR_CALL(cx, "and", span, EXPR_CALL(cx, ">=", span, key, buckets->least), upper) : upper;
}

/* A comparison that cuts no bucket of some key. */
static bool derive_comparison(Deriver *deriver, Expr *expr, Expr **derived) {
    Slope compared, slope;
    Stretch stretch;
    Buckets buckets;
    bool is_found;
    TRY(comparison_stretch(deriver->cx, expr, &compared, &stretch, &is_found));
    for (size_t k = 0; is_found && k < deriver->shape->keys.count; k++) {
        bool has_buckets;
        if (!slope_of(deriver->cx, deriver->shape->keys.items[k], &slope) || !expr_equal(slope.column, compared.column))
            continue;
        TRY(slope_buckets(deriver->cx, &slope, stretch, &buckets, &has_buckets));
        if (has_buckets && buckets.stretch.low == stretch.low && buckets.stretch.high == stretch.high)
            return (*derived = among_buckets(deriver->cx, deriver->columns.items[k], &buckets));
    }
    return true;
}

/* A slope is NULL just where its column is. */
static bool derive_null_test(Deriver *deriver, Expr *expr, Expr **derived) {
    for (size_t k = 0; k < deriver->shape->keys.count; k++) {
        Slope slope;
        if (slope_of(deriver->cx, deriver->shape->keys.items[k], &slope) && expr_equal(slope.column, expr->args[0]))
            return (*derived = EXPR_CALL(deriver->cx, "is null", expr->span, deriver->columns.items[k]));
    }
    return true;
}

static bool derive_arguments(Deriver *deriver, Expr *call, Expr **derived) {
    Expr **args = NEW_ARRAY(deriver->cx, Expr *, call->arg_count);
    TRY(args);
    for (size_t i = 0; i < call->arg_count; i++) {
        TRY(derive(deriver, call->args[i], &args[i]));
        if (!args[i]) return true;
    }
    return (*derived = expr_with_args(deriver->cx, call, args));
}

bool derive(Deriver *deriver, Expr *expr, Expr **derived) {
    *derived = expr->kind == EXPR_CONSTANT ? expr : NULL;
    for (size_t k = 0; !*derived && k < deriver->shape->keys.count; k++) {
        if (expr_equal(expr, deriver->shape->keys.items[k])) *derived = deriver->columns.items[k];
    }
    if (*derived || expr->kind == EXPR_COLUMN) return true;
    TRY(derive_arguments(deriver, expr, derived));
    if (!*derived) TRY(derive_coarser(deriver, expr, derived));
    if (*derived || !is_proven(deriver, expr)) return true;
    return expr_is_call(expr, "is null") ? derive_null_test(deriver, expr, derived)
                                         : derive_comparison(deriver, expr, derived);
}

/* ---- Aggregates ---- */

static Expr *null_like(Context *cx, const Expr *value) {
    return expr_constant(cx, value->type, NULL, value->span);
}

/* FILTER binds each argument as CASE WHEN condition THEN value END. */
static Expr *filter_of(const Expr *arg) {
    bool is_filtered = expr_is_call(arg, "case") && arg->arg_count == 3 && arg->args[2]->kind == EXPR_CONSTANT &&
                       arg->args[2]->is_null;
    return is_filtered ? arg->args[0] : NULL;
}

static bool derive_filtered(Deriver *deriver, const CubeMeasure *measure, Expr **derived) {
    CubeMeasure inner = *measure;
    Expr *filter = filter_of(measure->args[0]), *passes, *partial;
    for (size_t i = 0; i < measure->call.arg_count; i++) {
        const Expr *own = filter_of(measure->args[i]);
        if (!own || !expr_equal(own, filter)) return true;
        inner.args[i] = measure->args[i]->args[1];
    }
    TRY(derive(deriver, filter, &passes) && derive_measure(deriver, &inner, &partial));
    if (!passes || !partial) return true;
    return (*derived = EXPR_CALL(deriver->cx, "case", filter->span, passes, partial, null_like(deriver->cx, partial)));
}

static bool derive_count(Deriver *deriver, Expr *value, Expr **derived) {
    Context *cx = deriver->cx;
    Expr *is_null = EXPR_CALL(cx, "is null", value->span, value),
         *rows = deriver->columns.items[deriver->shape->keys.count];
    TRY(is_null && derive(deriver, is_null, &is_null));
    return !is_null || (*derived = EXPR_CALL(cx, "case", value->span, is_null, null_like(cx, rows), rows));
}

bool derive_measure(Deriver *deriver, const CubeMeasure *measure, Expr **derived) {
    const AggregateCall *call = &measure->call;
    ptrdiff_t at = shape_find_measure(deriver->shape, measure);
    *derived = at < 0 ? NULL : deriver->columns.items[deriver->shape->keys.count + (size_t)at];
    if (*derived) return true;
    if (!aggregate_merges(call)) return !aggregate_counts(call) || derive(deriver, measure->args[0], derived);
    /* The least and the greatest of equal values are that value. */
    if (!aggregate_subtracts(call) && call->arg_count == 1) TRY(derive(deriver, measure->args[0], derived));
    if (aggregate_counts(call)) TRY(derive_count(deriver, measure->args[0], derived));
    return *derived || derive_filtered(deriver, measure, derived);
}
