/* Planar YUV to interleaved RGB, with clamping. */
#include "holdout.h"

static uint8_t clamp(int value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

KERNEL void convert(int n, uint8_t *rgb, const uint8_t *y, const uint8_t *u, const uint8_t *v) {
  for (int i = 0; i < n; i++) {
    int light = 298 * (y[i] - 16) + 128, blue = u[i] - 128, red = v[i] - 128;
    rgb[3 * i] = clamp((light + 409 * red) >> 8);
    rgb[3 * i + 1] = clamp((light - 100 * blue - 208 * red) >> 8);
    rgb[3 * i + 2] = clamp((light + 516 * blue) >> 8);
  }
}

static void benchmark(void) {
  int n = hidden(SIZE(200000, 18));
  uint8_t *y = random_bytes(n), *u = random_bytes(n), *v = random_bytes(n), *rgb = allocate(3 * n);
  REPEAT(SIZE(100, 1000000)) convert(n, rgb, y, u, v);
  check_bytes(rgb, 3 * n);
}
