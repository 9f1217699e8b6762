// Loops that get no fast copy, or only after something has been taken out of them.
#define EXPORT __attribute__((visibility("default")))
#define APART __attribute__((noinline))
__attribute__((import_module("host"))) int observe(int);

//; call: blit 8192 0 300 1
//; call: blit 8192 8000 300 2
//; call: blit 65400 0 300 0
//;   traps: MemoryOutOfBounds
//; expect: default blit unswitch does invariant test
//; expect: default blit vectorize does made a fast copy
//; expect: wasm blit unswitch does invariant test
EXPORT void blit(unsigned char *to, const unsigned char *from, int count, int op) {
  for (int i = 0; i < count; i++) {
    unsigned char pixel = from[i];
    if (op == 1) pixel ^= to[i];
    else if (op == 2) pixel = (pixel + to[i] + 1) / 2;
    to[i] = pixel;
  }
}

//; call: digits 8192 4000000000 10
//; call: digits 8192 77 0
//;   traps: IntegerDivisionByZero
//; expect: default digits reciprocal does multiplied
EXPORT int digits(unsigned char *out, unsigned number, unsigned base) {
  int count = 0;
  do out[count++] = number % base;
  while (number /= base);
  return count;
}

//; call: root 20000 3
//; expect: epoch root repeat does with every test
//; expect: epoch root epochs does another covers
EXPORT unsigned root(const unsigned *parents, unsigned at) {
  while (parents[at] != at) at = parents[at];
  return at;
}

APART static unsigned scramble(unsigned x) { return (x ^ x >> 15) * 0x2c1b3c6d; }

//; call: pair 5 6
//; expect: fuel pair meters does one test
EXPORT unsigned pair(unsigned a, unsigned b) { return scramble(scramble(a) + b); }

struct list {
  unsigned length, *items;
};

// LLVM does not see through this, as it would not across files.
APART static unsigned item(const struct list *list, unsigned at) { return list->items[at]; }

//; call: cycle 20000 1
//; expect: default cycle partial does reused
EXPORT unsigned cycle(const struct list *list, unsigned at) {
  unsigned found;
  do found = item(list, at), at = (at * 5 + 1) & 255;
  while (found != at && at);
  return at;
}

//; call: announce 3 9
//; expect: default announce counters does counted to zero
//; expect: wasm announce counters does counted to zero
EXPORT void announce(int from, int to) {
  do observe(0);
  while (++from < to);
}

//; call: repeat 0 3
//;   traps: IndirectCallToNull
//; call: choose 1 3
//; options: --skip-passes bind
//; expect: default repeat peel does first iteration
//; expect: default repeat signatures does earlier call
//; options:
EXPORT APART int repeat(int (*step)(int), int count) {
  int total = 0;
  while (count--) total = step(total);
  return total;
}

static int twice(int x) { return 2 * x + 1; }
static int square(int x) { return x * x + 2; }
EXPORT int choose(int which, int count) { return repeat(which ? twice : square, count); }
