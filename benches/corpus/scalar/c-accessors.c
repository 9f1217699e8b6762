/* A container behind accessors that LLVM does not see through, as it would not across files, and a
 * callback that is one of many. */
#include "../kernels/kernel.h"

struct table {
  uint32_t mask, seed, *slots;
};

KERNEL static uint32_t slot(const struct table *table, uint32_t at) {
  return table->slots[at & table->mask];
}
KERNEL static uint32_t spread(uint32_t x) { return x * 0x9e3779b1; }
KERNEL static uint32_t hash(const struct table *table, uint32_t x) { return spread(x) ^ table->seed; }

KERNEL static uint32_t count_small(const struct table *table, uint32_t key, uint32_t limit) {
  uint32_t small = 0;
  do small += slot(table, hash(table, key) >> 9) < limit;
  while (key = key * 5 + 1, key & 0xfff);
  return small;
}

#define STEP(name, factor)                            \
  static uint32_t name(uint32_t total, uint32_t x) {  \
    while (x > 0xfffffff0) x = x * factor + total;    \
    return total + x * factor;                        \
  }
STEP(step_a, 3) STEP(step_b, 5) STEP(step_c, 7) STEP(step_d, 9) STEP(step_e, 11) STEP(step_f, 13)
static uint32_t (*volatile steps[])(uint32_t, uint32_t) = {step_a, step_b, step_c,
                                                           step_d, step_e, step_f};

KERNEL static uint32_t fold(const uint32_t *values, uint32_t step(uint32_t, uint32_t)) {
  uint32_t total = 0;
  while (*values) total = step(total, *values++);
  return total;
}

static void benchmark(void) {
  enum { COUNT = 4096 };
  struct table table = {hidden(COUNT - 1), random_u32(), random_bytes(4 * COUNT)};
  table.slots[COUNT / 2] = 0;
  REPEAT(20000) {
    check_word(count_small(&table, repetition, checksum));
    check_word(fold(table.slots, steps[repetition % 6]));
  }
}
