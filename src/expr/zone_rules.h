/* What is computed in a time zone and then stored goes out of date when tzdata changes that zone. */
#pragma once

#include "expr/expr.h"

/* The argument that names the call's time zone, or NULL. */
const Expr *expr_zone(const Expr *call);

/* A hash of the rules of the zones that it names, and of its constant times, which may have been worked out in one. It
 * is 0 with neither, and for NULL. */
uint64_t expr_zone_rules(const Expr *expr);
/* A zone in it that is not constant, and so is not in that hash; or NULL. Accepts NULL. */
const Expr *expr_varying_zone(const Expr *expr);
