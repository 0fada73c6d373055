/* Compiles an expression to steps in the order of evaluation, and runs them a column at a time.
 *
 * No step selects rows. Where AND, OR, CASE or coalesce decide that some rows do not reach an argument, a guard step
 * marks them; the steps under that guard treat those rows as NULL, on which nothing fails or takes time. */
#include "expr/program.h"

#include "base/vectorised.h"
#include <stdarg.h>
#include <stdio.h>

#include "column/format.h"
#include "expr/text_output.h"

typedef uint32_t StepId; /* step 0 is the guard that skips no row */

typedef enum StepKind { LOAD_COLUMN, LOAD_CONSTANT, RUN_CALL, SET_GUARD } StepKind;

/* The rows that a guard skips, by the value that it reads. */
typedef enum Skip {
    SKIP_TRUE,
    SKIP_FALSE,
    SKIP_NOT_TRUE,
    SKIP_NOT_NULL,
    SKIP_REJECTED, /* false; and NULL as well, where only the true rows are asked for */
} Skip;

typedef struct ProgramStep {
    StepKind kind;
    Skip skip;
    const Expr *expr;
    StepId guard;
    StepId last_reader;
    size_t inputs, input_count; /* in Program.inputs; of LOAD_COLUMN, `inputs` is its place in the batch */
    Column *value;              /* a call's lives until its last reader, and a constant's as long as the program */
    uint8_t *skipped;
    void *state;
    void (*release)(void *state);
} ProgramStep;

struct Program {
    Vec(ProgramStep) steps;
    Vec(StepId) inputs;
    Type type; /* of the result, which the last step may give under another label */
    Column **args;
    uint8_t *zeros;
    Bytes scratch;
    TextOutput text;
};

struct Run {
    Program *program;
    const Batch *batch;
    bool selects;
    uint8_t *failed;     /* the caller's, or NULL */
    Vec(Row) failures;   /* of this run, where there is `failed` */
    size_t first_failed; /* the row that cx->error is about, where there is not */
    bool out_of_memory;
};

/* Compiling */

#define SCRAMBLE UINT64_C(0x9E3779B97F4A7C15)

typedef struct Compiler {
    Context *cx;
    Program *program;
    const Expr *root;
    const ColumnId *layout;
    size_t width;
    StepId *known; /* a hash table of the latest step for each call, so that a shared node runs once */
    size_t known_size;
    StepId alike[256]; /* recent steps under a hash of what they do, so that what is written twice runs once too */
} Compiler;

static StepId *known_entry(const Compiler *compiler, const Expr *expr) {
    size_t mask = compiler->known_size - 1, at = ((uintptr_t)expr * SCRAMBLE >> 32) & mask;
    while (compiler->known[at] && compiler->program->steps.items[compiler->known[at]].expr != expr)
        at = (at + 1) & mask;
    return &compiler->known[at];
}

static bool known_grow(Compiler *compiler) {
    mem_free(compiler->known);
    compiler->known_size = MAX(4 * compiler->known_size, 16);
    TRY(compiler->known = mem_zalloc(compiler->cx, compiler->known_size * sizeof(StepId)));
    for (StepId id = 1; id < compiler->program->steps.count; id++) {
        const ProgramStep *step = &compiler->program->steps.items[id];
        if (step->kind == RUN_CALL) *known_entry(compiler, step->expr) = id;
    }
    return true;
}

/* Returns 0 on failure, as do the functions below. */
static StepId add_step(Compiler *compiler, const ProgramStep *step, const StepId *inputs, size_t count) {
    Program *program = compiler->program;
    StepId id = (StepId)program->steps.count;
    TRY(vec_push(compiler->cx, &program->steps, *step));
    if (count) program->steps.items[id].inputs = program->inputs.count;
    program->steps.items[id].input_count = count;
    for (size_t i = 0; i < count; i++) {
        TRY(vec_push(compiler->cx, &program->inputs, inputs[i]));
        program->steps.items[inputs[i]].last_reader = id;
    }
    TRY(mem_grow(compiler->cx, &program->args, MAX(count, 1)));
    if (2 * (size_t)id >= compiler->known_size) TRY(known_grow(compiler));
    if (step->kind == RUN_CALL) *known_entry(compiler, step->expr) = id;
    return id;
}

static StepId add_guard(Compiler *compiler, StepId outer, Skip skip, StepId input) {
    return add_step(compiler, &(ProgramStep){.kind = SET_GUARD, .skip = skip, .guard = outer}, &input, 1);
}

