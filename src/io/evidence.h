/* Type inference. A reading is a type with a style; the evidence of a column is the set of readings that fit all its
 * values so far. Evidence only narrows, and merges in any order, so pieces of a file can be surveyed side by side. */
#pragma once

#include "io/cell.h"

typedef struct Evidence {
    Type declared;     /* TYPE_NULL where it is inferred */
    uint32_t allowed;  /* the readings at the start */
    uint32_t readings; /* those that are left */
    bool has_values, has_nested, has_strays;
    bool has_codes;         /* such as 007, which show that its numbers are names */
    bool has_error_cells;   /* such as #DIV/0!, which stand where a value of any type should be */
    bool differs;           /* two styles fit some value, and read it differently */
    size_t typed, untyped;  /* how many values fit some reading, and how many none */
    size_t numbers;         /* how many are numbers */
    size_t timed;           /* how many are dates or times */
    uint32_t time_readings; /* those that fit all of them */
    /* The value that lost the last reading, or else that set `differs`, or else the first. The line counts from 0
     * within a chunk until the chunk is merged. */
    Excerpt witness;
    const char *file;
    uint64_t line;
} Evidence;

Evidence evidence_start(Type declared, const FileOptions *options);
/* Returns true if the cell became the witness, whose line the caller then sets. */
bool evidence_add(Evidence *evidence, const Cell *cell, const FileOptions *options);
void evidence_merge(Evidence *evidence, const Evidence *later);
/* Whether no further text can change the outcome. */
bool evidence_is_final(const Evidence *evidence);
/* Whether it is TEXT, though two thirds or more of its values are numbers, or are dates or times. */
bool evidence_is_spoilt(const Evidence *evidence);
/* If it is TEXT but most values are dates or times, forgets the others. */
void evidence_forgive_strays(Evidence *evidence);
/* Whether it is a spreadsheet's error, which says nothing of its column's type. */
bool is_error_cell(const Cell *cell);
/* Whether the cell is a value of that type in some style; of any type but text, for TYPE_NULL. */
bool cell_is_typed(const Cell *cell, Type type, const FileOptions *options);

typedef struct Verdict {
    Spelling spelling;
    bool has_strays;   /* values are known not to fit */
    bool is_tentative; /* other styles fit too, so a later value could be read wrongly and not be noticed */
    bool is_ambiguous; /* and they disagree */
    bool is_spoilt;    /* see evidence_is_spoilt */
} Verdict;

/* Decides on all the columns of a file together, as one may show how another writes its numbers and dates.
 * `delimiter` is 0 for JSON. */
void evidence_decide(const Evidence *columns, size_t count, char delimiter, const FileOptions *options,
                     Verdict *verdicts);
