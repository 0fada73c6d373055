#include "plan/cube/match.h"

#include "plan/cube/derive.h"

typedef struct Matcher {
    Deriver deriver;
    Context *cx;
    const Rollup *rollup;
    const CubeShape *shape;
    Match *match;
    bool *implied; /* for each conjunct of the cube's WHERE: whether the steps so far leave only rows that meet it */
    const Expr *early_risk; /* a step that can fail, before they all do */
    /* The comparisons that cut buckets. */
    Stretch range;
    size_t range_at;  /* where in match->conjuncts the whole buckets go */
    const Expr *risk; /* a step after the first of them that can fail */
} Matcher;

/* Sets the misfit, unless there is one. */
static bool misfit(Matcher *matcher, const char *before, const Expr *expr, const char *after) {
    AUTO_VEC Bytes text = {0};
    if (matcher->match->misfit) return true;
    TRY(expr_print(matcher->cx, expr, &text));
    return (matcher->match->misfit = arena_printf(matcher->cx, "%s%.*s%s", before, (int)text.count, text.items, after));
}

/* ---- The cube's own WHERE ---- */

static bool implies(Context *cx, Expr *given, Expr *wanted, bool *holds) {
    Slope slopes[2];
    Stretch inner, outer;
    if ((*holds = expr_equal(given, wanted))) return true;
    TRY(comparison_stretch(cx, wanted, &slopes[0], &outer, holds));
    if (*holds) TRY(comparison_stretch(cx, given, &slopes[1], &inner, holds));
    *holds =
        *holds && expr_equal(slopes[0].column, slopes[1].column) && inner.low >= outer.low && inner.high <= outer.high;
    return true;
}

/* How many of the cube's first conjuncts every row that is left meets. The next one has run on all those rows. */
static size_t count_implied(const Matcher *matcher) {
    size_t count = 0;
    while (count < matcher->shape->where.count && matcher->implied[count]) count++;
    return count;
}

static bool list_proven(Matcher *matcher) {
    const CubeShape *shape = matcher->shape;
    Exprs *proven = &matcher->deriver.proven;
    size_t implied = count_implied(matcher);
    TRY(exprs_append(matcher->cx, proven, (Exprs){shape->where.items, MIN(implied + 1, shape->where.count), 0}));
    if (implied < shape->where.count) return true;
    FOR_EACH (measure, shape->measures)
        TRY(exprs_append(matcher->cx, proven, (Exprs){measure->args, measure->call.arg_count, 0}));
    return exprs_append(matcher->cx, proven, shape->keys);
}

/* *is_met says that every row of the cube meets the conjunct. */
static bool note_implied(Matcher *matcher, Expr *conjunct, bool *is_met) {
    *is_met = false;
    for (size_t i = 0; i < matcher->shape->where.count; i++) {
        Expr *own = matcher->shape->where.items[i];
        *is_met |= expr_equal(own, conjunct);
        if (matcher->implied[i]) continue;
        TRY(implies(matcher->cx, conjunct, own, &matcher->implied[i]));
        if (matcher->implied[i]) TRY(list_proven(matcher));
    }
    return true;
}

/* ---- Ragged ranges ---- */

static bool narrow_range(Matcher *matcher, Expr *conjunct, bool *is_taken) {
    Match *match = matcher->match;
    Slope slope, key_slope;
    Stretch stretch;
    bool has_key = false;
    TRY(comparison_stretch(matcher->cx, conjunct, &slope, &stretch, is_taken));
    FOR_EACH (key, matcher->shape->keys)
        has_key |= *is_taken && slope_of(matcher->cx, *key, &key_slope) && expr_equal(key_slope.column, slope.column);
    *is_taken = has_key && (!match->ragged_column || expr_equal(match->ragged_column, slope.column));
    if (!*is_taken) return true;
    if (!match->ragged_column) {
        match->ragged_column = slope.column;
        matcher->range = stretch;
        matcher->range_at = match->conjuncts.count;
        TRY(list_push(matcher->cx, &match->conjuncts, NULL));
    }
    matcher->range = (Stretch){MAX(matcher->range.low, stretch.low), MIN(matcher->range.high, stretch.high)};
    return !matcher->risk || misfit(matcher, "", matcher->risk, " could fail on rows outside the range");
}

static Int128 length_of(Stretch stretch) {
    return (Int128)stretch.high - stretch.low;
}

/* Takes the key whose whole buckets cover most of the range. */
static bool split_range(Matcher *matcher) {
    Match *match = matcher->match;
    Stretch range = matcher->range;
    Buckets best = {0}, buckets;
    Expr *best_key = NULL;
    for (size_t k = 0; k < matcher->shape->keys.count && range.low <= range.high; k++) {
        Slope slope;
        bool is_found;
        if (!slope_of(matcher->cx, matcher->shape->keys.items[k], &slope) ||
            !expr_equal(slope.column, match->ragged_column))
            continue;
        TRY(slope_buckets(matcher->cx, &slope, range, &buckets, &is_found));
        if (!is_found || (best_key && length_of(buckets.stretch) <= length_of(best.stretch))) continue;
        best = buckets;
        best_key = matcher->deriver.columns.items[k];
    }
    if (!best_key) return misfit(matcher, "the range of ", match->ragged_column, " holds none of its buckets whole");
    if (range.low < best.stretch.low) match->ends[match->end_count++] = (Stretch){range.low, best.stretch.low - 1};
    if (range.high > best.stretch.high) match->ends[match->end_count++] = (Stretch){best.stretch.high + 1, range.high};
    return (match->conjuncts.items[matcher->range_at] = among_buckets(matcher->cx, best_key, &best));
}