/* Whether every row that passes `inner` also passes `outer`. */
static bool guard_covers(const Program *program, StepId outer, StepId inner) {
    while (inner > outer) inner = program->steps.items[inner].guard;
    return inner == outer;
}

static bool does_the_same(const Program *program, const ProgramStep *known, const ProgramStep *step,
                          const StepId *inputs, size_t count) {
    const Expr *a = known->expr, *b = step->expr;
    if (known->kind != RUN_CALL || step->kind != RUN_CALL) return known->kind == step->kind && expr_equal(a, b);
    TRY(a->function == b->function && type_equal(a->type, b->type) && a->or_null == b->or_null);
    TRY(a->arg_count == count && b->arg_count == count && guard_covers(program, known->guard, step->guard));
    for (size_t i = 0; i < count; i++) {
        TRY(program->inputs.items[known->inputs + i] == inputs[i] && type_equal(a->args[i]->type, b->args[i]->type));
    }
    return !a->function->control; /* the guards of its arguments would have no reader */
}

static StepId add_once(Compiler *compiler, const ProgramStep *step, const StepId *inputs, size_t count) {
    const Expr *expr = step->expr;
    uint64_t hash = expr->kind == EXPR_COLUMN     ? expr->column
                    : expr->kind == EXPR_CONSTANT ? (uint64_t)expr->value.integer
                                                  : (uint8_t)expr->function->name[0] + 256U * expr->type.id;
    for (size_t i = 0; i < count; i++) hash = hash * SCRAMBLE + inputs[i];
    StepId *alike = &compiler->alike[(hash * 4 + expr->kind) * SCRAMBLE >> 56];
    const Program *program = compiler->program;
    if (*alike && does_the_same(program, &program->steps.items[*alike], step, inputs, count)) return *alike;
    return *alike = add_step(compiler, step, inputs, count);
}

static StepId add_load(Compiler *compiler, const Expr *expr) {
    ProgramStep step = {.kind = expr->kind == EXPR_COLUMN ? LOAD_COLUMN : LOAD_CONSTANT, .expr = expr};
    if (expr->kind == EXPR_COLUMN) {
        while (step.inputs < compiler->width && compiler->layout[step.inputs] != expr->column) step.inputs++;
        if (step.inputs == compiler->width) {
            FAIL_AT(compiler->cx, WEIR_ERROR_INTERNAL, expr->span,
                    "column \"%s\" is missing from the input of an expression", expr->name ? expr->name : "?");
        }
    }
    return add_once(compiler, &step, NULL, 0);
}

static bool wants_guard(const Expr *expr) {
    return expr->can_fail || expr->is_costly;
}

static StepId compile(Compiler *compiler, const Expr *expr, StepId guard, bool is_conjunct);

static bool compile_arguments(Compiler *compiler, const Expr *call, StepId guard, bool is_conjunct, StepId *inputs,
                              size_t count) {
    Control control = call->function->control;
    is_conjunct &= control == CONTROL_AND;
    Skip skip = control == CONTROL_COALESCE ? SKIP_NOT_NULL
                : control != CONTROL_AND    ? SKIP_TRUE
                : is_conjunct               ? SKIP_REJECTED
                                            : SKIP_FALSE;
    size_t guarded = control ? count : 0;
    while (guarded && !wants_guard(call->args[guarded - 1])) guarded--;
    for (size_t i = 0; i < count; i++) {
        bool is_then = control == CONTROL_CASE && i % 2;
        StepId own = guard;
        if (is_then && wants_guard(call->args[i])) TRY(own = add_guard(compiler, guard, SKIP_NOT_TRUE, inputs[i - 1]));
        TRY(inputs[i] = compile(compiler, call->args[i], own, is_conjunct));
        if (i + 1 < guarded && (control != CONTROL_CASE || is_then)) {
            TRY(guard = add_guard(compiler, guard, skip, inputs[i - is_then]));
        }
    }
    return true;
}

