/* A slot's entries in order, for rows that leave in any order and for quantiles. Equal entries are kept once, with
 * their number. The state is a Tree; the functions that take it as `void *` serve as parts of a family. */
#pragma once

#include "expr/aggregate/entry.h"

/* Adds that many copies of the entry, or removes one for -1. */
bool multiset_change(Context *cx, Aggregate *aggregate, Tree *set, const Entry *view, int64_t copies);
size_t multiset_size(const Aggregate *aggregate, Tree set);
/* The entry that has `rank` lesser ones. */
const Entry *multiset_at(const Aggregate *aggregate, Tree set, size_t rank);
const Entry *multiset_last(const Aggregate *aggregate, Tree set);
/* Reads one entry of what multiset_save wrote, or a partial. */
bool multiset_unpack(Context *cx, const Aggregate *aggregate, Unpacker *in, Entry *view, int64_t *copies);

bool multiset_update(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign);
void multiset_look_ahead(const Aggregate *aggregate, const Work *work, size_t i);
void multiset_release(Aggregate *aggregate, void *state);
bool multiset_save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out);
bool multiset_merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign);
