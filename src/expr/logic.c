/* Comparison, three-valued logic, and the functions that choose one of their arguments. */
#include <endian.h>

#include "column/compare.h"
#include "column/key_table.h"
#include "expr/function.h"
#include "expr/small.h"

/* Every comparison is "equal" or "less", with its arguments swapped or its result negated. */
enum { EQUAL = 0, NEGATED = 1, LESS = 2, SWAPPED = 4 };

static inline bool text_less(const Text *a, const Text *b) {
    /* Short text is padded with zeros, so the first four bytes decide unless they are equal. */
    uint32_t a_start, b_start;
    memcpy(&a_start, a->bytes, sizeof a_start);
    memcpy(&b_start, b->bytes, sizeof b_start);
    return a_start != b_start ? be32toh(a_start) < be32toh(b_start) : text_compare(a, b) < 0;
}

#define COMPARE(T, equal, less)                                                                                        \
    do {                                                                                                               \
        const T *a = left->values, *b = right->values;                                                                 \
        if (call->variant & LESS) {                                                                                    \
            for (size_t i = 0; i < count; i++) out[i] = (less) ^ flip;                                                 \
        } else {                                                                                                       \
            for (size_t i = 0; i < count; i++) out[i] = (equal) ^ flip;                                                \
        }                                                                                                              \
    } while (0)

VECTOR_KERNEL(compare) {
    bool swapped = call->variant & SWAPPED;
    const Column *left = call->args[swapped], *right = call->args[!swapped];
    int64_t *restrict out = call->out->ints, flip = call->variant & NEGATED;
    size_t count = call->count;
    switch (type_storage(left->type)) {
    case STORAGE_INT: COMPARE(int64_t, a[i] == b[i], a[i] < b[i]); break;
    case STORAGE_DOUBLE:
        COMPARE(double, ((a[i] == b[i]) | ((a[i] != a[i]) & (b[i] != b[i]))) ? INT64_C(1) : 0,
                (!(a[i] >= b[i]) & (a[i] == a[i])) ? INT64_C(1) : 0);
        break;
    case STORAGE_DECIMAL:
        COMPARE(Halves, ((a[i].low ^ b[i].low) | (a[i].high ^ b[i].high)) == 0,
                wrapping_subtract(a[i].high, (uint64_t)a[i].low < (uint64_t)b[i].low) < b[i].high);
        break;
    case STORAGE_TEXT: COMPARE(Text, text_equal(&a[i], &b[i]), text_less(&a[i], &b[i])); break;
    case STORAGE_INTERVAL:
        COMPARE(Interval, interval_length(a[i]) == interval_length(b[i]),
                interval_length(a[i]) < interval_length(b[i]));
    }
    return true;
}

static bool not_distinct(Call *call) {
    compare(call);
    if (!call->args[0]->nulls && !call->args[1]->nulls) return true;
    const uint8_t *a = call_nulls(call, 0), *b = call_nulls(call, 1);
    int64_t *restrict out = call->out->ints;
    for (size_t i = 0, count = call->count; i < count; i++) out[i] = (out[i] & ((a[i] | b[i]) ^ 1)) | (a[i] & b[i]);
    return true;
}

VECTOR_KERNEL(is_null) {
    const uint8_t *nulls = call_nulls(call, 0);
    int64_t *restrict out = call->out->ints;
    for (size_t i = 0, count = call->count; i < count; i++) out[i] = nulls[i];
    return true;
}

/* The variant is 0 for IS TRUE and 1 for IS FALSE. */
VECTOR_KERNEL(is_truth) {
    const uint8_t *nulls = call_nulls(call, 0);
    const int64_t *values = call->args[0]->ints;
    int64_t *restrict out = call->out->ints, flip = call->variant;
    for (size_t i = 0, count = call->count; i < count; i++) out[i] = (values[i] ^ flip) & (nulls[i] ^ 1);
    return true;
}

VECTOR_KERNEL(negate) {
    MAP(int64_t, int64_t, int64_t, a ^ 1);
    return true;
}

