/* Cholesky factorization in place, column by column, with its input made beside it. */
#include "holdout.h"

KERNEL void factor(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] = (i == j ? n : 0) + 1.0 / (1 + i + j);
  for (int j = 0; j < n; j++) {
    for (int k = 0; k < j; k++) a[j][j] -= a[j][k] * a[j][k];
    a[j][j] = __builtin_sqrt(a[j][j]);
    for (int i = j + 1; i < n; i++) {
      double sum = a[i][j];
      for (int k = 0; k < j; k++) sum -= a[i][k] * a[j][k];
      a[i][j] = sum / a[j][j];
    }
  }
}

static void benchmark(void) {
  int n = hidden(SIZE(240, 12));
  void *a = allocate(n * n * sizeof(double));
  REPEAT(SIZE(30, 80000)) factor(n, a);
  check_f64(a, n * n);
}
