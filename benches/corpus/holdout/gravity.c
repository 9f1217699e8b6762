/* Accelerations of bodies that all attract each other. */
#include "holdout.h"

struct body {
  float x, y, z, mass;
};

KERNEL void attract(int n, float (*out)[3], const struct body *bodies) {
  for (int i = 0; i < n; i++) {
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      float dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y;
      float dz = bodies[j].z - bodies[i].z, square = dx * dx + dy * dy + dz * dz + 0.01f;
      float pull = bodies[j].mass / (square * __builtin_sqrtf(square));
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    out[i][0] = ax, out[i][1] = ay, out[i][2] = az;
  }
}

static void benchmark(void) {
  int n = hidden(SIZE(700, 5));
  void *bodies = random_f32(4 * n, 1, 2), *out = allocate(3 * n * sizeof(float));
  REPEAT(SIZE(35, 600000)) attract(n, out, bodies);
  check_f32(out, 3 * n);
}
