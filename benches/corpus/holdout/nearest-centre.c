/* The assignment step of k-means. */
#include "holdout.h"

KERNEL void assign(int points, int centres, int dims, int *label, const float *p, const float *c) {
  for (int i = 0; i < points; i++) {
    float best = 1e30f;
    for (int k = 0; k < centres; k++) {
      float distance = 0;
      for (int d = 0; d < dims; d++) {
        float gap = p[i * dims + d] - c[k * dims + d];
        distance += gap * gap;
      }
      if (distance < best) best = distance, label[i] = k;
    }
  }
}

static void benchmark(void) {
  int points = hidden(SIZE(900, 20)), centres = hidden(SIZE(40, 6)), dims = hidden(SIZE(96, 3));
  float *p = random_f32(points * dims, 0, 1), *c = random_f32(centres * dims, 0, 1);
  int *label = allocate(points * sizeof *label);
  REPEAT(SIZE(18, 100000)) assign(points, centres, dims, label, p, c);
  check_bytes(label, points * sizeof *label);
}
