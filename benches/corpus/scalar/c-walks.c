/* Loops with no trip count, and small functions that call each other: lists, trees and numbers. */
#include "../kernels/kernel.h"

struct node {
  struct node *next;
  uint32_t key;
};

KERNEL static const struct node *find(const struct node *node, uint32_t key) {
  while (node && node->key != key) node = node->next;
  return node;
}

KERNEL static uint32_t root(const uint32_t *parents, uint32_t at) {
  while (parents[at] != at) at = parents[at];
  return at;
}

KERNEL static int population(uint64_t bits, uint64_t mask) {
  int count = 0;
  for (; bits; bits >>= 1) count += bits & mask & 1;
  return count;
}

KERNEL static uint32_t scramble(uint32_t x) { return (x ^ x >> 15) * 0x2c1b3c6d; }
KERNEL static uint32_t pair(uint32_t a, uint32_t b) { return scramble(scramble(a) + b); }

KERNEL static uint32_t digest(const uint32_t *words, int count) {
  uint32_t total = 0;
  for (int i = 0; i < count; i++) total += pair(words[i], i);
  return total;
}

static void benchmark(void) {
  enum { COUNT = 1000 };
  struct node *nodes = allocate(COUNT * sizeof *nodes);
  uint32_t *parents = allocate(4 * COUNT), *keys = random_bytes(4 * COUNT);
  for (int i = 1; i < COUNT; i++) {
    nodes[i] = (struct node){&nodes[i - 1], keys[i]};
    parents[i] = i - 1 - (i > 3 ? keys[i] % 3 : 0);
  }
  REPEAT(30000) {
    int at = repetition % COUNT;
    check_word(find(&nodes[COUNT - 1], keys[at]) != 0);
    check_word(root(parents, at));
    for (int i = 0; i < 16; i++) check_word(population(checksum | 1ull << 63, hidden(1)));
    check_word(digest(keys, hidden(COUNT)));
  }
}
