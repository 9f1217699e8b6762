/* A three-way tensor times a matrix, along its last axis. */
#include "holdout.h"

KERNEL void contract(int p, int q, int n, int m, double *out, const double *t, const double *u) {
  for (int i = 0; i < p; i++)
    for (int j = 0; j < q; j++)
      for (int l = 0; l < m; l++) {
        double sum = 0;
        for (int k = 0; k < n; k++) sum += t[(i * q + j) * n + k] * u[k * m + l];
        out[(i * q + j) * m + l] = sum;
      }
}

static void benchmark(void) {
  int p = hidden(SIZE(30, 5)), q = hidden(SIZE(25, 4));
  int n = hidden(SIZE(90, 7)), m = hidden(SIZE(70, 9));
  double *t = random_f64(p * q * n, -1, 1), *u = random_f64(n * m, -1, 1);
  double *out = allocate(p * q * m * sizeof *out);
  REPEAT(SIZE(14, 40000)) contract(p, q, n, m, out, t, u);
  check_f64(out, p * q * m);
}
