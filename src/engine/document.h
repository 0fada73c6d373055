/* SQL text with its syntax trees, shared by the script that runs it and the names that it declares. */
#pragma once

#include "sql/ast.h"

typedef struct Document {
    size_t references;
    struct Document **graveyard, *next_dead;
    Arena arena;
    Script script;
    AstStatements statements;
    AstStatements waiting_sinks; /* declared, and not yet started */
    unsigned flags;              /* WeirScriptFlags */
    uint64_t changed_rows;       /* by the statement that ran last */
} Document;

/* Copies the text, and parses nothing. When its last reference goes, it joins the list at `graveyard`. */
Document *document_new(Context *cx, Document **graveyard, const char *name, const char *text, size_t length);
Document *document_retain(Document *document); /* both accept NULL */
void document_release(Document *document);
void document_free(Document *document);

static inline void document_cleanup(Document **document) {
    document_release(*document);
}
#define AUTO_DOCUMENT CLEANUP(document_cleanup)

/* `SELECT * FROM name`, in cx->arena. */
AstQuery *select_all(Context *cx, AstName name);
