/* median and the quantiles. They are exact, so they keep every live value. */
#include <math.h>

#include "expr/aggregate/multiset.h"
#include "expr/aggregate/ring.h"

/* The result lies `weight` of the way from the value that has `rank` lesser ones to the next. */
typedef struct Position {
    size_t rank;
    double weight;
} Position;

static Position position_of(const AggregateCall *call, size_t size) {
    double count = (double)size;
    if (!aggregate_interpolates(call)) {
        /* The first value that covers the fraction. Dividing back undoes a product such as 0.07 * 100 > 7. */
        double covered = ceil(count * call->fraction);
        if (covered > 0 && (covered - 1) / count >= call->fraction) covered--;
        return (Position){covered > 0 ? (size_t)covered - 1 : 0, 0};
    }
    double place = (count - 1) * call->fraction;
    size_t rank = (size_t)place;
    return (Position){rank, place - (double)rank};
}

static double number_of(Type type, const Value *value) {
    if (type.id != TYPE_DECIMAL) return type_is_integer(type) ? (double)value->integer : value->real;
    Exact digits;
    Divisor divisor = {0};
    exact_from_integer(&digits, value->decimal);
    divisor_scale(&divisor, type.scale);
    return exact_divide(&digits, &divisor);
}

static double numbers_between(Type type, const Value *below, const Value *above, double weight) {
    double low = number_of(type, below), high = number_of(type, above);
    if (weight == 0 || low == high) return low;
    if (type.id == TYPE_DECIMAL && weight == 0.5) {
        /* Exact, so that the median of two decimals is their avg. */
        Exact sum, term;
        Divisor divisor = {1, {2}};
        exact_from_integer(&sum, below->decimal);
        exact_from_integer(&term, above->decimal);
        exact_add(&sum, &term);
        divisor_scale(&divisor, type.scale);
        return exact_divide(&sum, &divisor);
    }
    double result = low * (1 - weight) + high * weight;
    if (isnan(result)) return NAN;
    return result < low ? low : MIN(result, high);
}

static Int128 ticks_between(Int128 low, Int128 high, double weight) {
    Int128 step = (Int128)round((double)(high - low) * weight);
    return MIN(low + step, high);
}

static Interval intervals_between(Interval low, Interval high, double weight) {
    if (weight == 0) return low;
    Int128 length = ticks_between(interval_length(low), interval_length(high), weight);
    if (length == interval_length(low)) return low;
    if (length == (int64_t)length) return (Interval){.ticks = (int64_t)length};
    return (Interval){(int64_t)(length % (30 * TICKS_PER_DAY)), (int64_t)(length / (30 * TICKS_PER_DAY))};
}

static bool emit_between(Context *cx, Aggregate *aggregate, const Entry *below, const Entry *above, double weight,
                         Column *out, size_t at) {
    Type type = aggregate->call.args[0];
    if (!aggregate_interpolates(&aggregate->call)) return entry_emit(cx, aggregate, below, out, at);
    if (type_is_numeric(type)) {
        out->doubles[at] = numbers_between(type, &below->value, &above->value, weight);
    } else if (type.id == TYPE_INTERVAL) {
        out->intervals[at] = intervals_between(below->value.interval, above->value.interval, weight);
    } else {
        out->ints[at] = (int64_t)ticks_between(below->value.integer, above->value.integer, weight);
    }
    return true;
}

static inline bool finish_set(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    Tree set = *(Tree *)state;
    if (!set) return emit_null(out, at);
    Position position = position_of(&aggregate->call, multiset_size(aggregate, set));
    const Entry *below = multiset_at(aggregate, set, position.rank);
    const Entry *above = position.weight > 0 ? multiset_at(aggregate, set, position.rank + 1) : below;
    return emit_between(cx, aggregate, below, above, position.weight, out, at);
}

static bool run_set(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work,
                 (Kernel){sizeof(Tree), multiset_update, finish_set, .release = multiset_release,
                          .look_ahead = multiset_look_ahead});
}

const Family quantile_set_family = {sizeof(Tree), run_set, multiset_save, multiset_merge};

