/* A kernel with no work. */
#include "../kernels/kernel.h"

static void benchmark(void) {}