/* ---- Steps ---- */

static bool match_conjunct(Matcher *matcher, Expr *conjunct, bool is_safe) {
    Expr *derived;
    bool is_done;
    TRY(list_push(matcher->cx, &matcher->match->row_conjuncts, conjunct) && note_implied(matcher, conjunct, &is_done));
    if (is_done) return true;
    TRY(derive(&matcher->deriver, conjunct, &derived));
    if (derived) return list_push(matcher->cx, &matcher->match->conjuncts, derived);
    if (is_safe) TRY(narrow_range(matcher, conjunct, &is_done));
    /* The ends lie within the range anyway. */
    matcher->match->row_conjuncts.count -= is_done;
    return is_done || misfit(matcher, "its keys do not decide ", conjunct, "");
}

/* Whether the next filter, or else a key, evaluates the step's value on the same rows. */
static bool is_evaluated_next(const Rollup *rollup, const RollupStep *step) {
    for (const RollupStep *next = step + 1; next < rollup->steps.items + rollup->steps.count; next++) {
        if (next->filters) return evaluates(next->expr, step->expr);
    }
    FOR_EACH (key, rollup->keys) {
        if (evaluates(*key, step->expr)) return true;
    }
    return false;
}

/* A value that can fail must fail the query also where no cell needs it. A test that always holds sees to that. */
static bool match_risky_value(Matcher *matcher, const RollupStep *step) {
    Expr *derived;
    TRY(derive(&matcher->deriver, step->expr, &derived));
    if (!derived) return misfit(matcher, "it does not hold ", step->expr, "");
    if (is_evaluated_next(matcher->rollup, step)) return true;
    Context *cx = matcher->cx;
    Span span = step->expr->span;
    return exprs_append(cx, &matcher->match->conjuncts, EXPRS(expr_same(cx, derived, derived, span))) &&
           exprs_append(cx, &matcher->match->row_conjuncts, EXPRS(expr_same(cx, step->expr, step->expr, span)));
}

static bool match_step(Matcher *matcher, const RollupStep *step) {
    bool is_safe = is_proven(&matcher->deriver, step->expr);
    if (!is_safe && count_implied(matcher) < matcher->shape->where.count) matcher->early_risk = step->expr;
    if (step->filters) {
        TRY(match_conjunct(matcher, step->expr, is_safe));
    } else if (!is_safe) {
        TRY(match_risky_value(matcher, step));
    }
    if (is_safe) return true;
    if (matcher->match->ragged_column) matcher->risk = step->expr;
    return list_push(matcher->cx, &matcher->deriver.proven, step->expr);
}

/* ---- Results ---- */

static bool lacks_measure(Matcher *matcher, const CubeMeasure *measure) {
    const AggregateCall *call = &measure->call;
    const char *before =
        arena_printf(matcher->cx, "it has no %s(%s", aggregate_name(call->function), call->distinct ? "DISTINCT " : "");
    return before && misfit(matcher, before, measure->args[call->arg_count - 1], call->arg_count > 1 ? ", …)" : ")");
}

static bool match_results(Matcher *matcher) {
    Match *match = matcher->match;
    Expr *derived;
    FOR_EACH (key, matcher->rollup->keys) {
        TRY(derive(&matcher->deriver, *key, &derived));
        if (!derived) return misfit(matcher, "its keys do not give ", *key, "");
        TRY(list_push(matcher->cx, &match->keys, derived));
    }
    FOR_EACH (measure, matcher->rollup->measures) {
        TRY(derive_measure(&matcher->deriver, measure, &derived));
        if (!derived) return lacks_measure(matcher, measure);
        TRY(list_push(matcher->cx, &match->measures, derived));
    }
    return true;
}

bool cube_match(Context *cx, const Rollup *rollup, const CubeShape *shape, Exprs columns, Match *match) {
    *match = (Match){0};
    Matcher matcher = {.deriver = {.cx = cx, .shape = shape, .columns = columns},
                       .cx = cx,
                       .rollup = rollup,
                       .shape = shape,
                       .match = match};
    TRY((matcher.implied = NEW_ARRAY(cx, bool, shape->where.count)) && list_proven(&matcher));
    FOR_EACH (step, rollup->steps) {
        TRY(match_step(&matcher, step));
        if (match->misfit) return true;
    }
    size_t implied = count_implied(&matcher);
    if (implied < shape->where.count)
        return misfit(&matcher, "it holds only rows where ", shape->where.items[implied], "");
    if (matcher.early_risk)
        return misfit(&matcher, "", matcher.early_risk, " could fail on rows that its WHERE leaves out");
    TRY(match_results(&matcher));
    return match->misfit || !match->ragged_column || split_range(&matcher);
}
