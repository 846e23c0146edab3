/* A stand-in for libcuda.so.1 that plays an H100, runs nothing, and remembers the last launch. */
#include <string.h>

typedef struct { unsigned grid[3], block[3], shared; void *stream; } Config;

Config last_config;
void *last_kernel;
int n_arguments, sizes[256];      /* what the caller expects of the next launch */
unsigned char arguments[256][8];  /* and what arrived */
static char handles[1 << 16];
static int n_handles;

static int nothing() { return 0; }
static int zero(int *out) { *out = 0; return 0; }
static int one(int *out) { *out = 1; return 0; }
static int version(int *out) { *out = 13000; return 0; }
static int context(void **out) { *out = handles; return 0; }
static int stream_context(void *stream, void **out) { return context(out); }
static int handle(void **out) { *out = handles + ++n_handles; return 0; }
static int name(char *out) { strcpy(out, "Null H100"); return 0; }
static int attribute(int *out, int which) { *out = which == 75 ? 9 : 0; return 0; } /* sm_90 */

static int launch(Config *config, void *kernel, void **values) {
    memcpy(&last_config, config, 7 * sizeof(unsigned)); /* but not the padding */
    last_config.stream = config->stream, last_kernel = kernel;
    memset(arguments, 0, 8 * n_arguments);
    for (int i = 0; i < n_arguments; i++) memcpy(arguments[i], values[i], sizes[i]);
    return 0;
}

static struct { char *name; void *function; } functions[] = {
    {"cuCtxGetCurrent", context}, {"cuCtxGetDevice", zero}, {"cuDeviceGet", zero},
    {"cuDeviceGetAttribute", attribute}, {"cuDeviceGetCount", one}, {"cuDeviceGetName", name},
    {"cuDevicePrimaryCtxRetain", context}, {"cuDriverGetVersion", version},
    {"cuKernelGetFunction", handle}, {"cuLaunchKernelEx", launch}, {"cuLibraryGetKernel", handle},
    {"cuLibraryGetModule", handle}, {"cuLibraryLoadData", handle}, {"cuPointerGetAttribute", zero},
    {"cuStreamGetCtx", stream_context},
};

int cuGetProcAddress_v2(char *symbol, void **out, int wanted, long flags, int *status) {
    *out = strcmp(symbol, "cuGetProcAddress") ? (void *)nothing : (void *)cuGetProcAddress_v2;
    for (int i = 0; i < sizeof functions / sizeof *functions; i++)
        if (!strcmp(symbol, functions[i].name)) *out = functions[i].function;
    return status ? zero(status) : 0;
}

int cuDriverGetVersion(int *out) { return version(out); }