/* `is_conjunct` holds for the whole expression, and for the arguments of an AND for which it holds. */
static StepId compile(Compiler *compiler, const Expr *expr, StepId guard, bool is_conjunct) {
    const Expr *inner = expr;
    while (inner->kind == EXPR_CALL && inner->function->flags & RELABELS) inner = inner->args[0];
    /* A column of the batch is not the program's to relabel. */
    if (expr != compiler->root || inner->kind == EXPR_CALL) expr = inner;
    if (expr->kind != EXPR_CALL) return add_load(compiler, expr);
    if (!wants_guard(expr)) guard = 0;
    StepId known = *known_entry(compiler, expr);
    if (known && guard_covers(compiler->program, compiler->program->steps.items[known].guard, guard)) return known;

    size_t count = expr->function->flags & CONSTANT_TAIL ? 1 : expr->arg_count;
    AUTO_FREE StepId *inputs = mem_alloc(compiler->cx, count * sizeof *inputs);
    TRY(inputs && compile_arguments(compiler, expr, guard, is_conjunct, inputs, count));
    return add_once(compiler, &(ProgramStep){.kind = RUN_CALL, .expr = expr, .guard = guard}, inputs, count);
}

Program *program_new(Context *cx, const Expr *expr, const ColumnId *layout, size_t width) {
    Program *program = mem_zalloc(cx, sizeof *program);
    TRY(program);
    program->type = expr->type;
    Compiler compiler = {.cx = cx, .program = program, .root = expr, .layout = layout, .width = width};
    bool compiled = vec_push(cx, &program->steps, (ProgramStep){.kind = SET_GUARD}) && known_grow(&compiler) &&
                    compile(&compiler, expr, 0, true);
    mem_free(compiler.known);
    if (compiled) return program;
    program_free(program);
    return NULL;
}

void program_free(Program *program) {
    if (!program) return;
    FOR_EACH (step, program->steps) {
        if (step->kind == LOAD_CONSTANT) column_release(step->value);
        if (step->release) step->release(step->state);
        mem_free(step->skipped);
    }
    vec_free(&program->steps);
    vec_free(&program->inputs);
    vec_free(&program->scratch);
    mem_free(program->text.bytes);
    mem_free(program->args);
    mem_free(program->zeros);
    mem_free(program);
}

/* A row that fails */

static bool print_cell(Context *cx, Type type, const Column *column, size_t row, Bytes *out) {
    Value value = column_value(column, row);
    return value_print(cx, type, column_is_null(column, row) ? NULL : &value, out);
}

static bool print_operand(Context *cx, const void *context, size_t index, Bytes *out) {
    const Call *call = context;
    return print_cell(cx, call->expr->args[index]->type, call->args[index], call->run->first_failed, out);
}

/* The row is named by its time and by the first few columns that the expression reads. */
static bool print_row(Context *cx, const Run *run, Bytes *out) {
    size_t shown[6], count = 0, row = run->first_failed;
    const Column *times = run->batch->time;
    bool has_time = times && times->ints[row] != TICK_MIN;
    if (has_time) {
        char text[FORMAT_ROOM];
        int length = (int)(value_format(TYPE(TIMESTAMP), &(Value){.integer = times->ints[row]}, text) - text);
        TRY(bytes_printf(cx, out, ", in the row at %.*s", length, text));
    }
    FOR_EACH (step, run->program->steps) {
        bool is_new = step->kind == LOAD_COLUMN && step->expr->name && count < COUNT_OF(shown);
        for (size_t i = 0; i < count; i++) is_new &= shown[i] != step->inputs;
        if (!is_new) continue;
        TRY(bytes_printf(cx, out, "%s %s = ",
                         count      ? ","
                         : has_time ? " with"
                                    : ", in the row with",
                         step->expr->name));
        TRY(print_cell(cx, step->expr->type, run->batch->columns[step->inputs], row, out));
        shown[count++] = step->inputs;
    }
    return true;
}

static bool describe_failure(Call *call, const char *cure, const char *cause) {
    Context *cx = call->cx;
    AUTO_VEC Bytes text = {0};
    TRY(bytes_printf(cx, &text, "%s", cause));
    if (call->expr->type.id != TYPE_NULL) {
        TRY(bytes_printf(cx, &text, ": ") && call_print(cx, call->expr, print_operand, call, &text));
    }
    TRY(print_row(cx, call->run, &text));
    error_set(cx, WEIR_ERROR_DATA, call->expr->span, cure, "%s", text.items);
    return true;
}

