/* The built page. cmake/EmbedStudio.cmake writes the source that defines it. */
#pragma once

typedef struct PageFile {
    const char *path; /* without the first slash */
    const char *start, *end;
} PageFile;

/* It ends with {0}, and is otherwise empty in a build without Studio. */
extern const PageFile PAGE_FILES[];
