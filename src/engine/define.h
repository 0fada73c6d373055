/* CREATE and DROP. Whatever is created is checked first, and a statement that fails changes no name. */
#pragma once

#include "engine/connection.h"

bool define_create(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
bool define_drop(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
