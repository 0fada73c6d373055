/* The aggregate functions: their names, their types, and which family holds their state. */
#include "base/name.h"
#include "expr/aggregate/family.h"

static const AggregateFunction functions[] = {
    {"count", .operation = OPERATION_COUNT},
    {"sum", .operation = OPERATION_SUM},
    {"avg", OPERATION_SUM, .is_mean = true},
    {"min", OPERATION_EXTREME, .is_least = true},
    {"max", .operation = OPERATION_EXTREME},
    {"arg_min", OPERATION_EXTREME, .is_least = true, .has_value = true},
    {"arg_max", OPERATION_EXTREME, .has_value = true},
    {"bool_and", OPERATION_EXTREME, .is_least = true, .is_logical = true},
    {"bool_or", OPERATION_EXTREME, .is_logical = true},
    {"var_pop", .operation = OPERATION_VARIANCE},
    {"var_samp", OPERATION_VARIANCE, .is_sample = true},
    {"variance", OPERATION_VARIANCE, .is_sample = true},
    {"stddev_pop", OPERATION_VARIANCE, .is_root = true},
    {"stddev_samp", OPERATION_VARIANCE, .is_sample = true, .is_root = true},
    {"stddev", OPERATION_VARIANCE, .is_sample = true, .is_root = true},
    {"median", OPERATION_QUANTILE, .may_interpolate = true},
    {"quantile", OPERATION_QUANTILE, .takes_fraction = true, .may_interpolate = true},
    {"quantile_cont", OPERATION_QUANTILE, .takes_fraction = true, .may_interpolate = true, .must_interpolate = true},
    {"quantile_disc", OPERATION_QUANTILE, .takes_fraction = true},
};

const AggregateFunction *aggregate_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (name_equal(name, functions[i].name)) return &functions[i];
    }
    return NULL;
}

const char *aggregate_name(const AggregateFunction *function) {
    return function->name;
}

const char *aggregate_name_at(size_t index) {
    return index < COUNT_OF(functions) ? functions[index].name : NULL;
}

bool aggregate_takes_fraction(const AggregateFunction *function) {
    return function->takes_fraction;
}

bool aggregate_counts(const AggregateCall *call) {
    return call->function->operation == OPERATION_COUNT;
}

bool aggregate_merges(const AggregateCall *call) {
    return !call->distinct && call->function->operation != OPERATION_QUANTILE;
}

const AggregateFunction *aggregate_partial_of(const AggregateFunction *function) {
    const AggregateFunction *first = functions;
    while (first->operation != function->operation || first->is_least != function->is_least ||
           first->has_value != function->has_value)
        first++;
    return first;
}

bool aggregate_subtracts(const AggregateCall *call) {
    return aggregate_merges(call) && call->function->operation != OPERATION_EXTREME;
}

Type aggregate_partial_type(const AggregateCall *call) {
    if (aggregate_counts(call)) return TYPE(BIGINT);
    return call->function->operation == OPERATION_EXTREME && !call->function->has_value ? call->args[0] : TYPE(TEXT);
}

bool aggregate_interpolates(const AggregateCall *call) {
    Type type = call->args[0];
    bool is_time =
        type.id == TYPE_DATE || type.id == TYPE_TIME || type.id == TYPE_TIMESTAMP || type.id == TYPE_INTERVAL;
    return call->function->may_interpolate && (type_is_numeric(type) || is_time);
}

static bool refuse_type(Context *cx, const AggregateCall *call, const char *wanted) {
    const char *name = call->function->name;
    error_set(cx, WEIR_ERROR_QUERY, call->span, NULL, "%s needs %s, but its argument is %s", name, wanted,
              type_name(call->args[0]).text);
    if (call->function->is_logical) {
        error_hint(cx, "give it a condition, as in %s(x > 0)", name);
    } else if (call->function->must_interpolate) {
        error_hint(cx, "quantile_disc picks one of the values, of any type");
    } else if (call->args[0].id == TYPE_BOOLEAN) {
        error_hint(cx, "to take true as 1, write %s(CAST(x AS INTEGER))", name);
    } else if (type_storage(call->args[0]) == STORAGE_TEXT) {
        error_hint(cx, "convert it, as in %s(CAST(x AS DOUBLE))", name);
    }
    return false;
}

