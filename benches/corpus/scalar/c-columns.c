/* A recursive blur down the columns of an image, as separable filters are usually written. */
#include "../kernels/kernel.h"

KERNEL static void blur_down(float *out, const float *in, int width, int height) {
  for (int x = 0; x < width; x++) {
    float level = 0;
    for (int y = 0; y < height; y++) out[y * width + x] = level = 0.75f * level + in[y * width + x];
  }
}

static void benchmark(void) {
  enum { WIDTH = 200, HEIGHT = 150 };
  float *in = random_f32(WIDTH * HEIGHT, 0, 1), *out = allocate(4 * WIDTH * HEIGHT);
  REPEAT(3000) blur_down(out, in, hidden(WIDTH), hidden(HEIGHT));
  check_f32(out, WIDTH * HEIGHT);
}
