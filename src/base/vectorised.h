/* Plain loops, compiled once for any machine and once for AVX2, which is picked when the processor has it. */
#pragma once

#include "base/context.h"

/* Begins the definition of a static function that returns a value; `arguments` names its `parameters` again:
 *     VECTORISED(bool, all_zero, (const int *values, size_t count), (values, count)) { … }
 * Another such function may call all_zero_body, which is compiled as its caller is. */
#ifdef __x86_64__
#define VECTORISED(Result, name, parameters, arguments)                                                                \
    ALWAYS_INLINE Result name##_body parameters;                                                                       \
    __attribute__((target("avx2,bmi,bmi2"))) static Result name##_avx2 parameters {                                    \
        return name##_body arguments;                                                                                  \
    }                                                                                                                  \
    static Result name parameters {                                                                                    \
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? name##_avx2 arguments                \
                                                                                : name##_body arguments;               \
    }                                                                                                                  \
    ALWAYS_INLINE Result name##_body parameters
#else
#define VECTORISED(Result, name, parameters, arguments)                                                                \
    ALWAYS_INLINE Result name##_body parameters;                                                                       \
    static Result name parameters {                                                                                    \
        return name##_body arguments;                                                                                  \
    }                                                                                                                  \
    ALWAYS_INLINE Result name##_body parameters
#endif
