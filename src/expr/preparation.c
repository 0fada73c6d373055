/* Reads a function's pattern, unit, format or zone once for each text, and keeps what it made of recent ones. */
#include <xxhash.h>

#include "expr/function.h"

typedef struct Prepared {
    const Preparation *preparation;
    Bytes keys[2]; /* the texts that `state` was made from */
    bool is_ready;
    _Alignas(16) char state[];
} Prepared;

/* Each under a hash of its texts. Constant texts need one place. */
typedef struct Recent {
    size_t count;
    Prepared *places[];
} Recent;

enum { RECENT_PLACES = 256 };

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

static void prepared_free(Prepared *prepared) {
    if (!prepared) return;
    prepared_clear(prepared);
    vec_free(&prepared->keys[0]);
    vec_free(&prepared->keys[1]);
    mem_free(prepared);
}

static void recent_free(void *state) {
    Recent *recent = state;
    for (size_t i = 0; i < recent->count; i++) prepared_free(recent->places[i]);
    mem_free(recent);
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

static inline bool is_current(const Call *call, const Prepared *prepared, size_t row) {
    for (size_t i = 0; i < text_count(call->expr); i++) {
        Slice text = call_text(call, prepared->preparation->args[i], row);
        const Bytes *key = &prepared->keys[i];
        if (text.length != key->count || !slice_is_at(text, key->items)) return false;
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

static Prepared *recent_find(Call *call, size_t row) {
    Recent *recent = call->state;
    const Preparation *preparation = call->expr->function->preparation;
    uint64_t hash = 0;
    for (size_t i = 0; recent->count > 1 && i < text_count(call->expr); i++) {
        Slice text = call_text(call, preparation->args[i], row);
        hash = XXH3_64bits_withSeed(text.bytes, text.length, hash);
    }
    Prepared **place = &recent->places[hash & (recent->count - 1)];
    if (!*place) TRY(*place = prepared_new(call->cx, preparation));
    if (!(*place)->is_ready || !is_current(call, *place, row)) TRY(prepare_row(call, *place, row));
    return *place;
}

bool preparation_run(Call *call) {
    const Function *function = call->expr->function;
    bool is_constant = true;
    for (size_t i = 0; i < text_count(call->expr); i++)
        is_constant &= !!constant_arg(call->expr, function->preparation->args[i]);
    if (!call->state) {
        size_t places = is_constant ? 1 : RECENT_PLACES;
        TRY(call->state = mem_zalloc(call->cx, sizeof(Recent) + places * sizeof(Prepared *)));
        ((Recent *)call->state)->count = places;
        call->release = recent_free;
    }
    for (size_t row = 0, count = call->count, end; row < count; row = end) {
        end = row + 1;
        if (column_is_null(call->out, row)) continue;
        Prepared *prepared = recent_find(call, row);
        TRY(prepared);
        if (!prepared->is_ready) continue;
        if (is_constant) end = count;
        while (end < count && (column_is_null(call->out, end) || is_current(call, prepared, end))) end++;
        call->first = row;
        call->count = end;
        call->prepared = prepared->state;
        TRY(function->kernel(call));
    }
    return true;
}
