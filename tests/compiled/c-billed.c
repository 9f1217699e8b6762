// What clang leaves for `--for fuel` to save.
//; options: --for fuel
#define EXPORT __attribute__((visibility("default")))

//; call: compare 0 2048 600
//; call: compare 1024 0 600
//; call: compare 65530 0 600
//;   traps: MemoryOutOfBounds
//; expect: wasm compare stretch does one step of the counters
//; expect: wasm compare stretch does into an offset
EXPORT int compare(const unsigned char *a, const unsigned char *b, unsigned n) {
  for (; n; n--, a++, b++)
    if (*a != *b) return *a - *b;
  return 0;
}

static const int weights[16] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};

//; call: weigh -1
//; expect: wasm weigh offsets does into an offset
EXPORT int weigh(unsigned x) { return weights[x >> 28] + weights[x & 15]; }

// The sum is needed only after the loop's rare exit.
//; call: find 0 700 1
//; call: find 0 700 77
//; expect: wasm find sink does after its loop
EXPORT const unsigned char *find(const unsigned char *at, unsigned n, unsigned char wanted) {
  for (; n; n--, at++)
    if (*at == wanted) return at + 1;
  return 0;
}

//; call: swap 0 100
//; call: swap 0 65500
//;   traps: MemoryOutOfBounds
//; expect: wasm swap bulk does spelled out
struct row { char bytes[100]; };
EXPORT void swap(struct row *a, struct row *b) {
  struct row spare = *a;
  *a = *b, *b = spare;
}