static bool check_arity(Context *cx, const AggregateCall *call) {
    const AggregateFunction *function = call->function;
    if (call->arg_count == (function->has_value ? 2 : 1)) return true;
    if (call->arg_count == 0 && aggregate_counts(call) && !call->distinct) return true;
    const char *usage = function->has_value ? "value, key" : function->takes_fraction ? "value, 0.9" : "value";
    error_set(cx, WEIR_ERROR_QUERY, call->span, NULL, "%s takes %s", function->name,
              function->has_value || function->takes_fraction ? "two arguments" : "one argument");
    error_hint(cx, "write %s(%s)", function->name, usage);
    return false;
}

static bool resolve_sum(Context *cx, AggregateCall *call) {
    Type type = call->args[0];
    if (type.id == TYPE_INTERVAL) {
        call->result = type;
    } else if (!type_is_numeric(type)) {
        return refuse_type(cx, call, "numbers or intervals");
    } else if (call->function->is_mean || type_storage(type) == STORAGE_DOUBLE) {
        call->result = TYPE(DOUBLE);
    } else {
        call->result = type_is_integer(type) ? TYPE(BIGINT) : (Type){TYPE_DECIMAL, DECIMAL_DIGITS, type.scale};
    }
    return true;
}

static bool resolve_extreme(Context *cx, AggregateCall *call) {
    if (call->function->is_logical && call->args[0].id != TYPE_BOOLEAN) return refuse_type(cx, call, "a BOOLEAN");
    call->distinct = false; /* repeats change nothing */
    call->result = call->args[call->function->has_value];
    return true;
}

static bool resolve_quantile(Context *cx, AggregateCall *call) {
    if (!call->function->takes_fraction) call->fraction = 0.5;
    if (!(call->fraction >= 0 && call->fraction <= 1)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, call->span, "the 90th percentile is 0.9",
                  "the fraction of %s must be from 0 to 1, not %g", call->function->name, call->fraction);
    }
    bool interpolates = aggregate_interpolates(call);
    if (!interpolates && call->function->must_interpolate) return refuse_type(cx, call, "numbers or times");
    if (interpolates && call->args[0].id == TYPE_DATE) call->args[0] = TYPE(TIMESTAMP);
    call->result = interpolates && type_is_numeric(call->args[0]) ? TYPE(DOUBLE) : call->args[0];
    return true;
}

bool aggregate_resolve(Context *cx, AggregateCall *call) {
    TRY(check_arity(cx, call));
    if (call->arg_count && call->args[0].id == TYPE_NULL) {
        call->args[0] = call->function->is_logical ? TYPE(BOOLEAN) : TYPE(BIGINT);
    }
    switch (call->function->operation) {
    case OPERATION_COUNT: call->result = TYPE(BIGINT); return true;
    case OPERATION_SUM: return resolve_sum(cx, call);
    case OPERATION_EXTREME: return resolve_extreme(cx, call);
    case OPERATION_QUANTILE: return resolve_quantile(cx, call);
    default: call->result = TYPE(DOUBLE); return type_is_numeric(call->args[0]) || refuse_type(cx, call, "numbers");
    }
}

const Family *aggregate_family(const AggregateCall *call, Removal removal) {
    Storage storage = type_storage(call->args[0]);
    bool is_word = storage <= STORAGE_DOUBLE, has_value = call->function->has_value;
    switch (call->function->operation) {
    case OPERATION_COUNT: return &count_family;
    case OPERATION_SUM:
        if (storage == STORAGE_DOUBLE) return &double_sum_family;
        return storage == STORAGE_INTERVAL ? &interval_sum_family : &integer_sum_family;
    case OPERATION_EXTREME:
        if (removal == REMOVAL_ANY)
            return has_value && storage == STORAGE_INT ? &extreme_run_family : &extreme_set_family;
        if (is_word && !has_value) return removal == REMOVAL_NEVER ? &best_word_family : &word_ladder_family;
        if (removal == REMOVAL_IN_ORDER) return &entry_queue_family;
        return has_value && !is_word ? &best_wide_entry_family : &best_entry_family;
    case OPERATION_QUANTILE: return is_word && removal == REMOVAL_NEVER ? &quantile_list_family : &quantile_set_family;
    default: return &variance_family;
    }
}
