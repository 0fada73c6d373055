/* An entry: one row as the ordering families keep it, whatever its types. The greater entry is the better result.
 * Its rank settles most comparisons: it is the whole of an 8-byte key, and the start of a wider one.
 * An entry is first a view of its row's text, and owns a copy once it is kept. */
#pragma once

#include "expr/aggregate/family.h"
#include "expr/aggregate/rank.h"

typedef struct Entry {
    uint64_t rank;
    bool is_set, is_null;
    Value value; /* the result: the second argument of arg_min and arg_max, and otherwise the only one */
    Value key;   /* exists only where has_wide_key: a kept entry takes entry_size bytes */
} Entry;

void entries_init(Aggregate *aggregate);

int entries_break_tie(const Aggregate *aggregate, const Entry *a, const Entry *b);
bool entry_copy_texts(Context *cx, Aggregate *aggregate, Entry *entry);
void entry_free_texts(Aggregate *aggregate, Entry *entry);

/* Gives its value, or the entry itself as a partial. */
bool entry_emit_any(Context *cx, Aggregate *aggregate, const Entry *entry, Column *out, size_t at);
bool entry_pack(Context *cx, const Aggregate *aggregate, const Entry *entry, Bytes *out);
bool entry_unpack(Context *cx, const Aggregate *aggregate, Unpacker *in, Entry *view);

ALWAYS_INLINE void value_load(Value *value, Storage storage, const void *values, Row row) {
    if (storage > STORAGE_DOUBLE) {
        memcpy(value, (const Value *)values + row, sizeof *value);
    } else {
        uint64_t word = word_at(values, row);
        value->decimal = storage == STORAGE_DOUBLE && word << 1 > INFINITY_BITS << 1 ? NAN_BITS : word;
    }
}

ALWAYS_INLINE uint64_t rank_of_wide(Storage storage, const Value *value) {
    /* Short text is padded with zeros, so there are always eight bytes to read. */
    if (storage == STORAGE_TEXT) return __builtin_bswap64(word_at(text_bytes(&value->text), 0));
    Int128 number = storage == STORAGE_DECIMAL ? value->decimal : interval_length(value->interval);
    return rank_of_word((uint64_t)MAX(MIN(number, INT64_MAX), INT64_MIN), false);
}

ALWAYS_INLINE uint64_t entry_rank(const Aggregate *aggregate, const Work *work, Row row) {
    if (aggregate->storage > STORAGE_DOUBLE)
        return rank_of_wide(aggregate->storage, (const Value *)work->values + row) ^ aggregate->flip;
    uint64_t word = word_at(work->values, row);
    if (aggregate->storage == STORAGE_INT) return rank_of_word(word, false) ^ aggregate->flip;
    /* As keys, the two zeros tie. */
    if (word == SIGN_BIT && aggregate->call.function->has_value) word = 0;
    return rank_of_word(word, true) ^ aggregate->flip;
}

ALWAYS_INLINE void entry_view(const Aggregate *aggregate, const Work *work, Row row, uint64_t rank, Entry *view) {
    const Column *values = work->args[aggregate->call.function->has_value];
    view->rank = rank;
    view->is_set = true;
    view->is_null = column_is_null(values, row);
    value_load(&view->value, aggregate->value_storage, values->values, row);
    if (view->is_null) view->value.decimal = 0;
    if (aggregate->has_wide_key) value_load(&view->key, aggregate->storage, work->values, row);
}

ALWAYS_INLINE int entries_compare(const Aggregate *aggregate, const Entry *a, const Entry *b) {
    if (a->rank == b->rank) return entries_break_tie(aggregate, a, b);
    return (a->rank > b->rank) - (a->rank < b->rank);
}

ALWAYS_INLINE bool entries_have_text(const Aggregate *aggregate) {
    return aggregate->storage == STORAGE_TEXT || aggregate->value_storage == STORAGE_TEXT;
}

ALWAYS_INLINE void entry_copy(const Aggregate *aggregate, Entry *to, const Entry *from) {
    to->rank = from->rank;
    to->is_set = true;
    to->is_null = from->is_null;
    to->value = from->value;
    if (aggregate->has_wide_key) to->key = from->key;
}

ALWAYS_INLINE bool entry_keep(Context *cx, Aggregate *aggregate, Entry *place, const Entry *view) {
    entry_copy(aggregate, place, view);
    return !entries_have_text(aggregate) || entry_copy_texts(cx, aggregate, place);
}

ALWAYS_INLINE void entry_release(Aggregate *aggregate, Entry *entry) {
    if (entries_have_text(aggregate)) entry_free_texts(aggregate, entry);
}

ALWAYS_INLINE bool entry_emit(Context *cx, Aggregate *aggregate, const Entry *entry, Column *out, size_t at) {
    if (aggregate->value_storage > STORAGE_DOUBLE || aggregate->gives_packed || entry->is_null) {
        return entry_emit_any(cx, aggregate, entry, out, at);
    }
    word_put(out->values, at, (uint64_t)entry->value.integer);
    return true;
}