void call_fail(Call *call, size_t row, const char *cure, const char *cause, ...) {
    Run *run = call->run;
    if (column_is_null(call->out, row)) return;
    column_set_null(call->out, row);
    if (call->expr->or_null || run->out_of_memory) return;
    if (run->failed) {
        run->out_of_memory = !vec_push(call->cx, &run->failures, (Row)row);
    } else if (row < run->first_failed) {
        char text[512];
        va_list arguments;
        va_start(arguments, cause);
        (void)vsnprintf(text, sizeof text, cause, arguments);
        va_end(arguments);
        run->first_failed = row;
        run->out_of_memory = !describe_failure(call, cure, text);
    }
    /* Only an earlier row can change the error now, and the later ones may each be as slow to fail. */
    if (!run->failed) memset(call->out->nulls + row, 1, call->out->length - row);
}

void call_overflow(Call *call, size_t row) {
    static const char *const cures[TYPE_JSON + 1] = {
        [TYPE_TINYINT] = "a wider type such as BIGINT has room",
        [TYPE_SMALLINT] = "a wider type such as BIGINT has room",
        [TYPE_INTEGER] = "a wider type such as BIGINT has room",
        [TYPE_BIGINT] = "DECIMAL(38,0) and DOUBLE have more room",
        [TYPE_DECIMAL] = "cast to a DECIMAL with more digits before the point, or to DOUBLE",
        [TYPE_DATE] = "a DATE lies in the years 1 to 9999",
        [TYPE_TIMESTAMP] = "a TIMESTAMP lies between 1677-09-22 and 2262-04-11",
        [TYPE_INTERVAL] = "apart from its months, an INTERVAL holds 292 years",
    };
    if (column_is_null(call->out, row)) return;
    call_fail(call, row, cures[call->expr->type.id], "%s overflow", type_name(call->expr->type).text);
}

void call_division_by_zero(Call *call, size_t row) {
    call_fail(call, row, "divide by nullif(divisor, 0) to get NULL for such rows", "division by zero");
}

/* Running */

static void add_nulls(Column *column, const uint8_t *more, size_t count) {
    if (!more) return;
    uint8_t *restrict nulls = column_nulls(column);
    for (size_t i = 0; i < count; i++) nulls[i] |= more[i];
}

static bool run_call(Context *cx, Run *run, ProgramStep *step) {
    Program *program = run->program;
    const Function *function = step->expr->function;
    size_t count = run->batch->count;
    Column *out = step->value = column_new(cx, step->expr->type, count);
    TRY(out);
    for (size_t i = 0; i < step->input_count; i++) {
        Column *arg = program->args[i];
        if (!(function->flags & SEES_NULLS)) add_nulls(out, arg->nulls, count);
        bool views = function->flags & VIEWS_TEXT && type_storage(out->type) == STORAGE_TEXT;
        if (views && type_storage(arg->type) == STORAGE_TEXT) TRY(column_borrow(cx, out, arg));
    }
    if (function->flags & (FALLIBLE | ROW_WISE)) add_nulls(out, program->steps.items[step->guard].skipped, count);
    if (function->flags & ROW_WISE) memset(out->values, 0, count * type_width(out->type));
    program->text.size = program->text.count = 0;
    Call call = {.cx = cx,
                 .expr = step->expr,
                 .args = program->args,
                 .count = count,
                 .out = out,
                 .variant = function->variant,
                 .zeros = program->zeros,
                 .scratch = &program->scratch,
                 .text = &program->text,
                 .state = step->state,
                 .release = step->release,
                 .run = run};
    bool done = function->preparation ? preparation_run(&call) : function->kernel(&call);
    step->state = call.state;
    step->release = call.release;
    return done && call_flush(&call) && !run->out_of_memory;
}

VECTORISED(bool, run_guard, (Context * cx, Run *run, ProgramStep *step), (cx, run, step)) {
    const Program *program = run->program;
    size_t count = run->batch->count;
    TRY(mem_grow(cx, &step->skipped, MAX(count, 1)));
    const Column *input = program->args[0];
    const uint8_t *nulls = input->nulls ? input->nulls : program->zeros;
    const uint8_t *outer = step->guard ? program->steps.items[step->guard].skipped : program->zeros;
    uint8_t *restrict skipped = step->skipped;
    if (step->skip == SKIP_NOT_NULL) {
        for (size_t i = 0; i < count; i++) skipped[i] = outer[i] | (nulls[i] ^ 1);
        return true;
    }
    const int64_t *values = input->ints;
    uint8_t flip = step->skip != SKIP_TRUE;
    uint8_t if_null = step->skip == SKIP_NOT_TRUE || (step->skip == SKIP_REJECTED && run->selects);
    for (size_t i = 0; i < count; i++) {
        skipped[i] = outer[i] | (nulls[i] & if_null) | ((nulls[i] ^ 1) & ((uint8_t)values[i] ^ flip));
    }
    return true;
}

