/* Loops with options that do not change while they run: a mixer, a blitter and a fold. */
#include "../kernels/kernel.h"

KERNEL static void mix(float *out, const float *in, int count, float gain, int adds, int clips) {
  for (int i = 0; i < count; i++) {
    float sample = in[i] * gain;
    if (adds) sample += out[i];
    if (clips) sample = sample > 1 ? 1 : sample < -1 ? -1 : sample;
    out[i] = sample;
  }
}

KERNEL static void blit(uint8_t *to, const uint8_t *from, const uint8_t *mask, int count, int op) {
  for (int i = 0; i < count; i++) {
    uint8_t pixel = from[i];
    if (mask) pixel &= mask[i];
    if (op == 1) pixel ^= to[i];
    else if (op == 2) pixel = (pixel + to[i] + 1) / 2;
    to[i] = pixel;
  }
}

static uint32_t add(uint32_t total, uint32_t x) { return total + x; }
static uint32_t larger(uint32_t total, uint32_t x) { return total > x ? total : x; }
static uint32_t (*volatile steps[])(uint32_t, uint32_t) = {add, larger};

KERNEL static uint32_t fold(const uint32_t *values, int count, uint32_t step(uint32_t, uint32_t)) {
  uint32_t total = 0;
  for (int i = 0; i < count; i++) total = step(total, values[i]);
  return total;
}

static void benchmark(void) {
  enum { COUNT = 4000 };
  float *in = random_f32(COUNT, -1, 1), *out = allocate(4 * COUNT);
  uint8_t *from = random_bytes(4 * COUNT), *mask = random_bytes(COUNT), *to = allocate(COUNT);
  REPEAT(12000) {
    mix(out, in, hidden(COUNT), 0.75f, repetition & 1, repetition & 2);
    blit(to, from, repetition & 1 ? mask : 0, hidden(COUNT), repetition % 3);
    check_word(fold((uint32_t *)from, hidden(COUNT), steps[repetition & 1]));
  }
  check_f32(out, COUNT);
  check_bytes(to, COUNT);
}
