#include "server/studio/studio.h"

const Route STUDIO_ROUTES[] = {
    {"GET", "/api/studio/script", serve_script, false},
    {"POST", "/api/studio/outline", serve_outline, false},
    {"POST", "/api/studio/preview", serve_preview, false},
    {"POST", "/api/studio/apply", serve_apply, false},
    {"POST", "/api/studio/describe", serve_description, false},
    {"POST", "/api/studio/sort", serve_sorted, false},
    {"GET", "/*", serve_page_file, true},
    {0},
};
