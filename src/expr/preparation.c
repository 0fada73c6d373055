/* Reads a function's pattern, unit, format or zone only when it changes. */
#include "expr/function.h"

typedef struct Prepared {
    const Preparation *preparation;
    Bytes keys[2]; /* the texts that `state` was made from */
    bool is_ready;
    _Alignas(16) char state[];
} Prepared;

static size_t text_count(const Expr *call) {
    size_t second = call->function->preparation->args[1];
    return second && second < call->arg_count ? 2 : 1;
}

static Prepared *prepared_new(Context *cx, const Preparation *preparation) {
    Prepared *prepared = mem_zalloc(cx, sizeof *prepared + preparation->size);
    if (prepared) prepared->preparation = preparation;
    return prepared;
}

static void prepared_clear(Prepared *prepared) {
    if (prepared->preparation->release) prepared->preparation->release(prepared->state);
    memset(prepared->state, 0, prepared->preparation->size);
    prepared->is_ready = false;
}

static void prepared_free(void *state) {
    Prepared *prepared = state;
    prepared_clear(prepared);
    vec_free(&prepared->keys[0]);
    vec_free(&prepared->keys[1]);
    mem_free(prepared);
}

bool preparation_check(Context *cx, const Expr *call) {
    const Preparation *preparation = call->function->preparation;
    Slice texts[2] = {{0}};
    for (size_t i = 0; i < text_count(call); i++) {
        const Value *value = constant_arg(call, preparation->args[i]);
        if (!value) return true;
        texts[i] = slice_of(&value->text);
    }
    Prepared *prepared = prepared_new(cx, preparation);
    TRY(prepared);
    bool is_sound = preparation->prepare(cx, call, texts, prepared->state);
    prepared_free(prepared);
    if (!is_sound) cx->error.span = call->args[preparation->args[0]]->span;
    return is_sound;
}

static bool is_current(const Call *call, const Prepared *prepared, size_t row) {
    for (size_t i = 0; i < text_count(call->expr); i++) {
        Slice text = call_text(call, prepared->preparation->args[i], row);
        const Bytes *key = &prepared->keys[i];
        if (text.length != key->count || memcmp(text.bytes, key->items, text.length) != 0) return false;
    }
    return true;
}

/* A mistake in the texts fails the row, and leaves the state unready. */
static bool prepare_row(Call *call, Prepared *prepared, size_t row) {
    prepared_clear(prepared);
    Slice texts[2] = {{0}};
    for (size_t i = 0; i < text_count(call->expr); i++) {
        Slice text = call_text(call, prepared->preparation->args[i], row);
        Bytes *key = &prepared->keys[i];
        key->count = 0;
        TRY(vec_reserve(call->cx, key, text.length + 1) && bytes_append(call->cx, key, text.bytes, text.length));
        texts[i] = (Slice){key->items, key->count};
    }
    Context own = {.memory = call->cx->memory}; /* the call's may hold the error of an earlier row */
    prepared->is_ready = prepared->preparation->prepare(&own, call->expr, texts, prepared->state);
    if (prepared->is_ready) return true;
    if (own.error.status == WEIR_ERROR_MEMORY) {
        call->cx->error = own.error;
        return false;
    }
    call_fail(call, row, own.error.hint, "%s", own.error.message);
    return true;
}

bool preparation_run(Call *call) {
    const Preparation *preparation = call->expr->function->preparation;
    if (!call->state) TRY(call->state = prepared_new(call->cx, preparation));
    call->release = prepared_free;
    Prepared *prepared = call->state;
    call->prepared = prepared->state;
    bool is_constant = true;
    for (size_t i = 0; i < text_count(call->expr); i++) is_constant &= !!constant_arg(call->expr, preparation->args[i]);

    for (size_t row = 0, count = call->count, end; row < count; row = end) {
        end = row + 1;
        if (column_is_null(call->out, row)) continue;
        if (!prepared->is_ready || !is_current(call, prepared, row)) TRY(prepare_row(call, prepared, row));
        if (!prepared->is_ready) continue;
        if (is_constant) end = count;
        while (end < count && (column_is_null(call->out, end) || is_current(call, prepared, end))) end++;
        call->first = row;
        call->count = end;
        TRY(call->expr->function->kernel(call));
    }
    return true;
}
