/* What ChdbHost does, for an emulator that has no JVM: emulated-host LIBRARY ARGUMENT... */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static int report(const char *error) {
    if (error) fprintf(stderr, "%s\n", error);
    return error != NULL;
}

int main(int count, char **arguments) {
    void *chdb = dlopen(arguments[1], RTLD_LAZY);
    if (!chdb) return report(dlerror());
    void *(*query_cmdline)(int, char **) = dlsym(chdb, "chdb_query_cmdline");
    const char *(*result_error)(void *) = dlsym(chdb, "chdb_result_error");
    arguments[1] = "clickhouse";
    _exit(report(result_error(query_cmdline(count - 1, arguments + 1))));
}
