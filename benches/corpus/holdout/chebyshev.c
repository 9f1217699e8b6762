/* A Chebyshev series at many points, by Clenshaw's recurrence. */
#include "holdout.h"

KERNEL void evaluate(int points, int terms, double *y, const double *x, const double *c) {
  for (int i = 0; i < points; i++) {
    double next = 0, after = 0;
    for (int k = terms - 1; k > 0; k--) {
      double now = 2 * x[i] * next - after + c[k];
      after = next;
      next = now;
    }
    y[i] = x[i] * next - after + c[0];
  }
}

static void benchmark(void) {
  int points = hidden(SIZE(3000, 16)), terms = hidden(SIZE(64, 6));
  double *x = random_f64(points, -1, 1), *c = random_f64(terms, -1, 1);
  double *y = allocate(points * sizeof *y);
  REPEAT(SIZE(140, 400000)) evaluate(points, terms, y, x, c);
  check_f64(y, points);
}