/* OR; and AND, whose variant is 1, as the negated OR of its negated arguments. */
VECTOR_KERNEL(connect) {
    int64_t *restrict out = call->out->ints, flip = call->variant;
    size_t count = call->count, last = call->expr->arg_count - 1;
    memset(out, 0, count * sizeof *out);
    for (size_t arg = 0; arg <= last; arg++) {
        const int64_t *values = call->args[arg]->ints;
        const uint8_t *nulls = call->args[arg]->nulls;
        int64_t flip_back = arg == last ? flip : 0;
        if (nulls) {
            uint8_t *restrict unknown = column_nulls(call->out);
            for (size_t i = 0; i < count; i++) unknown[i] |= nulls[i];
            for (size_t i = 0; i < count; i++) out[i] = (out[i] | ((values[i] ^ flip) & (nulls[i] ^ 1))) ^ flip_back;
        } else {
            for (size_t i = 0; i < count; i++) out[i] = (out[i] | (values[i] ^ flip)) ^ flip_back;
        }
    }
    uint8_t *restrict unknown = call->out->nulls;
    for (size_t i = 0; unknown && i < count; i++) unknown[i] &= (uint8_t)(out[i] ^ flip ^ 1);
    return true;
}

/* Choosing: start from the last alternative, then let each earlier one overwrite the rows that it takes. */

ALWAYS_INLINE int64_t blend(uint8_t takes_first, int64_t first, int64_t second) {
    return second ^ ((first ^ second) & -(int64_t)takes_first);
}

/* The result becomes `arg` where `takes` holds 1 and `rest` where it holds 0. `rest` may be the result itself. Masks
 * keep the loops free of branches, which the data would mispredict. */
ALWAYS_INLINE void take_some(Call *call, size_t arg, const uint8_t *restrict takes, const Column *rest) {
    size_t count = call->count;
    const uint8_t *from_nulls = call_nulls(call, arg), *rest_nulls = rest->nulls ? rest->nulls : call->zeros;
    if (type_width(call->out->type) == 8) {
        const int64_t *from = call->args[arg]->ints, *others = rest->ints;
        int64_t *to = call->out->ints;
        for (size_t i = 0; i < count; i++) to[i] = blend(takes[i], from[i], others[i]);
    } else {
        const Halves *from = call->args[arg]->values, *others = rest->values;
        Halves *to = call->out->values;
        for (size_t i = 0; i < count; i++)
            to[i] =
                (Halves){blend(takes[i], from[i].low, others[i].low), blend(takes[i], from[i].high, others[i].high)};
    }
    if (!rest->nulls && !call->args[arg]->nulls) return;
    uint8_t *nulls = column_nulls(call->out);
    for (size_t i = 0; i < count; i++) nulls[i] = rest_nulls[i] ^ ((rest_nulls[i] ^ from_nulls[i]) & takes[i]);
}

/* Where there was only one alternative. */
static bool take_rest(Call *call, const Column *rest) {
    if (rest == call->out) return true;
    memcpy(call->out->values, rest->values, call->count * type_width(rest->type));
    if (rest->nulls) memcpy(column_nulls(call->out), rest->nulls, call->count);
    return true;
}

static uint8_t *scratch_flags(Call *call) {
    return vec_reserve(call->cx, call->scratch, call->count + 1) ? (uint8_t *)call->scratch->items : NULL;
}

VECTOR_KERNEL(choose_case) {
    uint8_t *restrict takes = scratch_flags(call);
    TRY(takes);
    size_t count = call->count, when = call->expr->arg_count - 1;
    const Column *rest = call->args[when];
    for (; when > 0; rest = call->out) {
        when -= 2;
        const int64_t *conditions = call->args[when]->ints;
        const uint8_t *nulls = call_nulls(call, when);
        for (size_t i = 0; i < count; i++) takes[i] = (uint8_t)conditions[i] & (nulls[i] ^ 1);
        take_some(call, when + 1, takes, rest);
    }
    return take_rest(call, rest);
}

VECTOR_KERNEL(choose_first) {
    uint8_t *restrict takes = scratch_flags(call);
    TRY(takes);
    size_t count = call->count, arg = 0;
    while (arg + 1 < call->expr->arg_count && call->args[arg]->nulls) arg++;
    const Column *rest = call->args[arg];
    for (; arg-- > 0; rest = call->out) {
        const uint8_t *nulls = call->args[arg]->nulls;
        for (size_t i = 0; i < count; i++) takes[i] = nulls[i] ^ 1;
        take_some(call, arg, takes, rest);
    }
    return take_rest(call, rest);
}

