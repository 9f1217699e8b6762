/* D = alpha * A * B * C + beta * D: two nests in one function, with sums kept in memory. */
#include "holdout.h"

enum { N = SIZE(150, 6), K = SIZE(170, 11), M = SIZE(130, 5) };

KERNEL void chain(float d[N][M], float t[N][K], float a[N][M], float b[M][K], float c[K][M]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < K; j++) {
      t[i][j] = 0;
      for (int k = 0; k < M; k++) t[i][j] += 1.5f * a[i][k] * b[k][j];
    }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) {
      d[i][j] *= 0.25f;
      for (int k = 0; k < K; k++) d[i][j] += t[i][k] * c[k][j];
    }
}

static void benchmark(void) {
  void *a = random_f32(N * M, -1, 1), *b = random_f32(M * K, -1, 1), *c = random_f32(K * M, -1, 1);
  void *d = random_f32(N * M, -1, 1), *t = allocate(N * K * sizeof(float));
  REPEAT(SIZE(10, 100000)) chain(d, t, a, b, c);
  check_f32(d, N * M);
}
