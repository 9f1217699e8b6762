/* y = transpose(A) * (A * x): a sum and an update share each outer iteration. */
#include "holdout.h"

KERNEL void normal(int rows, int cols, double *y, const double *a, const double *x) {
  for (int j = 0; j < cols; j++) y[j] = 0;
  for (int i = 0; i < rows; i++) {
    double dot = 0;
    for (int j = 0; j < cols; j++) dot += a[i * cols + j] * x[j];
    for (int j = 0; j < cols; j++) y[j] += a[i * cols + j] * dot;
  }
}

static void benchmark(void) {
  int rows = hidden(SIZE(190, 12)), cols = hidden(SIZE(210, 10));
  double *a = random_f64(rows * cols, -1, 1), *x = random_f64(cols, -1, 1);
  double *y = allocate(cols * sizeof *y);
  REPEAT(SIZE(1000, 300000)) normal(rows, cols, y, a, x);
  check_f64(y, cols);
}
