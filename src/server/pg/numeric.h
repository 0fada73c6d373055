/* The binary format of NUMERIC: groups of four digits, counted outwards from the point. */
#pragma once

#include "server/pg/message.h"

/* False if no DECIMAL could hold it. */
bool numeric_to_text(Message *field, Buffer *out);
/* The text is that of a DECIMAL. */
void numeric_from_text(const char *text, size_t length, Buffer *out);
