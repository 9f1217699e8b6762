// What clang leaves for `--for fuel` to save.
//; options: --for fuel
#define EXPORT __attribute__((visibility("default")))
__attribute__((import_module("host"))) int observe(int);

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
//; expect: wasm find place does where it is used
EXPORT const unsigned char *find(const unsigned char *at, unsigned n, unsigned char wanted) {
  for (; n; n--, at++)
    if (*at == wanted) return at + 1;
  return 0;
}

// As in many interpreters, clang carries both the counter and the one after it.
//; call: interpret 0 300
//; expect: wasm interpret params does from another
EXPORT int interpret(const unsigned *code, int steps) {
  static const void *const handlers[] = {&&call, &&mix, &&skip, &&mix};
  int sum = 0;
  unsigned word;
#define NEXT goto *handlers[(word = *code++) & 3]
  NEXT;
call:
  sum += observe(*code++ & 255);
  if (--steps == 0) return sum;
  NEXT;
mix:
  sum ^= word;
  if (--steps == 0) return sum;
  NEXT;
skip:
  code += word >> 30;
  NEXT;
}
