/* A rank-two update, then products with the transpose and the matrix: four nests. */
#include "holdout.h"

enum { N = SIZE(200, 8) };

KERNEL void update(double a[N][N], double *w, double *x, double uv[4][N], const double *y) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) a[i][j] = a[i][j] * 0.5 + uv[0][i] * uv[1][j] + uv[2][i] * uv[3][j];
  for (int i = 0; i < N; i++) x[i] = y[i];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) x[i] += 1.25 * a[j][i] * y[j];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) w[i] += 0.01 * a[i][j] * x[j];
}

static void benchmark(void) {
  void *a = random_f64(N * N, -1, 1), *uv = random_f64(4 * N, -1, 1), *y = random_f64(N, -1, 1);
  double *w = allocate(N * sizeof *w), *x = allocate(N * sizeof *x);
  REPEAT(SIZE(500, 300000)) update(a, w, x, uv, y);
  check_f64(w, N);
}
