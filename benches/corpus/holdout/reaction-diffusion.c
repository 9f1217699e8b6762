/* Two coupled stencils over static arrays, with their initialization in the same function. */
#include "holdout.h"

enum { H = SIZE(130, 8), W = SIZE(190, 12), STEPS = SIZE(20, 3) };
static float u[H][W], v[H][W], next_u[H][W], next_v[H][W];

KERNEL void simulate(int seed) {
  for (int y = 0; y < H; y++)
    for (int x = 0; x < W; x++) {
      u[y][x] = 1 - (float)((x * 7 + y * 3 + seed) % 16) / 32;
      v[y][x] = 0.1f + (float)((x * 5 + y * 11) % 8) / 40;
    }
  for (int step = 0; step < STEPS; step++) {
    for (int y = 1; y < H - 1; y++)
      for (int x = 1; x < W - 1; x++) {
        float a = u[y][x], b = v[y][x], reaction = a * b * b;
        float around_a = u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1] - 4 * a;
        float around_b = v[y - 1][x] + v[y + 1][x] + v[y][x - 1] + v[y][x + 1] - 4 * b;
        next_u[y][x] = a + 0.16f * around_a - reaction + 0.035f * (1 - a);
        next_v[y][x] = b + 0.08f * around_b + reaction - 0.1f * b;
      }
    for (int y = 1; y < H - 1; y++)
      for (int x = 1; x < W - 1; x++) u[y][x] = next_u[y][x], v[y][x] = next_v[y][x];
  }
}

static void benchmark(void) {
  REPEAT(SIZE(35, 60000)) simulate(repetition);
  check_f32(u, H * W);
  check_f32(v, H * W);
}
