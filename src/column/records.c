#include "column/records.h"

enum { CACHE_LINE = 64 };

size_t records_add_field(Records *records, size_t size) {
    size_t alignment = MIN(size & -size, 16), at = (records->size + alignment - 1) & -alignment;
    records->size = at + size;
    return at;
}

/* No record straddles more cache lines than it must. */
static size_t stride_of(const Records *records) {
    size_t stride = sizeof(uint64_t);
    while (stride < records->size) stride += MIN(stride, CACHE_LINE);
    return stride;
}

bool records_reserve(Context *cx, Records *records, size_t limit) {
    if (limit > records->capacity) {
        size_t before = (size_t)(records->items - records->block), used = records->limit * records->stride;
        size_t capacity = MAX(limit, records->capacity + records->capacity / 2);
        records->stride = stride_of(records);
        TRY(mem_grow(cx, &records->block, capacity * records->stride + CACHE_LINE));
        size_t lead = -(uintptr_t)records->block & (CACHE_LINE - 1);
        records->items = records->block + lead;
        records->capacity = capacity;
        if (lead != before) memmove(records->items, records->block + before, used);
        if (lead < before) memset(records->items + used, 0, before - lead);
    }
    records->limit = MAX(records->limit, limit);
    return true;
}

void records_free(Records *records) {
    mem_free(records->block);
    *records = (Records){0};
}

bool members_init(Context *cx, Members *members, Records *records, const Type *types, size_t count) {
    for (size_t c = 0; c < count; c++)
        TRY(vec_push(cx, members, (Member){.type = types[c], .null_at = records_add_field(records, 1)}));
    FOR_EACH (member, *members) member->at = records_add_field(records, type_width(member->type));
    return true;
}

void members_free(Members *members) {
    FOR_EACH (member, *members) pool_free(&member->pool);
    vec_free(members);
}

static Text *text_at(const Member *member, const Records *records, size_t slot) {
    return (Text *)(records->items + slot * records->stride + member->at);
}

static bool read_text(Context *cx, const Text *text, Column *out, size_t at) {
    out->texts[at] = *text;
    return text->length <= TEXT_INLINE || column_set_text(cx, out, at, text->pointer, text->length);
}

/* Runs a loop, written as a macro of a type, an offset, values to write and values to read into, first for the values
 * of a member that is not text and then for its flags. */
#define FOR_PARTS(LOOP, values, out)                                                                                   \
    do {                                                                                                               \
        if (type_width(member->type) == 8) {                                                                           \
            LOOP(int64_t, member->at, (values)->ints, (out)->ints);                                                    \
        } else if (type_storage(member->type) != STORAGE_TEXT) {                                                       \
            LOOP(Int128, member->at, (values)->decimals, (out)->decimals);                                             \
        }                                                                                                              \
        if (!member->has_nulls) break;                                                                                 \
        AUTO_FREE uint8_t *none = (values)->nulls ? NULL : mem_zalloc(cx, (values)->length);                           \
        TRY(none || (values)->nulls);                                                                                  \
        LOOP(uint8_t, member->null_at, none ? none : (values)->nulls, (out)->null_space);                              \
        if (memchr((out)->null_space, 1, (out)->length)) (out)->nulls = (out)->null_space;                             \
    } while (0)

#define EXCHANGE(T, offset, source, target)                                                                            \
    do {                                                                                                               \
        __typeof__(T) *restrict to = (target);                                                                         \
        const T *from = (source);                                                                                      \
        char *fields = records->items + (offset);                                                                      \
        for (size_t i = 0, stride = records->stride; i < count; i++) {                                                 \
            __typeof__(T) *kept = (T *)(fields + slots[i] * stride);                                                   \
            to[i] = *kept;                                                                                             \
            *kept = from[i];                                                                                           \
        }                                                                                                              \
    } while (0)

static Column *exchange(Context *cx, Member *member, const Records *records, const Slot *slots, const Column *values,
                        size_t count) {
    AUTO_COLUMN Column *old = column_new(cx, member->type, count);
    if (!old || count == 0) return MOVE(old);
    for (size_t i = 0; type_storage(member->type) == STORAGE_TEXT && i < count; i++) {
        Text *kept = text_at(member, records, slots[i]);
        TRY(read_text(cx, kept, old, i) && text_keep(cx, &member->pool, kept, &values->texts[i]));
    }
    member->has_nulls |= values->nulls != NULL;
    FOR_PARTS(EXCHANGE, values, old);
    return MOVE(old);
}

