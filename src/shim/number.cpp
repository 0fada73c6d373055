#include "shim/number.h"

#include <dragonbox/dragonbox.h>
#include <fast_float/fast_float.h>

namespace {

template <typename Real> bool parse(const char *text, const char *end, Real *value) {
    auto result = fast_float::from_chars(text, end, *value);
    return result.ec != std::errc::invalid_argument && result.ptr == end;
}

template <typename Real> ShortestDecimal shortest(Real value) {
    auto decimal = jkj::dragonbox::to_decimal(value, jkj::dragonbox::policy::sign::ignore);
    return {decimal.significand, decimal.exponent};
}

} // namespace

bool shim_parse_double(const char *text, const char *end, double *value) {
    return parse(text, end, value);
}

bool shim_parse_float(const char *text, const char *end, float *value) {
    return parse(text, end, value);
}

ShortestDecimal shim_shortest_double(double value) {
    return shortest(value);
}

ShortestDecimal shim_shortest_float(float value) {
    return shortest(value);
}
