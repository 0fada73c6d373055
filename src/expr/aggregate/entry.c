#include "expr/aggregate/entry.h"

#include "column/compare.h"

void entries_init(Aggregate *aggregate) {
    const AggregateFunction *function = aggregate->call.function;
    aggregate->flip = function->is_least ? UINT64_MAX : 0;
    aggregate->value_storage = type_storage(aggregate->call.args[function->has_value]);
    aggregate->has_wide_key = function->has_value && aggregate->storage > STORAGE_DOUBLE;
    aggregate->entry_size = aggregate->has_wide_key ? sizeof(Entry) : offsetof(Entry, key);
}

/* SQL's order, refined so that values which are equal but print differently have an order too. */
static int compare_totally(Storage storage, const Value *a, const Value *b) {
    int order = values_compare(storage, a, b);
    if (order) return order;
    if (storage == STORAGE_DOUBLE) return (a->integer > b->integer) - (a->integer < b->integer);
    if (storage == STORAGE_INTERVAL)
        return (a->interval.months > b->interval.months) - (a->interval.months < b->interval.months);
    return 0;
}

int entries_break_tie(const Aggregate *aggregate, const Entry *a, const Entry *b) {
    const Entry *left = aggregate->flip ? b : a, *right = aggregate->flip ? a : b;
    if (!aggregate->call.function->has_value) {
        return aggregate->storage <= STORAGE_DOUBLE ? 0
                                                    : compare_totally(aggregate->storage, &left->value, &right->value);
    }
    int order = aggregate->has_wide_key ? values_compare(aggregate->storage, &left->key, &right->key) : 0;
    if (order) return order;
    order = a->is_null || b->is_null ? b->is_null - a->is_null
                                     : compare_totally(aggregate->value_storage, &b->value, &a->value);
    /* Entries that tie are then the same bytes as partials. */
    return order || !aggregate->has_wide_key ? order : compare_totally(aggregate->storage, &a->key, &b->key);
}

static bool copy_text(Context *cx, Pool *pool, Text *text) {
    if (text->length <= TEXT_INLINE) return true;
    char *copy = pool_take(cx, pool, text->length);
    TRY(copy);
    text->pointer = memcpy(copy, text->pointer, text->length);
    return true;
}

static void free_text(Pool *pool, const Text *text) {
    if (text->length > TEXT_INLINE) pool_give(pool, (void *)text->pointer, text->length);
}

static bool has_text_key(const Aggregate *aggregate) {
    return aggregate->has_wide_key && aggregate->storage == STORAGE_TEXT;
}

bool entry_copy_texts(Context *cx, Aggregate *aggregate, Entry *entry) {
    if (aggregate->value_storage == STORAGE_TEXT) TRY(copy_text(cx, &aggregate->pool, &entry->value.text));
    return !has_text_key(aggregate) || copy_text(cx, &aggregate->pool, &entry->key.text);
}

void entry_free_texts(Aggregate *aggregate, Entry *entry) {
    if (aggregate->value_storage == STORAGE_TEXT) free_text(&aggregate->pool, &entry->value.text);
    if (has_text_key(aggregate)) free_text(&aggregate->pool, &entry->key.text);
}

bool entry_emit_any(Context *cx, Aggregate *aggregate, const Entry *entry, Column *out, size_t at) {
    if (aggregate->gives_packed) {
        return entry_pack(cx, aggregate, entry, &aggregate->packed) && family_emit_packed(cx, aggregate, out, at);
    }
    if (entry->is_null) return emit_null(out, at);
    const Value *value = &entry->value;
    if (aggregate->value_storage == STORAGE_TEXT)
        return column_set_text(cx, out, at, text_bytes(&value->text), value->text.length);
    size_t width = type_width(out->type);
    memcpy((char *)out->values + at * width, value, width);
    return true;
}

bool entry_pack(Context *cx, const Aggregate *aggregate, const Entry *entry, Bytes *out) {
    TRY(PACK(cx, out, entry->rank) && PACK(cx, out, entry->is_null));
    TRY(pack_value(cx, out, aggregate->value_storage, &entry->value));
    return !aggregate->has_wide_key || pack_value(cx, out, aggregate->storage, &entry->key);
}

bool entry_unpack(Context *cx, const Aggregate *aggregate, Unpacker *in, Entry *view) {
    uint8_t is_null;
    TRY(UNPACK(cx, in, view->rank) && UNPACK(cx, in, is_null));
    view->is_set = true;
    view->is_null = is_null != 0;
    TRY(unpack_value(cx, in, aggregate->value_storage, &view->value));
    return !aggregate->has_wide_key || unpack_value(cx, in, aggregate->storage, &view->key);
}