static bool load_constant(Context *cx, ProgramStep *step, size_t count) {
    if (step->value && step->value->length >= count) return true;
    column_release(step->value);
    step->value = column_repeat(cx, step->expr->type, step->expr->is_null ? NULL : &step->expr->value, count);
    return step->value != NULL;
}

static bool run_step(Context *cx, Run *run, StepId id) {
    Program *program = run->program;
    ProgramStep *step = &program->steps.items[id];
    if (step->kind == LOAD_CONSTANT) return load_constant(cx, step, run->batch->count);
    if (step->kind == LOAD_COLUMN) {
        step->value = run->batch->columns[step->inputs];
        return true;
    }
    for (size_t i = 0; i < step->input_count; i++) {
        program->args[i] = program->steps.items[program->inputs.items[step->inputs + i]].value;
    }
    TRY(step->kind == RUN_CALL ? run_call(cx, run, step) : run_guard(cx, run, step));
    /* Freed at once, the next step gets the same memory while it is still in the cache. */
    for (size_t i = 0; i < step->input_count; i++) {
        ProgramStep *input = &program->steps.items[program->inputs.items[step->inputs + i]];
        if (input->kind == RUN_CALL && input->last_reader == id) column_release(MOVE(input->value));
    }
    return true;
}

static Column *evaluate(Context *cx, Program *program, const Batch *batch, uint8_t *failed, bool selects) {
    ProgramStep *last = &program->steps.items[program->steps.count - 1];
    if (last->kind == LOAD_COLUMN) return column_retain(batch->columns[last->inputs]);
    if (last->kind == LOAD_CONSTANT) {
        return load_constant(cx, last, batch->count) ? column_slice(cx, last->value, 0, batch->count) : NULL;
    }
    Run run = {.program = program, .batch = batch, .selects = selects, .failed = failed, .first_failed = SIZE_MAX};
    bool done = mem_grow(cx, &program->zeros, MAX(batch->count, 1));
    for (StepId id = 1; done && id < program->steps.count; id++) done = run_step(cx, &run, id);
    Column *result = done && run.first_failed == SIZE_MAX ? MOVE(last->value) : NULL;
    if (result) {
        result->type = program->type;
        FOR_EACH (row, run.failures) {
            column_set_null(result, *row);
            failed[*row] = 1;
        }
        if (result->nulls && !memchr(result->nulls, 1, batch->count)) result->nulls = NULL;
    } else {
        FOR_EACH (step, program->steps) {
            if (step->kind == RUN_CALL) column_release(MOVE(step->value));
        }
    }
    vec_free(&run.failures);
    return result;
}

Column *program_run(Context *cx, Program *program, const Batch *batch, uint8_t *failed) {
    return evaluate(cx, program, batch, failed, false);
}

ALWAYS_INLINE uint64_t bits_of_true(const int64_t *values, const uint8_t *nulls, uint64_t count) {
    uint64_t bits = 0;
    for (uint64_t i = 0; i < count; i++) bits |= ((uint64_t)values[i] & 1) << i;
    for (uint64_t i = 0; nulls && i < count; i++) bits &= ~((uint64_t)nulls[i] << i);
    return bits;
}

/* Goes by words of bits, so a row that is left out costs next to nothing. */
VECTORISED(size_t, list_true, (const int64_t *values, const uint8_t *nulls, size_t count, Row *restrict rows),
           (values, nulls, count, rows)) {
    size_t kept = 0;
    for (Row first = 0; first < count; first += 64) {
        uint64_t bits = bits_of_true(values + first, nulls ? nulls + first : NULL, MIN(count - first, 64));
        if (bits == UINT64_MAX) {
            for (Row i = 0; i < 64; i++) rows[kept + i] = first + i;
            kept += 64;
        } else {
            for (; bits; bits &= bits - 1) rows[kept++] = first + (Row)__builtin_ctzll(bits);
        }
    }
    return kept;
}

bool program_select(Context *cx, Program *program, const Batch *batch, uint8_t *failed, Row *rows, size_t *count) {
    AUTO_COLUMN Column *result = evaluate(cx, program, batch, failed, true);
    TRY(result);
    *count = list_true(result->ints, result->nulls, batch->count, rows);
    return true;
}
