#include "shim/number.h"

#include <charconv>

#include <fast_float/fast_float.h>

namespace {

template <typename Real> bool parse(const char *text, const char *end, Real *value) {
    auto result = fast_float::from_chars(text, end, *value);
    return result.ec != std::errc::invalid_argument && result.ptr == end;
}

template <typename Real> char *format(char *out, char *end, Real value, bool scientific) {
    return std::to_chars(out, end, value, scientific ? std::chars_format::scientific : std::chars_format::fixed).ptr;
}

} // namespace

bool shim_parse_double(const char *text, const char *end, double *value) {
    return parse(text, end, value);
}

bool shim_parse_float(const char *text, const char *end, float *value) {
    return parse(text, end, value);
}

char *shim_format_double(char *out, char *end, double value, bool scientific) {
    return format(out, end, value, scientific);
}

char *shim_format_float(char *out, char *end, float value, bool scientific) {
    return format(out, end, value, scientific);
}
