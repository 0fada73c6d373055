#include "engine/input/relay.h"

typedef struct Relay {
    Blocks blocks;
    Blocks *inner;
    Meter *meter;
    bool stamps;
    Intake intake;
} Relay;

static bool relay_next(Blocks *blocks, Context *cx, Batch **out) {
    Relay *relay = (Relay *)blocks;
    for (*out = NULL;; batch_free(MOVE(*out))) {
        AUTO_BATCH Batch *block = NULL;
        TRY(relay->inner->next(relay->inner, cx, &block));
        if (!block) return true;
        if (relay->meter) relay->meter->done += block->count;
        TRY(*out = relay->stamps ? intake_again(cx, &relay->intake, block) : MOVE(block));
        if ((*out)->count) return true;
    }
}

static void relay_close(Blocks *blocks) {
    Relay *relay = (Relay *)blocks;
    blocks_cleanup(&relay->inner);
    intake_free(&relay->intake);
    mem_free(relay);
}

Blocks *relay_counting(Context *cx, Blocks *inner, Meter *meter) {
    AUTO_BLOCKS Blocks *owned = inner;
    Relay *relay = inner ? mem_alloc(cx, sizeof *relay) : NULL;
    TRY(relay);
    *relay = (Relay){.blocks = {relay_next, relay_close}, .inner = MOVE(owned), .meter = meter};
    return &relay->blocks;
}

Blocks *relay_stamping(Context *cx, Blocks *inner, Meter *meter, const Intake *intake, uint64_t first_row) {
    AUTO_BLOCKS Blocks *blocks = relay_counting(cx, inner, meter);
    Relay *relay = (Relay *)blocks;
    TRY(relay && intake_copy(cx, &relay->intake, intake, first_row));
    relay->stamps = true;
    return MOVE(blocks);
}
