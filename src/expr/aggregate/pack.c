#include "expr/aggregate/pack.h"

/* Every sum of doubles lies within so many limbs of the binary point. */
enum { FARTHEST_LIMB = 17 };

bool unpack_damaged(Context *cx) {
    FAIL(cx, WEIR_ERROR_DATA, "the saved state of an aggregate is damaged");
}

static size_t fixed_size(Storage storage) {
    return storage <= STORAGE_DOUBLE ? sizeof(int64_t) : sizeof(Value);
}

bool pack_value(Context *cx, Bytes *out, Storage storage, const Value *value) {
    if (storage != STORAGE_TEXT) return bytes_append(cx, out, value, fixed_size(storage));
    return PACK(cx, out, value->text.length) && bytes_append(cx, out, text_bytes(&value->text), value->text.length);
}

bool unpack_value(Context *cx, Unpacker *in, Storage storage, Value *value) {
    *value = (Value){.decimal = 0};
    if (storage != STORAGE_TEXT) return unpack(cx, in, value, fixed_size(storage));
    uint32_t length;
    TRY(UNPACK(cx, in, length));
    if (length > in->left) return unpack_damaged(cx);
    value->text = text_view(in->next, length);
    in->next += length;
    in->left -= length;
    return true;
}

bool pack_exact_sum(Context *cx, Bytes *out, const ExactSum *sum) {
    Exact number;
    exact_sum_read(sum, &number);
    int16_t head[] = {(int16_t)(number.count ? number.low : 0),
                      (int16_t)(number.is_negative ? -number.count : number.count)};
    return PACK(cx, out, head) && bytes_append(cx, out, number.limbs, (size_t)number.count * sizeof *number.limbs);
}

bool unpack_exact(Context *cx, Unpacker *in, int power, Exact *number) {
    int16_t head[2];
    TRY(UNPACK(cx, in, head));
    number->low = head[0];
    number->is_negative = head[1] < 0;
    number->count = number->is_negative ? -head[1] : head[1];
    if (number->low < -power * FARTHEST_LIMB || number->low + number->count > power * FARTHEST_LIMB)
        return unpack_damaged(cx);
    return unpack(cx, in, number->limbs, (size_t)number->count * sizeof *number->limbs);
}
