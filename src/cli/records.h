/* Results as CSV, TSV or JSON Lines on standard output. */
#pragma once

#include "weir.h"

WeirStatus print_records(WeirConnection *connection, WeirResult *result, const char *format, WeirError *error);
