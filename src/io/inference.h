/* The columns of an input, gathered from the headers and chunks of all its files. */
#pragma once

#include "io/chunk.h"

typedef struct Inference {
    const FileOptions *options;
    Schema declared;
    bool wants_time;
    bool leaves_empty_untyped; /* a column with no value has the type of NULL, and not TEXT */
    NameTable keys;            /* as the files name them */
    Vec(Evidence) evidence;
    char delimiter;  /* of the first file that has one */
    bool has_header; /* of that file too */
    bool has_mixed_delimiters;

    Schema schema;     /* the latest decision */
    Verdict *verdicts; /* for each of `keys` */
    Arena arena;       /* keeps every schema */
} Inference;

/* Starts from {0}, and copies `declared`. */
bool inference_init(Context *cx, Inference *inference, Schema declared, const FileOptions *options);
void inference_free(Inference *inference);

/* Sets part->columns. A column or a delimiter that is new is added if `may_add`, and otherwise sets *is_new. */
bool inference_match(Context *cx, Inference *inference, Part *part, bool may_add, bool *is_new);
bool inference_merge(Context *cx, Inference *inference, Chunk *chunk);
/* Makes the schema. `is_open` says that values will follow which cannot change it. */
bool inference_decide(Context *cx, Inference *inference, bool is_open, bool *changed);

/* The error for a column that can be read in two ways. */
bool inference_refuse(Context *cx, const Inference *inference, size_t column);
/* See reader_strays. */
const char **inference_strays(Context *cx, const Inference *inference);
/* Adds to the error's message why a column that mostly holds numbers or dates is TEXT. */
void inference_explain(Context *cx, const Inference *inference);
