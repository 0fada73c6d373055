/* Webhooks: one POST for each message, in order. A message is repeated, with the same Idempotency-Key, until the
 * receiver takes it or says that it never will. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "connect/common.h"

/* clang-format off */
#define CURL_FUNCTIONS(X)                                                                                              \
    X(global_init) X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror)        \
    X(slist_append) X(slist_free_all)
/* clang-format on */
#define AS_MEMBER(name) __typeof__(curl_##name) *name;
#define AS_NAME(name) "curl_" #name,

static const Library curl_library = {"libcurl.so.4", "libcurl4", (const char *const[]){CURL_FUNCTIONS(AS_NAME) NULL}};

enum { LONGEST_RETRY_AFTER_S = 3600, ANSWER_LIMIT = 1 << 20 };

typedef struct Webhook {
    WeirLink *link;
    struct {
        CURL_FUNCTIONS(AS_MEMBER)
    } curl;
    CURL *handle;
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
    size_t answer_size;
} Webhook;

/* ---- Options ---- */

static const WeirOption options[] = {
    SECURITY_OPTIONS,
    {"authorization", WEIR_OPTION_OUT | WEIR_OPTION_SECRET, NULL},
    {"headers", WEIR_OPTION_OUT | WEIR_OPTION_SECRET, NULL},
    {"timeout", WEIR_OPTION_OUT | WEIR_OPTION_DURATION, NULL},
    {0},
};

static bool is_plain(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (((unsigned char)text[i] < ' ' && text[i] != '\t') || text[i] == 0x7f) return false;
    }
    return true;
}

/* Steps to the next line of the option `headers`, and gives its length, or 0 after the last. */
static size_t next_header(const char **line, size_t previous) {
    *line += previous;
    *line += strspn(*line, " \t\r\n");
    return strcspn(*line, "\r\n");
}

static bool is_header(const char *line, const char *name) {
    return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':';
}

static bool check_header(WeirLink *link, const char *line, size_t length) {
    static const char *const reserved[] = {"Content-Length", "Transfer-Encoding", "Idempotency-Key", "Expect"};
    size_t name = strspn(line, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~");
    if (name == 0 || line[name] != ':' || !is_plain(line, length)) {
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "write each on a line of its own, as Name: value",
                              "a line of the option headers is not a header");
    }
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        if (is_header(line, reserved[i]))
            return weir_link_fail(link, WEIR_TROUBLE_FINAL, "leave it out", "Weir sets the header %s", reserved[i]);
    }
    return true;
}

static bool check(WeirLink *link) {
    const char *url = weir_link_facts(link)->url, *host = strstr(url, "://") + 3;
    if (strcspn(host, ":/?#") == 0) return weir_link_fail(link, WEIR_TROUBLE_FINAL, NULL, "the URL names no host");
    if (strchr(url, ' ')) return weir_link_fail(link, WEIR_TROUBLE_FINAL, "write it as %20", "the URL holds a space");
    const char *authorization = weir_link_option(link, "authorization", "");
    if (!is_plain(authorization, strlen(authorization)))
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, NULL, "authorization holds a line end or a control character");
    const char *line = weir_link_option(link, "headers", "");
    for (size_t length = 0; (length = next_header(&line, length));) TRY(check_header(link, line, length));
    return security_check(link, strncasecmp(url, "https:", 6) == 0, "start the URL with https://");
}

/* ---- One request ---- */

/* The answer's body means nothing, and an endless one is cut off. */
static size_t skip_answer(const char *data, size_t size, size_t count, void *user) {
    (void)data;
    Webhook *hook = user;
    hook->answer_size += size * count;
    return hook->answer_size > ANSWER_LIMIT ? 0 : size * count;
}

static int watch_for_stop(void *link, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return weir_link_is_stopping(link);
}

static bool add_header(Webhook *hook, const char *start, const char *rest, size_t rest_length) {
    char *line;
    if (asprintf(&line, "%s%.*s", start, (int)rest_length, rest) < 0) return out_of_memory(hook->link);
    struct curl_slist *headers = hook->curl.slist_append(hook->headers, line);
    free(line);
    if (!headers) return out_of_memory(hook->link);
    hook->headers = headers;
    return true;
}

