/* Quantizes a vector to bytes, and multiplies it by a matrix of bytes. */
#include "holdout.h"

KERNEL void layer(int rows, int cols, float *y, int8_t *q, const float *x, const int8_t *weights) {
  for (int j = 0; j < cols; j++) {
    float scaled = x[j] * 150;
    q[j] = scaled > 127 ? 127 : scaled < -127 ? -127 : (int)scaled;
  }
  for (int i = 0; i < rows; i++) {
    int32_t sum = 0;
    for (int j = 0; j < cols; j++) sum += weights[i * cols + j] * q[j];
    y[i] = sum * (1.0f / 150);
  }
}

static void benchmark(void) {
  int rows = hidden(SIZE(100, 7)), cols = hidden(SIZE(600, 19));
  float *x = random_f32(cols, -1, 1), *y = allocate(rows * sizeof *y);
  int8_t *weights = random_bytes(rows * cols), *q = allocate(cols);
  REPEAT(SIZE(1800, 500000)) layer(rows, cols, y, q, x, weights);
  check_f32(y, rows);
}
