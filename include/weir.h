/* Weir: SQL over event streams. */
#ifndef WEIR_H
#define WEIR_H

typedef enum WeirStatus {
    WEIR_OK,
    WEIR_ERROR_SYNTAX,    /* the text is not SQL */
    WEIR_ERROR_QUERY,     /* the SQL has no meaning: an unknown name, a wrong type */
    WEIR_ERROR_DATA,      /* a bad row, or an expression that fails on one */
    WEIR_ERROR_IO,        /* a file cannot be read or written */
    WEIR_ERROR_MEMORY,    /* past the budget, or out of memory */
    WEIR_ERROR_CANCELLED, /* stopped on request */
    WEIR_ERROR_USAGE,     /* a call or a setting is wrong */
    WEIR_ERROR_INTERNAL,  /* a fault in Weir */
} WeirStatus;

#endif
