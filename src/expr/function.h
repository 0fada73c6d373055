/* How a scalar function is defined: rows of a table, one for each signature, and kernels that fill a column. */
#pragma once

#include "base/vectorised.h"
#include "expr/expr.h"
#include "expr/slice.h"

typedef struct Run Run;
typedef struct TextOutput TextOutput;

/* One step of a program, on one batch. */
typedef struct Call {
    Context *cx;
    const Expr *expr;
    Column *const *args; /* each has `count` rows or more; an integer may be of a narrower type than its Expr */
    size_t first, count; /* the rows are [first, count); `first` is 0 unless there is a Preparation */
    Column *out; /* already NULL where the row does not reach the step and, unless SEES_NULLS, where an argument is */
    int variant; /* the function's */
    const uint8_t *zeros; /* `count` of them */
    Bytes *scratch;
    TextOutput *text;
    void *state; /* kept from batch to batch, then passed to `release` */
    void (*release)(void *state);
    void *prepared; /* what the function's Preparation made for these rows */
    Run *run;
} Call;

/* How text arguments such as a pattern, a unit or a zone are read: once if they are constant, when a mistake is an
 * error in the query, and else for each run of rows in which they stay the same, when it fails those rows. */
typedef struct Preparation {
    size_t args[2]; /* the second is 0 if there is none */
    size_t size;    /* of the state, which starts as zeros */
    /* An argument that was left out has NULL bytes. The texts outlive the state. */
    bool (*prepare)(Context *cx, const Expr *call, const Slice *texts, void *state);
    void (*release)(void *state); /* may be NULL; also runs after a failure */
} Preparation;

/* False only for an error that belongs to no row. A row's failure goes to call_fail. */
typedef bool (*Kernel)(Call *call);

enum {
    FALLIBLE = 1 << 0,
    ROW_WISE = 1 << 1,      /* visits only FOR_ROWS, and finds its output cleared; others run over NULLs too */
    SEES_NULLS = 1 << 2,    /* may give a value for a NULL argument */
    RELABELS = 1 << 3,      /* changes the type and no value, so it needs no step */
    CONSTANT_TAIL = 1 << 4, /* reads the arguments after the first, all constant, from the Expr */
    KEEPS_REAL = 1 << 5,    /* its result is rounded to REAL if all arguments are REAL */
    COMPARES = 1 << 6,      /* only the order of its arguments matters */
    GIVES_INSTANT = 1 << 7, /* see Expr.is_instant */
    VIEWS_TEXT = 1 << 8,    /* its result points into its text arguments */
    GIVES_LOCAL = 1 << 9,   /* otherwise a TIMESTAMP made from an instant is one */
    CHECKED = FALLIBLE | ROW_WISE,
};

/* Which rows reach the arguments after the first. */
typedef enum Control { CONTROL_NONE, CONTROL_AND, CONTROL_OR, CONTROL_CASE, CONTROL_COALESCE } Control;

struct Function {
    const char *name;
    /* "TEXT, INT, [INT] -> TEXT". Brackets mark what may be left out, and "..." repeats the parameter before it.
     * INT is any integer type, and as a result the widest that was given. Every T is one common type. */
    const char *signature;
    const char *description; /* on the first row of a name; empty for one that users cannot write */
    Kernel kernel;
    /* Finishes a call whose arguments have their types: checks constants, sets a DECIMAL's precision, clears
     * can_fail, or returns another expression in its place. */
    Expr *(*bind)(Context *cx, Expr *call);
    unsigned flags;
    Control control;
    int variant;
    const Preparation *preparation;
    double (*math)(double);
};

/* The rows of a name are adjacent, and a row with no name ends the table. */
typedef struct FunctionGroup {
    const char *title;
    const Function *functions;
} FunctionGroup;

extern const Function logic_functions[], arithmetic_functions[], math_functions[], text_functions[],
    pattern_functions[], time_functions[], time_text_functions[], json_functions[];

/* NULL past the last. */
const FunctionGroup *function_group_at(size_t index);
/* Appends the row as users write it, such as "substr(TEXT, INT, [INT])" or "INT + INT". */
bool function_print_signature(Context *cx, const Function *function, Bytes *out);
/* The index-th other name of the function, or NULL past the last. */
const char *function_alias(const char *name, size_t index);

/* Building calls */

/* Binds and folds a call whose arguments have their types. */
Expr *call_new(Context *cx, const Function *function, Type type, Expr *const *args, size_t count, Span span);
/* The two halves of call_new. */
Expr *call_start(Context *cx, const Function *function, Type type, Expr *const *args, size_t count, Span span);
Expr *call_finish(Context *cx, Expr *call);
/* Checks the arguments of the function's Preparation, if they are constant. */
bool preparation_check(Context *cx, const Expr *call);
/* Runs the kernel of a function that has a Preparation. */
bool preparation_run(Call *call);
/* A cast for comparing: a value past the range of `type` becomes one beyond all the others. */
Expr *expr_cast_saturating(Context *cx, Expr *expr, Type type);
/* A binder that casts every argument to TEXT. */
Expr *bind_as_text(Context *cx, Expr *call);
/* A binder that reads text by a template of to_char. */
Expr *bind_read_template(Context *cx, Expr *call);
/* Appends the call with `args` in place of its arguments' text. */
bool call_print(Context *cx, const Expr *call, bool (*print)(Context *, const void *, size_t, Bytes *),
                const void *args, Bytes *out);