/* The variant is 1 for the greatest. */
VECTOR_KERNEL(choose_extreme) {
    uint8_t *restrict takes = scratch_flags(call);
    TRY(takes);
    size_t count = call->count;
    Storage storage = type_storage(call->out->type);
    const Column *rest = call->args[0];
    for (size_t arg = 1; arg < call->expr->arg_count; arg++, rest = call->out) {
        const Column *a = call->variant ? rest : call->args[arg], *b = call->variant ? call->args[arg] : rest;
        if (storage == STORAGE_INT) {
            const int64_t *x = a->ints, *y = b->ints;
            for (size_t i = 0; i < count; i++) takes[i] = x[i] < y[i];
        } else if (storage == STORAGE_DOUBLE) {
            const double *x = a->doubles, *y = b->doubles;
            for (size_t i = 0; i < count; i++) takes[i] = !(x[i] >= y[i]) & (x[i] == x[i]);
        } else {
            const Value *x = a->values, *y = b->values;
            for (size_t i = 0; i < count; i++) takes[i] = values_compare(storage, &x[i], &y[i]) < 0;
        }
        const uint8_t *unset = rest->nulls ? rest->nulls : call->zeros, *nulls = call_nulls(call, arg);
        for (size_t i = 0; i < count; i++) takes[i] = (takes[i] | unset[i]) & (nulls[i] ^ 1);
        take_some(call, arg, takes, rest);
    }
    return take_rest(call, rest);
}

static Expr *bind_case(Context *cx, Expr *call) {
    if (call->arg_count % 2 == 0)
        FAIL_AT(cx, WEIR_ERROR_QUERY, call->span, "CASE needs pairs of WHEN and THEN, and an ELSE");
    return call;
}

static Expr *bind_nullif(Context *cx, Expr *call) {
    Expr *equal = EXPR_CALL(cx, "=", call->span, call->args[0], call->args[1]);
    return EXPR_CALL(cx, "case", call->span, equal, expr_constant(cx, TYPE(NULL), NULL, call->span), call->args[0]);
}

/* IN */

typedef struct Members {
    KeyTable table;
    bool has_null;
} Members;

static void members_free(void *state) {
    key_table_free(&((Members *)state)->table);
    mem_free(state);
}

static bool members_fill(Context *cx, Members *members, const Expr *in) {
    Type type = in->args[0]->type;
    size_t count = 0;
    AUTO_COLUMN Column *values = column_new(cx, type, in->arg_count);
    AUTO_FREE Slot *slots = mem_alloc(cx, in->arg_count * sizeof *slots);
    TRY(values && slots && key_table_init(cx, &members->table, &type, 1));
    for (size_t i = 1; i < in->arg_count; i++) {
        const Value *value = constant_arg(in, i);
        members->has_null |= !value;
        if (value) memcpy((char *)values->values + count++ * type_width(type), value, type_width(type));
    }
    return count == 0 || key_table_intern(cx, &members->table, &values, count, slots);
}

static bool in_set(Call *call) {
    if (!call->state) {
        Members *members = mem_zalloc(call->cx, sizeof *members);
        TRY(members);
        if (!members_fill(call->cx, members, call->expr)) return members_free(members), false;
        call->state = members;
        call->release = members_free;
    }
    Members *members = call->state;
    size_t count = call->count;
    if (count == 0) return true;
    TRY(vec_reserve(call->cx, call->scratch, count * sizeof(Slot)));
    Slot *slots = (void *)call->scratch->items;
    TRY(key_table_find(call->cx, &members->table, call->args, count, slots));
    int64_t *restrict out = call->out->ints;
    for (size_t i = 0; i < count; i++) out[i] = slots[i] != SLOT_NONE;
    if (members->has_null) {
        uint8_t *restrict nulls = column_nulls(call->out);
        for (size_t i = 0; i < count; i++) nulls[i] |= slots[i] == SLOT_NONE;
    }
    return true;
}

