/* A window, then the autocorrelation of a frame of audio: each lag has its own length. */
#include "holdout.h"

KERNEL void correlate(int n, int lags, double *out, float *frame, const int16_t *samples) {
  for (int i = 0; i < n; i++) {
    float position = (2.0f * i - n) / n;
    frame[i] = samples[i] * (1 - position * position);
  }
  for (int lag = 0; lag < lags; lag++) {
    double sum = 0;
    for (int i = lag; i < n; i++) sum += (double)frame[i] * frame[i - lag];
    out[lag] = sum;
  }
}

static void benchmark(void) {
  int n = hidden(SIZE(4096, 20)), lags = hidden(SIZE(33, 9));
  int16_t *samples = random_bytes(2 * n);
  float *frame = allocate(n * sizeof *frame);
  double *out = allocate(lags * sizeof *out);
  REPEAT(SIZE(450, 300000)) correlate(n, lags, out, frame, samples);
  check_f64(out, lags);
}