/* Appends it as a literal, cut short if it is long. A NULL `value` is NULL. */
bool value_print(Context *cx, Type type, const Value *value, Bytes *out);

/* The value of an argument that is constant and not NULL; otherwise NULL. */
static inline const Value *constant_arg(const Expr *call, size_t index) {
    if (index >= call->arg_count) return NULL;
    const Expr *arg = call->args[index];
    return arg->kind == EXPR_CONSTANT && !arg->is_null ? &arg->value : NULL;
}

/* Writing kernels */

/* The row gives NULL and fails, unless it is NULL already. `cure` may be NULL. */
void call_fail(Call *call, size_t row, const char *cure, const char *cause, ...) PRINTF_LIKE(4);
void call_overflow(Call *call, size_t row);
void call_division_by_zero(Call *call, size_t row);

#define FOR_ROWS(call, row)                                                                                            \
    for (size_t row = (call)->first, end_ = (call)->count; row < end_; row++)                                          \
        if (column_is_null((call)->out, row)) {                                                                        \
        } else

static inline const uint8_t *call_nulls(const Call *call, size_t arg) {
    return call->args[arg]->nulls ? call->args[arg]->nulls : call->zeros;
}

static inline int64_t call_int(const Call *call, size_t arg, size_t row, int64_t otherwise) {
    return arg < call->expr->arg_count ? call->args[arg]->ints[row] : otherwise;
}

static inline Slice call_text(const Call *call, size_t arg, size_t row) {
    return slice_of(&call->args[arg]->texts[row]);
}

static inline Slice call_text_or(const Call *call, size_t arg, size_t row, const char *otherwise) {
    return arg < call->expr->arg_count ? call_text(call, arg, row) : (Slice){otherwise, strlen(otherwise)};
}

/* For a function with VIEWS_TEXT. */
static inline void call_view(Call *call, size_t row, Slice part) {
    call->out->texts[row] = text_view(part.bytes, part.length);
}

#define VECTOR_KERNEL(name) VECTORISED(bool, name, (Call * call), (call))

/* Sets each row of the result, of C type R, to `value`: an expression over `a`, the first argument, and `b`, the
 * last. Then, only if `is_bad`, which also sees the result `r`, held somewhere, finds those rows and passes each to
 * `fail`. Both expressions must be safe on any bits, since they also run under NULLs. */
#define MAP_CHECKED(A, B, R, value, is_bad, fail)                                                                      \
    do {                                                                                                               \
        const A *as_ = call->args[0]->values;                                                                          \
        const B *bs_ = call->args[call->expr->arg_count - 1]->values;                                                  \
        R *restrict rs_ = call->out->values;                                                                           \
        size_t count_ = call->count;                                                                                   \
        int64_t any_bad_ = 0;                                                                                          \
        for (size_t i_ = 0; i_ < count_; i_++) {                                                                       \
            __attribute__((unused)) A a = as_[i_];                                                                     \
            __attribute__((unused)) B b = bs_[i_];                                                                     \
            R r = (value);                                                                                             \
            any_bad_ |= (int64_t)(is_bad);                                                                             \
            rs_[i_] = r;                                                                                               \
        }                                                                                                              \
        for (size_t i_ = 0; any_bad_ && i_ < count_; i_++) {                                                           \
            __attribute__((unused)) A a = as_[i_];                                                                     \
            __attribute__((unused)) B b = bs_[i_];                                                                     \
            __attribute__((unused)) R r = rs_[i_];                                                                     \
            if (is_bad) fail(call, i_);                                                                                \
        }                                                                                                              \
    } while (0)
#define MAP(A, B, R, value) MAP_CHECKED(A, B, R, value, false, call_overflow)

/* The same as MAP, where `value` is right only on rows whose `excess` is zero. It is true if all rows are such, and
 * else it soon gives up. */
#define TRY_MAP(A, B, R, value, excess)                                                                                \
    __extension__({                                                                                                    \
        const A *as_ = call->args[0]->values;                                                                          \
        const B *bs_ = call->args[call->expr->arg_count - 1]->values;                                                  \
        R *restrict rs_ = call->out->values;                                                                           \
        uint64_t excess_ = 0;                                                                                          \
        for (size_t i_ = 0, count_ = call->count; i_ < count_ && !excess_;) {                                          \
            for (size_t end_ = MIN(i_ + 512, count_); i_ < end_; i_++) {                                               \
                __attribute__((unused)) A a = as_[i_];                                                                 \
                __attribute__((unused)) B b = bs_[i_];                                                                 \
                R r = (value);                                                                                         \
                excess_ |= (uint64_t)(excess);                                                                         \
                rs_[i_] = r;                                                                                           \
            }                                                                                                          \
        }                                                                                                              \
        !excess_;                                                                                                      \
    })
