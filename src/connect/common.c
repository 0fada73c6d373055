#include "connect/common.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool out_of_memory(WeirLink *link) {
    return weir_link_fail(link, WEIR_TROUBLE_PASSING, NULL, "out of memory");
}

bool library_load(WeirLink *link, const Library *library, void *functions) {
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_NODELETE);
    void *function = handle;
    for (size_t i = 0; function && library->names[i]; i++) {
        function = dlsym(handle, library->names[i]);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    if (!function) {
        char hint[128];
        snprintf(hint, sizeof hint, "install it; Debian's package is %s", library->package);
        weir_link_fail(link, WEIR_TROUBLE_REFUSAL, hint, "cannot load a library: %s", dlerror());
    }
    if (handle) dlclose(handle);
    return function != NULL;
}

bool address_read(WeirLink *link, Address *address) {
    const char *url = weir_link_facts(link)->url, *hosts = strstr(url, "://") + 3;
    size_t length = strcspn(hosts, "/");
    char form[64];
    snprintf(form, sizeof form, "write it as %.*shost:port/topic", (int)(hosts - url), url);
    if (length == 0) return weir_link_fail(link, WEIR_TROUBLE_FINAL, form, "the URL names no broker");
    if (length >= sizeof address->hosts)
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, NULL, "the address of the broker is too long");
    if (!hosts[length] || !hosts[length + 1])
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, form, "the URL names no topic");
    snprintf(address->hosts, sizeof address->hosts, "%.*s", (int)length, hosts);
    address->topic = hosts + length + 1;
    return true;
}

Security security_of(const WeirLink *link) {
    return (Security){weir_link_option(link, "tls_ca", NULL), weir_link_option(link, "tls_cert", NULL),
                      weir_link_option(link, "tls_key", NULL), weir_link_option(link, "username", NULL),
                      weir_link_option(link, "password", NULL)};
}

bool security_check(WeirLink *link, bool has_tls, const char *cure) {
    Security security = security_of(link);
    if (!security.cert != !security.key)
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "give both", "tls_cert and tls_key go together");
    if (security.password && !security.username)
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "add the option username", "a password needs a user");
    if (!has_tls && (security.ca || security.cert))
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, cure, "there is a certificate, but TLS is off");
    return true;
}

bool option_is(const WeirLink *link, const char *name, const char *value) {
    return strcmp(weir_link_option(link, name, ""), value) == 0;
}
