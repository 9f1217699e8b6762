// Loops as clang leaves them: rotated, unrolled with a remainder, and with `!=` exits.
#define EXPORT __attribute__((visibility("default")))
__attribute__((import_module("host"))) int observe(int);

//; call: scramble 0 700
//; call: scramble 65200 84
//; expect: sandbox scramble version does strided and unchecked
//; expect: wasm scramble place does where it is used
//; expect: default scramble divide does multiplied instead of dividing
EXPORT void scramble(unsigned *p, int n) {
  for (int i = 0; i < n; i++) p[i] = (i * 2654435761u) % 100003;
}

//; call: add 4096 0 1024 101
//; call: add 4 0 8 64
//; call: add 65400 0 1024 80
//;   traps: MemoryOutOfBounds
//; expect: sandbox add vectorize does 6 accesses strided and unchecked, 1 exits counted, no fuel check
//; expect: sandbox add charges does merged fuel charges
//; expect: sandbox add shape does base and length
//; expect: default add shape does base and length
EXPORT void add(int *out, const int *a, const int *b, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i] + b[i];
}

//; call: backwards 0 120
//; call: backwards -400 220
//;   traps: MemoryOutOfBounds
//; expect: bounds backwards version does strided and unchecked
EXPORT unsigned backwards(const unsigned *p, int n) {
  unsigned hash = 0;
  while (n-- > 0) hash = hash * 31 + p[n];
  return hash;
}

//; call: column 0 12 90
//; call: column 2000 -3 90
//; call: column 0 1000 90
//;   traps: MemoryOutOfBounds
//; expect: sandbox column version does strided and unchecked
EXPORT unsigned column(const unsigned *p, int stride, int n) {
  unsigned sum = 0;
  for (int i = 0; i < n; i++) sum ^= p[i * stride] + sum;
  return sum;
}

//; call: escape 8192 0 200
//; expect: sandbox escape version does with side exits
//; expect: sandbox escape vectorize refuses make a call
//; expect: fuel escape version refuses few checks to lose
EXPORT void escape(unsigned char *out, const unsigned char *in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] > 240 ? observe(i) : in[i];
}

//; call: report 0 5
//; expect: sandbox report version refuses every iteration makes a call
EXPORT void report(const unsigned char *p, int n) {
  for (int i = 0; i < n; i++) observe(p[i]);
}

//; call: chase 0 40
//; expect: bounds chase version never strided
EXPORT unsigned chase(unsigned at, int n) {
  while (n-- > 0) at = *(volatile unsigned *)at % 2000;
  return at;
}

// LLVM leaves many of the sums until long after their operands are there.
//; call: butterflies 4096 0
//; call: butterflies 4096 65480
//;   traps: MemoryOutOfBounds
//; expect: default butterflies schedule does shortened live ranges
EXPORT void butterflies(short *out, const unsigned char *in) {
  int t[16];
  for (int i = 0; i < 4; i++, in += 32) {
    int a = in[0] + in[3], b = in[1] + in[2], c = in[1] - in[2], d = in[0] - in[3];
    t[4 * i] = a + b, t[4 * i + 1] = c * 22 + d * 53;
    t[4 * i + 2] = a - b, t[4 * i + 3] = d * 22 - c * 53;
  }
  for (int i = 0; i < 4; i++) {
    int a = t[i] + t[12 + i], b = t[4 + i] + t[8 + i];
    int c = t[4 + i] - t[8 + i], d = t[i] - t[12 + i];
    out[i] = a + b, out[4 + i] = c + d, out[8 + i] = a - b, out[12 + i] = d - c;
  }
}
