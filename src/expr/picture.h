/* Numbers written by a template of to_char, such as 'FM999,990.00'. */
#pragma once

#include "expr/function.h"

extern const Preparation picture_second;
bool write_picture(Call *call);
