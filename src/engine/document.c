#include "engine/document.h"

Document *document_new(Context *cx, Document **graveyard, const char *name, const char *text, size_t length) {
    if (length > INT32_MAX) FAIL(cx, WEIR_ERROR_USAGE, "the SQL is longer than 2 GiB");
    AUTO_DOCUMENT Document *document = mem_zalloc(cx, sizeof *document);
    TRY(document);
    document->references = 1;
    document->graveyard = graveyard;
    USE_ARENA(cx, &document->arena);
    TRY(document->script.name = arena_string(cx, name, strlen(name)));
    TRY(document->script.text = arena_string(cx, text, length));
    document->script.length = length;
    return MOVE(document);
}

Document *document_retain(Document *document) {
    if (document) document->references++;
    return document;
}

void document_release(Document *document) {
    if (!document || --document->references) return;
    document->next_dead = *document->graveyard;
    *document->graveyard = document;
}

void document_free(Document *document) {
    arena_free(&document->arena);
    mem_free(document);
}

AstQuery *select_all(Context *cx, AstName name) {
    AstQuery *query = NEW(cx, AstQuery);
    AstFrom *from = NEW(cx, AstFrom);
    AstExpr *star = NEW(cx, AstExpr);
    TRY(query && from && star);
    *star = (AstExpr){.kind = AST_STAR, .span = name.span};
    *from = (AstFrom){.kind = AST_FROM_NAME, .span = name.span, .name = name};
    *query = (AstQuery){.kind = AST_SELECT, .span = name.span, .select.from = from};
    TRY(list_push(cx, &query->select.items, (AstItem){.expr = star}));
    return query;
}