/* Where no row leaves, most groups are finished once, and a list with one selection is far cheaper than a tree.
 * A group that is finished again moves its list to the tree. */
typedef struct QuantileList {
    _Alignas(16) Ring ranks; /* its head stays zero */
    Tree set;
    bool was_finished;
} QuantileList;

static Entry entry_of_rank(const Aggregate *aggregate, uint64_t rank) {
    return (Entry){
        .rank = rank, .is_set = true, .value.decimal = word_of_rank(rank, aggregate->storage == STORAGE_DOUBLE)};
}

/* Puts the `wanted`-th least in its place, with none greater before it and none less after. Each pass halves the
 * range of the values, so no input takes more than 64. */
static void select_rank(uint64_t *ranks, size_t count, size_t wanted) {
    for (size_t first = 0, end = count;;) {
        uint64_t least = UINT64_MAX, most = 0;
        for (size_t i = first; i < end; i++) {
            least = MIN(least, ranks[i]);
            most = MAX(most, ranks[i]);
        }
        if (least == most) return;
        uint64_t pivot = least + (most - least) / 2;
        size_t split = first;
        for (size_t i = first; i < end; i++) {
            uint64_t rank = ranks[i];
            ranks[i] = ranks[split];
            ranks[split] = rank;
            split += rank <= pivot;
        }
        *(wanted < split ? &end : &first) = split;
    }
}

static bool append_rank(Context *cx, Aggregate *aggregate, QuantileList *list, uint64_t rank) {
    uint64_t *last = ring_push(cx, &aggregate->pool, &list->ranks, WORD_RING);
    TRY(last);
    *last = rank;
    return true;
}

static inline bool update_list(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    (void)sign;
    return append_rank(cx, aggregate, state, entry_rank(aggregate, work, row));
}

static inline bool finish_list(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    QuantileList *list = state;
    uint64_t *ranks = ring_items(&list->ranks);
    size_t count = list->ranks.length;
    if (list->was_finished || list->set || count == 0) {
        for (size_t i = 0; i < count; i++) {
            Entry entry = entry_of_rank(aggregate, ranks[i]);
            TRY(multiset_change(cx, aggregate, &list->set, &entry, 1));
        }
        ring_clear(&aggregate->pool, &list->ranks, WORD_RING);
        return finish_set(cx, aggregate, &list->set, out, at);
    }
    list->was_finished = true;
    Position position = position_of(&aggregate->call, count);
    select_rank(ranks, count, position.rank);
    uint64_t next = ranks[count - 1];
    for (size_t i = position.rank + 1; i < count; i++) next = MIN(next, ranks[i]);
    Entry below = entry_of_rank(aggregate, ranks[position.rank]), above = entry_of_rank(aggregate, next);
    return emit_between(cx, aggregate, &below, &above, position.weight, out, at);
}

static inline void release_list(Aggregate *aggregate, void *state) {
    QuantileList *list = state;
    ring_clear(&aggregate->pool, &list->ranks, WORD_RING);
    multiset_release(aggregate, &list->set);
}

static bool run_list(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work,
                 (Kernel){sizeof(QuantileList), update_list, finish_list, .release = release_list});
}

/* The length of the list, its ranks, and then the tree. */
static bool save_list(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    const QuantileList *list = state;
    if (!list->ranks.length && !list->set) return true;
    TRY(PACK(cx, out, list->ranks.length));
    TRY(bytes_append(cx, out, ring_items(&list->ranks), list->ranks.length * sizeof(uint64_t)));
    return multiset_save(cx, aggregate, &list->set, out);
}

static bool merge_list(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    QuantileList *list = state;
    uint32_t count;
    TRY(UNPACK(cx, in, count));
    for (uint64_t rank; count > 0; count--) TRY(UNPACK(cx, in, rank) && append_rank(cx, aggregate, list, rank));
    while (in->left) TRY(multiset_merge(cx, aggregate, &list->set, in, sign));
    return true;
}

const Family quantile_list_family = {sizeof(QuantileList), run_list, save_list, merge_list};