/* Constants go into a set, unless they are so few that comparing is faster. The rest are compared. */
static Expr *bind_in(Context *cx, Expr *call) {
    enum { FEW = 2 };
    Exprs set = {0}, tests = {0};
    TRY(list_push(cx, &set, call->args[0]));
    for (size_t i = 1; i < call->arg_count; i++) {
        if (call->args[i]->kind == EXPR_CONSTANT && call->arg_count - 1 > FEW) {
            TRY(list_push(cx, &set, call->args[i]));
        } else {
            Expr *test = EXPR_CALL(cx, "=", call->span, call->args[0], call->args[i]);
            TRY(test && list_push(cx, &tests, test));
        }
    }
    if (tests.count == 0) return call;
    Expr *any = tests.count == 1 ? tests.items[0] : expr_call(cx, "or", tests.items, tests.count, call->span);
    if (set.count == 1) return any;
    return EXPR_CALL(cx, "or", call->span, call_new(cx, call->function, call->type, set.items, set.count, call->span),
                     any);
}

static bool raise_error(Call *call) {
    FOR_ROWS (call, row) {
        Slice message = call_text(call, 0, row);
        call_fail(call, row, NULL, "%.*s", (int)message.length, message.bytes);
    }
    return true;
}

static Expr *bind_typeof(Context *cx, Expr *call) {
    TypeName name = type_name(call->args[0]->type);
    return expr_constant(cx, TYPE(TEXT), &(Value){.text = text_view(name.text, strlen(name.text))}, call->span);
}

#define COMPARISON(symbol, text, how)                                                                                  \
    { symbol, "T, T -> BOOLEAN", text, compare, .flags = COMPARES, .variant = (how) }
enum { CHOOSES = SEES_NULLS | VIEWS_TEXT };

// clang-format off
const Function logic_functions[] = {
    COMPARISON("=", "Equal. NaN equals itself, and a month equals 30 days.", EQUAL),
    COMPARISON("<>", "Not equal; also written `!=`.", EQUAL | NEGATED),
    COMPARISON("<", "Less. Text is ordered by code point, and NaN is above every number.", LESS),
    COMPARISON("<=", "Less or equal.", LESS | SWAPPED | NEGATED),
    COMPARISON(">", "Greater.", LESS | SWAPPED),
    COMPARISON(">=", "Greater or equal.", LESS | NEGATED),
    {"is not distinct from", "T, T -> BOOLEAN", "Equal, or both NULL.", not_distinct, .flags = COMPARES | SEES_NULLS},
    {"in", "T, T, ... -> BOOLEAN", "Equal to one in the list. A long list costs a row no more than a short one.",
     in_set, bind_in, .flags = CONSTANT_TAIL},
    {"is null", "ANY -> BOOLEAN", "Whether it is NULL.", is_null, .flags = SEES_NULLS},
    {"is true", "BOOLEAN -> BOOLEAN", "True, and not NULL.", is_truth, .flags = SEES_NULLS},
    {"is false", "BOOLEAN -> BOOLEAN", "False, and not NULL.", is_truth, .flags = SEES_NULLS, .variant = 1},
    {"not", "BOOLEAN -> BOOLEAN", "The opposite.", .kernel = negate},
    {"and", "BOOLEAN, BOOLEAN, ... -> BOOLEAN", "False if one is false; those after it are not evaluated.",
     connect, .flags = SEES_NULLS, .control = CONTROL_AND, .variant = 1},
    {"or", "BOOLEAN, BOOLEAN, ... -> BOOLEAN", "True if one is true; those after it are not evaluated.",
     connect, .flags = SEES_NULLS, .control = CONTROL_OR},
    {"case", "BOOLEAN, T, T -> T", "The value after the first WHEN that is true; no other is evaluated.",
     choose_case, bind_case, .flags = CHOOSES, .control = CONTROL_CASE},
    {"coalesce", "T, ... -> T", "The first that is not NULL; those after it are not evaluated.",
     choose_first, .flags = CHOOSES, .control = CONTROL_COALESCE},
    {"nullif", "ANY, ANY -> T", "The first, or NULL if the two are equal.", .bind = bind_nullif},
    {"greatest", "T, ... -> T", "The greatest of those that are not NULL.", choose_extreme, .flags = CHOOSES, .variant = 1},
    {"least", "T, ... -> T", "The least of those that are not NULL.", choose_extreme, .flags = CHOOSES},
    {"typeof", "ANY -> TEXT", "The name of its type.", .bind = bind_typeof},
    {"raise error", "TEXT -> NULL", "", raise_error, .flags = CHECKED},
    {0},
};
// clang-format on
