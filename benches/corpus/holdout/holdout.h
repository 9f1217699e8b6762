/* Kernels that were written after the vectorizer, to see how it does on code that it was not tuned
 * to. Each is built at several optimization levels, and once more with loops of 3 to 20 iterations. */
#include "../kernels/kernel.h"

#ifdef SHORT
#define SIZE(usual, brief) (brief)
#else
#define SIZE(usual, brief) (usual)
#endif