static bool set_headers(Webhook *hook, const char *key) {
    hook->curl.slist_free_all(hook->headers);
    hook->headers = NULL;
    const char *type = weir_link_facts(hook->link)->media_type;
    const char *authorization = weir_link_option(hook->link, "authorization", NULL);
    const char *line = weir_link_option(hook->link, "headers", "");
    for (size_t length = 0; (length = next_header(&line, length));) {
        if (is_header(line, "Content-Type")) type = NULL;
        TRY(add_header(hook, "", line, length));
    }
    if (type) TRY(add_header(hook, "Content-Type: ", type, strlen(type)));
    if (authorization) TRY(add_header(hook, "Authorization: ", authorization, strlen(authorization)));
    /* An empty Expect keeps libcurl from waiting for leave to send a large body. */
    return add_header(hook, "Idempotency-Key: ", key, strlen(key)) && add_header(hook, "Expect:", "", 0);
}

static void note_failure(Webhook *hook, CURLcode code) {
    static const struct {
        CURLcode code;
        const char *hint;
    } refusals[] = {
        {CURLE_PEER_FAILED_VERIFICATION, "if a private authority signed it, give that with tls_ca"},
        {CURLE_SSL_CACERT_BADFILE, "tls_ca must be a certificate in PEM form"},
        {CURLE_SSL_CERTPROBLEM, "tls_cert and tls_key must be in PEM form, with no passphrase"},
        {CURLE_URL_MALFORMAT, "correct the URL"},
    };
    const char *hint = NULL;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (refusals[i].code == code) hint = refusals[i].hint;
    }
    weir_link_fail(hook->link, hint ? WEIR_TROUBLE_REFUSAL : WEIR_TROUBLE_PASSING, hint, "%s",
                   *hook->failure ? hook->failure : hook->curl.easy_strerror(code));
}

/* Gives the status of the answer, which counts even if its body breaks off; or 0 if there is none. */
static long send_request(Webhook *hook) {
    long status = 0;
    hook->answer_size = 0;
    CURLcode code = hook->curl.easy_perform(hook->handle);
    hook->curl.easy_getinfo(hook->handle, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_OK || status >= 200) return status;
    note_failure(hook, code);
    return 0;
}

typedef enum Verdict { TAKEN, BAD_MESSAGE, TRY_LATER, REFUSED } Verdict;

/* The first that fits counts. Only an answer about the message itself sets it aside: a wrong URL or token must not. */
static const struct Answer {
    long from, to;
    Verdict verdict;
    const char *hint;
} answers[] = {
    {200, 299, TAKEN, NULL},
    {300, 399, REFUSED, "redirects are not followed, so give the URL that it leads to"},
    {400, 400, BAD_MESSAGE, NULL},
    {413, 413, BAD_MESSAGE, NULL},
    {422, 422, BAD_MESSAGE, NULL},
    {408, 409, TRY_LATER, NULL},
    {423, 425, TRY_LATER, NULL},
    {429, 429, TRY_LATER, NULL},
    {401, 403, REFUSED, "check the options authorization, username and password"},
    {407, 407, REFUSED, "check the variables http_proxy and no_proxy"},
    {400, 499, REFUSED, "check the URL, and that it takes a POST of this format"},
    {0, LONG_MAX, TRY_LATER, NULL},
};

static bool post(Webhook *hook, const WeirMessage *message, const char *key) {
    TRY(set_headers(hook, key));
    hook->curl.easy_setopt(hook->handle, CURLOPT_HTTPHEADER, hook->headers);
    hook->curl.easy_setopt(hook->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)message->size);
    hook->curl.easy_setopt(hook->handle, CURLOPT_POSTFIELDS, message->data);
    for (;;) {
        long status = send_request(hook);
        curl_off_t pause_s = 0;
        if (status) {
            weir_link_ready(hook->link);
            const struct Answer *answer = answers;
            while (status < answer->from || status > answer->to) answer++;
            if (answer->verdict == TAKEN) return true;
            char reason[64];
            snprintf(reason, sizeof reason, "the receiver answered with status %ld", status);
            if (answer->verdict == BAD_MESSAGE) return weir_link_reject(hook->link, message, reason);
            WeirTrouble trouble = answer->verdict == REFUSED ? WEIR_TROUBLE_REFUSAL : WEIR_TROUBLE_PASSING;
            weir_link_fail(hook->link, trouble, answer->hint, "%s", reason);
            hook->curl.easy_getinfo(hook->handle, CURLINFO_RETRY_AFTER, &pause_s);
        }
        TRY(weir_link_retry(hook->link, (pause_s < LONGEST_RETRY_AFTER_S ? pause_s : LONGEST_RETRY_AFTER_S) * 1000));
    }
}

