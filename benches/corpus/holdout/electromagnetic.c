/* Finite differences in time over three fields. */
#include "holdout.h"

KERNEL void step(int nx, int ny, float ex[][ny], float ey[][ny], float hz[][ny], float source) {
  for (int j = 0; j < ny; j++) ey[0][j] = source;
  for (int i = 1; i < nx; i++)
    for (int j = 0; j < ny; j++) ey[i][j] -= 0.5f * (hz[i][j] - hz[i - 1][j]);
  for (int i = 0; i < nx; i++)
    for (int j = 1; j < ny; j++) ex[i][j] -= 0.5f * (hz[i][j] - hz[i][j - 1]);
  for (int i = 0; i < nx - 1; i++)
    for (int j = 0; j < ny - 1; j++)
      hz[i][j] -= 0.7f * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
}

static void benchmark(void) {
  int nx = hidden(SIZE(160, 9)), ny = hidden(SIZE(220, 14));
  void *ex = random_f32(nx * ny, -1, 1), *ey = random_f32(nx * ny, -1, 1);
  void *hz = random_f32(nx * ny, -1, 1);
  REPEAT(SIZE(700, 200000)) step(nx, ny, ex, ey, hz, repetition % 7 - 3);
  check_f32(hz, nx * ny);
}
