/* A database that serves one partition of a group's topics. It lives in memory and has no log, since the broker has
 * the rows. Its checkpoints are published in a folder that all the group's servers reach, each under the number after
 * the one that it goes on from. Only one server can take a number, and its sinks deliver only what a published
 * checkpoint holds. So whoever else believes that it owns the partition adds nothing to the output. */
#pragma once

#include "engine/service/image.h"

typedef struct Share {
    const char *folder; /* of its checkpoints */
    const char *spill_folder;
    size_t partition, partition_count;
    int64_t version;           /* of the group's definitions */
    uint64_t number;           /* of the checkpoint that it goes on from; 0 for none */
    _Atomic int64_t offset;    /* that the first of its streams had reached there; negative for none */
    _Atomic uint64_t owed;     /* the last position of which a checkpoint of its own has had rows to deliver */
    uint64_t delivered;        /* the folder says that no sink has rows to deliver up to this position */
    _Atomic bool is_fenced;    /* another has published in its place */
    _Atomic bool has_faltered; /* it has lost state that the last checkpoint has, and so must publish no other */
    _Atomic bool is_leaving, is_publishing; /* each side sets its own, and then looks at the other's */
} Share;

/* Makes the folders, and gives the partition's in cx->arena. */
const char *share_folder(Context *cx, const char *group_folder, size_t partition);
/* A name for the group's folder that its first user picks, in cx->arena. Fails if that one had another count. */
const char *share_folder_id(Context *cx, const char *group_folder, size_t partition_count);

/* Sets share->number, share->delivered, and the extent of that checkpoint, which has no spill if there is none. */
bool share_open_latest(Context *cx, Share *share, Extent *extent);
bool share_publish(Context *cx, Share *share, const Image *image);
/* Spares the next owner the rows up to that position. It is true whoever owns the partition, and it may fail. */
void share_note_delivered(Share *share, uint64_t position);
