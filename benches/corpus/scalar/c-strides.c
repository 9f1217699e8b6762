/* Routines in the manner of BLAS, whose strides are arguments that are nearly always one. */
#include "../kernels/kernel.h"

KERNEL static void add_scaled(int count, float factor, const float *x, int x_step, float *y, int y_step) {
  for (int i = 0; i < count; i++) y[i * y_step] += factor * x[i * x_step];
}

static void benchmark(void) {
  enum { COUNT = 2000 };
  float *x = random_f32(COUNT, 0, 1), *y = allocate(4 * COUNT);
  REPEAT(100000) {
    int step = hidden(repetition % 100 ? 1 : 2);
    add_scaled(COUNT / step, 0.5f, x, step, y, hidden(1));
  }
  check_f32(y, COUNT);
}
