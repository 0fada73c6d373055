/* What SET and weir_set change. */
#pragma once

#include "base/vec.h"

typedef struct Settings {
    size_t memory, threads, batch_size;
    int64_t max_future, max_stall;
    bool optimizer, restore_each_batch, always_slice;
    char *rejects; /* a path, or NULL */
} Settings;

Settings settings_default(void);
void settings_free(Settings *settings);

bool setting_set(Context *cx, WeirConnection *connection, const char *name, const char *value, Span span);

/* The index-th setting's name, or NULL past the last. */
const char *setting_name_at(size_t index);
/* Its value as text, in cx->arena. */
const char *setting_text_at(Context *cx, const Settings *settings, size_t index);

/* Bytes, or 0 if the text is no size. */
double setting_size(const char *text);
/* Reads a length of time that is written as in SQL, and is not negative. */
bool setting_duration(Context *cx, const char *text, Span span, int64_t *ticks);
