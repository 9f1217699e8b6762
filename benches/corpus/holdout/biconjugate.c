/* The two products of a step of BiCG, fused: one inner loop has a sum and an update. */
#include "holdout.h"

KERNEL void products(int n, float *s, float *q, const float *a, const float *p, const float *r) {
  for (int j = 0; j < n; j++) s[j] = 0;
  for (int i = 0; i < n; i++) {
    q[i] = 0;
    for (int j = 0; j < n; j++) {
      s[j] += r[i] * a[i * n + j];
      q[i] += a[i * n + j] * p[j];
    }
  }
}

static void benchmark(void) {
  int n = hidden(SIZE(250, 13));
  float *a = random_f32(n * n, -1, 1), *p = random_f32(n, -1, 1), *r = random_f32(n, -1, 1);
  float *s = allocate(n * sizeof *s), *q = allocate(n * sizeof *q);
  REPEAT(SIZE(600, 200000)) products(n, s, q, a, p, r);
  check_f32(s, n);
  check_f32(q, n);
}