/* ---- The sink ---- */

static bool webhook_open(Webhook *hook) {
    WeirLink *link = hook->link;
    TRY(library_load(link, &curl_library, &hook->curl));
    if (hook->curl.global_init(CURL_GLOBAL_DEFAULT) || !(hook->handle = hook->curl.easy_init()))
        return out_of_memory(link);
    Security security = security_of(link);
    const struct {
        CURLoption option;
        const void *value; /* NULL leaves the default, which checks certificates and follows no redirect */
    } settings[] = {
        {CURLOPT_PROTOCOLS_STR, "http,https"},
        {CURLOPT_URL, weir_link_facts(link)->url},
        {CURLOPT_USERAGENT, "weir/" WEIR_VERSION},
        {CURLOPT_CAINFO, security.ca},
        {CURLOPT_SSLCERT, security.cert},
        {CURLOPT_SSLKEY, security.key},
        {CURLOPT_KEYPASSWD, ""}, /* OpenSSL would ask the terminal */
        {CURLOPT_USERNAME, security.username},
        {CURLOPT_PASSWORD, security.password},
        {CURLOPT_ERRORBUFFER, hook->failure},
        {CURLOPT_WRITEDATA, hook},
        {CURLOPT_XFERINFODATA, link},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        CURLcode code =
            settings[i].value ? hook->curl.easy_setopt(hook->handle, settings[i].option, settings[i].value) : CURLE_OK;
        if (code) return weir_link_fail(link, WEIR_TROUBLE_REFUSAL, NULL, "%s", hook->curl.easy_strerror(code));
    }
    /* The given authority replaces the system's. */
    if (security.ca) hook->curl.easy_setopt(hook->handle, CURLOPT_CAPATH, NULL);
    hook->curl.easy_setopt(hook->handle, CURLOPT_WRITEFUNCTION, skip_answer);
    hook->curl.easy_setopt(hook->handle, CURLOPT_XFERINFOFUNCTION, watch_for_stop);
    hook->curl.easy_setopt(hook->handle, CURLOPT_NOPROGRESS, 0L);
    hook->curl.easy_setopt(hook->handle, CURLOPT_NOSIGNAL, 1L);
    hook->curl.easy_setopt(hook->handle, CURLOPT_TIMEOUT_MS,
                           strtol(weir_link_option(link, "timeout", "30000"), NULL, 10));
    return true;
}

static void webhook_close(Webhook *hook) {
    if (!hook->handle) return;
    hook->curl.easy_cleanup(hook->handle);
    hook->curl.slist_free_all(hook->headers);
}

static bool deliver(WeirLink *link) {
    CLEANUP(webhook_close) Webhook hook = {.link = link};
    TRY(webhook_open(&hook));
    for (WeirParcel parcel; weir_link_next(link, WEIR_FOREVER, &parcel);) {
        for (const WeirMessage *message = parcel.messages; message < parcel.messages + parcel.count; message++) {
            char key[64];
            snprintf(key, sizeof key, "%s-%" PRIu64 "-%" PRIx64, weir_link_facts(link)->id, parcel.position,
                     message->id);
            TRY(!weir_link_is_stopping(link) && post(&hook, message, key));
            TRY(weir_link_delivered(link, parcel.position - 1));
        }
        if (parcel.is_last) TRY(weir_link_delivered(link, parcel.position));
    }
    return false;
}

const WeirConnector http_connector = {
    .scheme = "http", .options = options, .wants_ids = true, .check = check, .write = deliver};
const WeirConnector https_connector = {
    .scheme = "https", .options = options, .wants_ids = true, .check = check, .write = deliver};
