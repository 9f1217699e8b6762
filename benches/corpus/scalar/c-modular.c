/* Division by numbers that are not known until run time: open addressing in a table of prime size,
 * modular powers, and conversion to digits in any base. */
#include "../kernels/kernel.h"

KERNEL static uint32_t insert_all(uint32_t *table, uint32_t size, const uint32_t *keys, int count) {
  uint32_t fresh = 0;
  for (int i = 0; i < count; i++) {
    uint32_t slot = keys[i] % size;
    while (table[slot] && table[slot] != keys[i]) slot = (slot + 1) % size;
    fresh += !table[slot];
    table[slot] = keys[i];
  }
  return fresh;
}

KERNEL static void powers(uint32_t *out, int count, uint64_t base, uint64_t modulus) {
  uint64_t power = 1;
  for (int i = 0; i < count; i++) out[i] = power = power * base % modulus;
}

KERNEL static void quantize(int32_t *out, const int32_t *in, int count, int32_t step) {
  for (int i = 0; i < count; i++) out[i] = in[i] / step;
}

KERNEL static int digits(uint8_t *out, uint32_t number, uint32_t base) {
  int count = 0;
  do out[count++] = number % base;
  while (number /= base);
  return count;
}

static void benchmark(void) {
  enum { COUNT = 5000, SIZE = 20011 };
  uint32_t *keys = random_bytes(4 * COUNT), *table = allocate(4 * SIZE), *out = allocate(4 * COUNT);
  REPEAT(1500) {
    check_word(insert_all(table, hidden(SIZE), keys, hidden(COUNT)));
    powers(out, hidden(COUNT), hidden(48271), hidden(2147483647));
    check_word(out[COUNT - 1]);
    quantize((int32_t *)out, (int32_t *)keys, hidden(COUNT), hidden(37));
    check_word(out[repetition]);
    for (int i = 0; i < 100; i++) check_word(digits((uint8_t *)out, keys[i], hidden(1000)));
  }
}
