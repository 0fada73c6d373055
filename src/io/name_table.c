#include "io/name_table.h"

#include "column/text_scan.h"

void name_table_free(NameTable *table) {
    vec_free(&table->names);
    mem_free(table->slots);
    arena_free(&table->arena);
    *table = (NameTable){0};
}

static size_t first_slot(const NameTable *table, const char *text, size_t length) {
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++) hash = (hash ^ (uint8_t)to_lower(text[i])) * UINT64_C(0x9E3779B97F4A7C15);
    return (hash >> 32) & (table->slot_count - 1);
}

static bool equal_in_any_case(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++) TRY(to_lower(a[i]) == to_lower(b[i]));
    return true;
}

uint32_t name_table_find(const NameTable *table, const char *text, size_t length, bool any_case) {
    if (!table->slots) return NAME_NONE;
    size_t slot = first_slot(table, text, length);
    for (; table->slots[slot]; slot = (slot + 1) & (table->slot_count - 1)) {
        const TableName *name = &table->names.items[table->slots[slot] - 1];
        if (name->length != length) continue;
        if (any_case ? equal_in_any_case(name->text, text, length) : memcmp(name->text, text, length) == 0) break;
    }
    return table->slots[slot] - 1;
}

static void place(NameTable *table, size_t number) {
    size_t slot = first_slot(table, table->names.items[number].text, table->names.items[number].length);
    while (table->slots[slot]) slot = (slot + 1) & (table->slot_count - 1);
    table->slots[slot] = (uint32_t)number + 1;
}

bool name_table_add(Context *cx, NameTable *table, const char *text, size_t length) {
    if (2 * table->names.count >= table->slot_count) {
        size_t slot_count = MAX(32, 2 * table->slot_count);
        uint32_t *slots = mem_zalloc(cx, slot_count * sizeof *slots);
        TRY(slots);
        mem_free(table->slots);
        table->slots = slots;
        table->slot_count = slot_count;
        for (size_t i = 0; i < table->names.count; i++) place(table, i);
    }
    char *copy = arena_bytes(cx, &table->arena, length + 1);
    TRY(copy);
    memcpy(copy, text, length);
    copy[length] = '\0';
    TRY(vec_push(cx, &table->names, (TableName){copy, length}));
    place(table, table->names.count - 1);
    return true;
}

bool name_table_add_distinct(Context *cx, NameTable *table, const char *text, size_t length) {
    AUTO_VEC Bytes name = {0};
    TRY(length && *text ? bytes_printf(cx, &name, "%.*s", (int)length, text)
                        : bytes_printf(cx, &name, "column%zu", table->names.count + 1));
    size_t stem = name.count;
    /* After many repeats the column's own number serves, so that a header of one name is not quadratic. */
    for (size_t repeat = 2; name_table_find(table, name.items, name.count, true) != NAME_NONE; repeat++) {
        if (repeat == 100) repeat = MAX(repeat, table->names.count + 1);
        name.count = stem;
        TRY(bytes_printf(cx, &name, "_%zu", repeat));
    }
    return name_table_add(cx, table, name.items, name.count);
}
