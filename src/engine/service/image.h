/* State on its way to and from a checkpoint: a series of batches, which are taken back in the order they were put.
 * In a file each is its size in eight bytes, and then a segment. Putting one only shares it, so that the writing can
 * be left to another thread. */
#pragma once

#include "column/batch.h"
#include "store/store.h"

/* A file with no name, which any thread may hold and read. */
typedef struct Spill {
    _Atomic size_t references;
    int descriptor;
    uint64_t size;
} Spill;

/* Some batches in a spill file. */
typedef struct Extent {
    Spill *spill;
    uint64_t offset, size;
} Extent;

typedef struct ImagePart {
    Batch *batch; /* or else */
    Extent extent;
} ImagePart;

typedef struct Image {
    Vec(ImagePart) parts;
    size_t count; /* batches */
} Image;

void image_free(Image *image);
#define AUTO_IMAGE CLEANUP(image_free)

bool image_put(Context *cx, Image *image, const Batch *batch);
bool image_put_numbers(Context *cx, Image *image, const int64_t *numbers, size_t count);
#define IMAGE_PUT(cx, image, ...)                                                                                      \
    image_put_numbers(cx, image, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
bool image_put_text(Context *cx, Image *image, const char *text);
/* Their number, and then each. */
bool image_put_all(Context *cx, Image *image, Batch *const *batches, size_t count);
bool image_put_extent(Context *cx, Image *image, Extent extent, size_t batch_count);
/* Moves all of `inner` to the end, after its length, so that a reader can skip it. */
bool image_put_section(Context *cx, Image *image, Image *inner);

typedef bool AppendBytes(void *file, Context *cx, const void *bytes, size_t size);
bool image_write(Context *cx, const Image *image, AppendBytes *append, void *file);
/* Appends it to *spill, which is made in `folder` if it is NULL or has grown large. It has no extents of its own. */
bool image_spill(Context *cx, const Image *image, const char *folder, Spill **spill, Extent *extent);
void spill_release(Spill *spill); /* accepts NULL */

/* Reads either a file or an extent. Whatever does not fit what is asked for is a WEIR_ERROR_IO. */
typedef struct ImageReader {
    const StoreFile *file;
    Extent extent;
    size_t taken; /* batches */
} ImageReader;

Batch *image_take(Context *cx, ImageReader *reader);
bool image_take_numbers(Context *cx, ImageReader *reader, int64_t *numbers, size_t count);
/* Any number of them. */
Column *image_take_column(Context *cx, ImageReader *reader);
/* In cx->arena. */
const char *image_take_text(Context *cx, ImageReader *reader);
bool image_take_all(Context *cx, ImageReader *reader, Batches *batches);
/* Sets *end, for image_leave_section, which skips what is left of it. */
bool image_enter_section(Context *cx, ImageReader *reader, size_t *end);
bool image_leave_section(Context *cx, ImageReader *reader, size_t end);
