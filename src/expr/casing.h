/* Letter case in any script, a character at a time, by utf8proc's tables. */
#pragma once

#include "expr/function.h"

typedef enum Casing { LOWER, UPPER, CAPITALISED } Casing;

/* A kernel whose variant is a Casing. */
bool text_recase(Call *call);
/* 0 for empty text. */
int32_t first_code_point(Slice text);
