#include "expr/zone_rules.h"

#include <stdio.h>
#include <xxhash.h>

#include "shim/zone.h"

enum { LONGEST_NAME = 255 };

static uint64_t rules_of(const Text *zone_name) {
    char name[LONGEST_NAME + 1];
    (void)snprintf(name, sizeof name, "%.*s", (int)zone_name->length, text_bytes(zone_name));
    const Zone *zone = shim_zone_load(name);
    uint64_t hash = 0;
    for (int64_t at = TICK_MIN / TICKS_PER_SECOND; zone && at < TICK_MAX / TICKS_PER_SECOND;
         at = shim_zone_next_jump(zone, at)) {
        const int64_t from[] = {at, shim_zone_offset(zone, at)};
        hash = XXH3_64bits_withSeed(from, sizeof from, hash);
    }
    return hash;
}

uint64_t expr_zone_rules(const Expr *expr) {
    if (!expr || expr->kind == EXPR_COLUMN) return 0;
    if (expr->kind == EXPR_CONSTANT) {
        bool is_time = !expr->is_null && (expr->type.id == TYPE_DATE || expr->type.id == TYPE_TIMESTAMP);
        return is_time ? XXH3_64bits(&expr->value.integer, sizeof expr->value.integer) : 0;
    }
    const Expr *zone = expr_zone(expr);
    uint64_t hash = zone && zone->kind == EXPR_CONSTANT && !zone->is_null ? rules_of(&zone->value.text) : 0;
    for (size_t i = 0; i < expr->arg_count; i++) hash += expr_zone_rules(expr->args[i]);
    return hash;
}

const Expr *expr_varying_zone(const Expr *expr) {
    if (!expr || expr->kind != EXPR_CALL) return NULL;
    const Expr *zone = expr_zone(expr);
    if (zone && zone->kind == EXPR_CONSTANT) zone = NULL;
    for (size_t i = 0; !zone && i < expr->arg_count; i++) zone = expr_varying_zone(expr->args[i]);
    return zone;
}
