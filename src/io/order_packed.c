#include "io/order_packed.h"

#include "column/segment.h"

typedef struct PackedRun {
    Blocks blocks;
    Vec(char *) segments;
    size_t read;
} PackedRun;

static bool run_next(Blocks *blocks, Context *cx, Batch **block) {
    PackedRun *run = (PackedRun *)blocks;
    *block = NULL;
    if (run->read == run->segments.count) return true;
    char **next = &run->segments.items[run->read++];
    AUTO_FREE char *segment = MOVE(*next);
    return (*block = segment_decode(cx, segment, mem_size(segment), NULL));
}

static void run_close(Blocks *blocks) {
    PackedRun *run = (PackedRun *)blocks;
    FOR_EACH (segment, run->segments) mem_free(*segment);
    vec_free(&run->segments);
    mem_free(run);
}

Blocks *packed_run_new(Context *cx) {
    PackedRun *run = mem_alloc(cx, sizeof *run);
    TRY(run);
    *run = (PackedRun){.blocks = {run_next, run_close}};
    return &run->blocks;
}

bool packed_run_add(Context *cx, Blocks *run, const void *segment, size_t size) {
    PackedRun *self = (PackedRun *)run;
    char *copy = vec_reserve(cx, &self->segments, 1) ? mem_alloc(cx, size) : NULL;
    TRY(copy);
    self->segments.items[self->segments.count++] = memcpy(copy, segment, size);
    return true;
}
