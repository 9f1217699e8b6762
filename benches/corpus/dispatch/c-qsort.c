/* Sorts and searches with the C library's qsort and bsearch, which call back to compare. */
#include "bench.h"

enum { COUNT = 30000 };

typedef struct {
  uint32_t group, score;
  char name[8];
} Record;

static int by_value(const void *a, const void *b) {
  uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
  return (x > y) - (x < y);
}

static int by_group_and_score(const void *a, const void *b) {
  const Record *x = a, *y = b;
  if (x->group != y->group) return x->group < y->group ? -1 : 1;
  return (x->score < y->score) - (x->score > y->score);
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const Record *)a)->name, ((const Record *)b)->name);
}

int main(void) {
  uint32_t *numbers = xmalloc(COUNT * sizeof *numbers);
  Record *records = xmalloc(COUNT * sizeof *records);
  uint64_t sum = CHECKSUM_INIT;
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < COUNT; i++) {
      numbers[i] = rng() % (4 * COUNT);
      records[i] = (Record){rng() % 100, rng()};
      for (int k = 0; k < 7; k++) records[i].name[k] = 'a' + rng() % 26;
    }
    qsort(numbers, COUNT, sizeof *numbers, by_value);
    sum = checksum(sum, numbers, COUNT * sizeof *numbers);
    for (uint32_t key = 0; key < 4 * COUNT; key++)
      sum += bsearch(&key, numbers, COUNT, sizeof *numbers, by_value) != NULL;
    qsort(records, COUNT, sizeof *records, by_group_and_score);
    sum = checksum(sum, records, COUNT * sizeof *records);
    qsort(records, COUNT, sizeof *records, by_name);
    for (int i = 0; i < COUNT; i++) sum = checksum(sum, records[i].name, 8);
  }
  printf("%016llx\n", (unsigned long long)sum);
}
