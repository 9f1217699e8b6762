/* Conjugate gradients on a five-point grid, with its helpers inlined. */
#include "holdout.h"

static double dot(int n, const double *x, const double *y) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

static void scale_add(int n, double *out, const double *x, double factor, const double *y) {
  for (int i = 0; i < n; i++) out[i] = x[i] + factor * y[i];
}

KERNEL void solve(int side, double *x, double *r, double *p, double *q, const double *b) {
  int n = side * side;
  for (int i = 0; i < n; i++) x[i] = 0, r[i] = p[i] = b[i];
  double old = dot(n, r, r);
  for (int step = 0; step < 3; step++) {
    for (int i = 0; i < n; i++) q[i] = 4.5 * p[i] - p[i - 1] - p[i + 1] - p[i - side] - p[i + side];
    double alpha = old / dot(n, p, q);
    scale_add(n, x, x, alpha, p);
    scale_add(n, r, r, -alpha, q);
    double new = dot(n, r, r);
    scale_add(n, p, r, new / old, p);
    old = new;
  }
}

static void benchmark(void) {
  int side = hidden(SIZE(60, 4)), n = side * side;
  double *b = random_f64(n, -1, 1), *x = allocate(n * sizeof *x), *r = allocate(n * sizeof *r);
  double *p = allocate((n + 2 * side) * sizeof *p), *q = allocate(n * sizeof *q);
  REPEAT(SIZE(1000, 200000)) solve(side, x, r, p + side, q, b);
  check_f64(x, n);
}