/* Whether a visit writes cannot be predicted, so it is the address to read that is chosen. */
#define VISIT(T, offset, source, target)                                                                               \
    do {                                                                                                               \
        __typeof__(T) *restrict to = (target);                                                                         \
        uintptr_t from = (uintptr_t)(source);                                                                          \
        char *fields = records->items + (offset);                                                                      \
        for (size_t i = 0, stride = records->stride; i < count; i++) {                                                 \
            SlotVisit visit = visits[i];                                                                               \
            __typeof__(T) *kept = (T *)(fields + visit.slot * stride);                                                 \
            const void *given;                                                                                         \
            __asm__("" : "=r"(given) : "0"(from + visit.row * sizeof(T))); /* or gcc would branch */                   \
            to[visit.place] = *kept = *(const T *)(visit.row == ROW_NONE ? kept : given);                              \
        }                                                                                                              \
    } while (0)

Column *member_visit(Context *cx, Member *member, const Records *records, const SlotVisit *visits, size_t count,
                     const Column *values, size_t length) {
    AUTO_COLUMN Column *out = column_new(cx, member->type, length + 1);
    const Column nothing = {0};
    TRY(out);
    out->length = length;
    if (count == 0) return MOVE(out);
    if (!values) values = &nothing;
    for (size_t i = 0; type_storage(member->type) == STORAGE_TEXT && i < count; i++) {
        Text *kept = text_at(member, records, visits[i].slot);
        if (visits[i].row != ROW_NONE) TRY(text_keep(cx, &member->pool, kept, &values->texts[visits[i].row]));
        if (i + 1 == count || visits[i + 1].place != visits[i].place) TRY(read_text(cx, kept, out, visits[i].place));
    }
    member->has_nulls |= values->nulls != NULL;
    FOR_PARTS(VISIT, values, out);
    return MOVE(out);
}

Column *member_read(Context *cx, const Member *member, const Records *records, const Slot *slots, size_t count) {
    AUTO_FREE SlotVisit *visits = mem_alloc(cx, count * sizeof *visits);
    TRY(visits);
    for (Row i = 0; i < count; i++) visits[i] = (SlotVisit){slots[i], ROW_NONE, i};
    Member unchanged = *member;
    return member_visit(cx, &unchanged, records, visits, count, NULL, count);
}

bool member_write(Context *cx, Member *member, const Records *records, const Slot *slots, const Column *values,
                  size_t count) {
    AUTO_COLUMN Column *old = exchange(cx, member, records, slots, values, count);
    return old;
}

static bool is_plain_word(const Member *member, const Column *values) {
    return type_width(member->type) == 8 && !member->has_nulls && !values->nulls;
}

/* Reaching a record costs more than the exchange itself. */
static void exchange_two(const Member *members, const Records *records, const Slot *slots, Column *const *values,
                         size_t count, Column **old) {
    const int64_t *first = values[0]->ints, *second = values[1]->ints;
    int64_t *restrict old_first = old[0]->ints, *restrict old_second = old[1]->ints;
    char *fields = records->items + members[0].at;
    for (size_t i = 0, stride = records->stride; i < count; i++) {
        int64_t *kept = (int64_t *)(fields + slots[i] * stride);
        old_first[i] = kept[0];
        old_second[i] = kept[1];
        kept[0] = first[i];
        kept[1] = second[i];
    }
}

bool members_exchange(Context *cx, Members *members, const Records *records, const Slot *slots, Column *const *values,
                      size_t count, Column **old) {
    for (size_t c = 0; c < members->count; c++) {
        Member *member = &members->items[c];
        if (c + 1 < members->count && is_plain_word(member, values[c]) && is_plain_word(member + 1, values[c + 1])) {
            TRY((old[c] = column_new(cx, member->type, count)) && (old[c + 1] = column_new(cx, member[1].type, count)));
            exchange_two(member, records, slots, values + c, count, old + c);
            c++;
        } else {
            TRY(old[c] = exchange(cx, member, records, slots, values[c], count));
        }
    }
    return true;
}
