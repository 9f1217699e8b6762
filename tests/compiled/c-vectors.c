// Loops that become vector code, and their near misses. The first call fills the memory.
#define EXPORT __attribute__((visibility("default")))
typedef unsigned char u8;

//; call: fill 0 1500 34
//; expect: default fill vectorize does at once
EXPORT void fill(unsigned *p, int n, int shift) {
  for (int i = 0; i < n; i++) p[i] = (i * i * 2654435761u) >> shift;
}

//; call: to_floats 8192 0 400
//; expect: default to_floats vectorize does at once
EXPORT void to_floats(float *out, const short *in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] / 1024.0f;
}

//; call: smooth 12288 8192 100
//; call: smooth 8196 8192 100
//; call: smooth 8192 8204 100
//; call: smooth 65400 8192 100
//;   traps: MemoryOutOfBounds
//; expect: sandbox smooth vectorize does at once
EXPORT void smooth(float *out, const float *in, int n) {
  for (int i = 1; i < n; i++) out[i] = in[i - 1] + in[i] * 2 + in[i + 1];
}

// With `restrict`, LLVM keeps what it has loaded for the next iteration.
//; call: differences 12288 0 101
//; expect: default differences vectorize does at once
EXPORT void differences(int *restrict out, const int *restrict in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i + 2] - in[i + 1] * 3 + in[i];
}

//; call: running_sum 0 100
//; expect: default running_sum vectorize refuses depends on
EXPORT void running_sum(unsigned *p, int n) {
  for (int i = 1; i < n; i++) p[i] += p[i - 1];
}

//; call: float_sum 8192 100
//; expect: default float_sum vectorize refuses its order matters
EXPORT float float_sum(const float *p, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += p[i];
  return sum;
}

//; call: statistics 0 203
//; expect: sandbox statistics vectorize does at once
EXPORT int statistics(const short *p, int n) {
  int low = 9999, high = -9999, squares = 0, large = 0;
  for (int i = 0; i < n; i++) {
    low = p[i] < low ? p[i] : low;
    high = p[i] > high ? p[i] : high;
    squares += p[i] * p[i];
    large += p[i] > 1000;
  }
  return low ^ high * 3 ^ squares ^ large << 20;
}

//; call: grey 16384 0 150
//; expect: default grey vectorize does at once
EXPORT void grey(u8 *out, const u8 *rgb, int n) {
  for (int i = 0; i < n; i++) out[i] = (rgb[3 * i] + rgb[3 * i + 1] * 2 + rgb[3 * i + 2]) / 5;
}

//; call: zip 16384 0 1000 130
//; expect: default zip vectorize does at once
EXPORT void zip(short *out, const short *left, const u8 *right, int n) {
  for (int i = 0; i < n; i++) {
    out[2 * i] = left[i] / 7;
    out[2 * i + 1] = right[i] - 128;
  }
}

//; call: every_other 16384 100
//; expect: default every_other vectorize refuses no vector form
EXPORT void every_other(int *p, int n) {
  for (int i = 0; i < n; i++) p[2 * i] += 1;
}

//; call: reverse 16384 0 99
//; call: reverse 0 0 99
//; expect: default reverse vectorize does at once
EXPORT void reverse(int *out, const int *in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[n - 1 - i];
}

//; call: relax 0 1024 160 90
//; call: relax 0 1024 5000 90
//; expect: sandbox relax vectorize does at once
EXPORT void relax(int *best, const int *other, const int *toll, int n) {
  for (int i = 0; i < n; i++)
    if (other[i] + *toll < best[i]) best[i] = other[i] + *toll;
}

//; call: find 0 700 77
//; call: find 65300 700 333
//;   traps: MemoryOutOfBounds
//; expect: default find vectorize does at once
EXPORT int find(const u8 *p, int n, int wanted) {
  for (int i = 0; i < n; i++)
    if (p[i] == wanted) return i;
  return -1;
}

// The length and the pointer are loaded in each iteration, since a store may change them.
//; call: scale 20000 20100 90
//; call: scale 20000 19960 90
//; expect: default scale vectorize does at once
struct list { int *items; int length; };
EXPORT void scale(struct list *list, int *items, int n) {
  list->items = items;
  *(volatile int *)&list->length = n;
  for (int i = 0; i < list->length; i++) list->items[i] &= 0x7fe0;
}

//; call: total_into 24000 0 100
//; call: total_into 200 0 100
//; expect: default total_into vectorize does at once
EXPORT void total_into(int *total, const int *p, int n) {
  for (int i = 0; i < n; i++) *total += p[i];
}

//; call: block_difference 0 2048 12
//; expect: default block_difference unroll does completely
//; expect: default block_difference vectorize does at once
EXPORT int block_difference(const u8 *a, const u8 *b, int rows) {
  int sum = 0;
  for (int y = 0; y < rows; y++)
#pragma clang loop unroll(disable)
    for (int x = 0; x < 16; x++) sum += __builtin_abs(a[y * 40 + x] - b[y * 40 + x]);
  return sum;
}

// A result in the matrix spoils what was computed ahead.
//; call: rows 28000 8192 8400 6 48
//; call: rows 8600 8192 8400 6 48
//; call: rows 28000 64800 8400 6 48
//;   traps: MemoryOutOfBounds
//; expect: sandbox rows ahead does 4 iterations of the loop around it
EXPORT void rows(float *y, const float *a, const float *x, int m, int n) {
  for (int i = 0; i < m; i++) {
    float sum = y[i];
    for (int j = 0; j < n; j++) sum += a[i * n + j] * x[j];
    y[i] = sum;
  }
}

//; call: columns 28000 8192 19 41 2
//; call: columns 8392 8192 19 41 2
//; expect: default columns ahead does 16 iterations of the loop around it
EXPORT void columns(float *y, const float *a, int m, int n, int stride) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) y[i] = y[i] * 0.5f + a[j * stride + i];
}

//; call: lags 28000 8192 21 70
//; call: lags 28000 8192 45 44
//; expect: sandbox lags ahead does 16 iterations of the loop around it
EXPORT void lags(float *out, const float *x, int lags, int n) {
  for (int lag = 0; lag < lags; lag++) {
    float sum = 0;
    for (int i = 0; i < n - lag; i++) sum += x[i] * x[i + lag];
    out[lag] = sum;
  }
}

// Short, middling and long windows each take another version.
//; call: window 28000 0 1000 40 3
//; call: window 28000 0 1000 40 63
//; call: window 28000 0 1000 20 401
//; call: window 100 0 1000 40 63
//; call: window 28000 65400 1000 40 63
//;   traps: MemoryOutOfBounds
//; expect: sandbox window ahead does 16 iterations of the loop around it
//; expect: sandbox window vectorize does at once
EXPORT void window(int *out, const short *in, const short *weights, int m, int n) {
  for (int i = 0; i < m; i++) {
    int sum = 0;
    for (int k = 0; k < n; k++) sum += weights[k] * in[i + k];
    out[i] = sum;
  }
}

//; call: totals 28000 0 5 70
//; expect: default totals ahead refuses the inner loop itself goes better
//; expect: default totals split never its own inputs
EXPORT void totals(int *out, const int *a, int m, int n) {
  for (int i = 0; i < m; i++) {
    int sum = 0;
    for (int j = 0; j < n; j++) sum += a[i * n + j] * a[j];
    out[i] = sum;
  }
}

// The test for a short inner loop stands before all three loops.
//; call: product 28000 8192 8400 3 5 4
//; call: product 28000 8192 8400 2 19 60
//; call: product 8500 8192 8400 3 19 60
//; call: product 65300 8192 8400 4 19 60
//;   traps: MemoryOutOfBounds
//; expect: default product ahead does iterations of the loop around it
//; expect: default product split does its own inputs
EXPORT void product(float *c, const float *a, const float *b, int rows, int columns, int n) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * columns + j];
      c[i * columns + j] = sum;
    }
}

//; call: in_place 8192 4 30
//; expect: default in_place ahead refuses stores
EXPORT void in_place(float *a, int m, int n) {
  for (int i = 0; i < m; i++)
    for (int j = 1; j < n; j++) a[i * n + j] = a[i * n + j - 1] * 0.5f + a[i * n + j];
}

// The sum keeps the loop scalar. It lies clear of the row, in it, and half over its last element.
//; call: fused 28000 12288 8192 100
//; call: fused 12400 12288 8192 100
//; call: fused 12686 12288 8192 100
//; call: fused 28000 65300 8192 100
//;   traps: MemoryOutOfBounds
//; expect: default fused version does 1 cells or globals kept in values
EXPORT void fused(float *sum, float *row, const float *a, int n) {
  for (int j = 0; j < n; j++) {
    row[j] = row[j] * 0.5f + a[j];
    *sum += a[j];
  }
}

// The bytes can be the buffer's own pointer and length.
struct buffer { u8 *bytes; unsigned length, hash; };
//; call: scramble 28000 8192 300
//; call: scramble 28000 27900 300
//; call: scramble 28000 27900 103
//; call: scramble 28000 65400 300
//;   traps: MemoryOutOfBounds
//; expect: sandbox scramble version does 3 cells or globals kept in values
EXPORT void scramble(struct buffer *b, u8 *bytes, unsigned length) {
  b->bytes = bytes, b->length = length;
  for (unsigned i = 0; i < b->length; i++) {
    b->bytes[i] &= 15;
    b->hash = b->hash * 31 + b->bytes[i];
  }
}

// A store with no pattern could hit the total.
//; call: scatter 28000 8192 0 100
//; expect: sandbox scatter version never kept in values
EXPORT void scatter(float *total, const float *a, const unsigned *places, int n) {
  for (int i = 0; i < n; i++) {
    total[(places[i] % 7) * n] = 1;
    *total += a[i];
  }
}

// The matrices lie apart, side by side in the same rows, and one column apart.
//; call: smooth_columns 30000 8192 9 21 24
//; call: smooth_columns 8280 8192 7 21 50
//; call: smooth_columns 8196 8192 7 21 24
//; call: smooth_columns 30000 8192 9 21 5
//; call: smooth_columns 65000 8192 9 21 24
//;   traps: MemoryOutOfBounds
//; expect: sandbox smooth_columns columns does 8 columns at once
EXPORT void smooth_columns(float *out, const float *in, int rows, int columns, int pitch) {
  for (int j = 0; j < columns; j++) {
    float level = 0;
    for (int i = 0; i < rows; i++) {
      level = level * 0.5f + in[i * pitch + j];
      out[i * pitch + j] = level > 3 ? 3 : level;
    }
  }
}

// Column `k` is read by all the others. In the second call it is one of them.
//; call: project 8192 3 4 9 30
//; call: project 8192 12 4 9 30
//; expect: default project columns does 8 columns at once
EXPORT void project(float *a, int k, int first, int rows, int n) {
  for (int j = first; j < n; j++) {
    float dot = 0;
    for (int i = 0; i < rows; i++) dot += a[i * n + k] * a[i * n + j];
    for (int i = 0; i < rows; i++) a[i * n + j] -= dot * 0.001f * a[i * n + k];
  }
}

//; call: lower_half 8192 20
//; expect: default lower_half columns refuses different paths
EXPORT void lower_half(float *a, int n) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < j; i++) a[i * n + j] *= 2;
}

// The memory's base goes through the copies that the nest gets, to the loop after it.
//; call: twice 28000 8192 8400 3 19 60
//; expect: default twice split does its own inputs
__attribute__((noinline)) static void note(float *c) { *(volatile float *)c += __builtin_wasm_memory_grow(0, 0); }
EXPORT void twice(float *c, const float *a, const float *b, int rounds, int columns, int n) {
  for (int r = 0; r < rounds; r++) {
    if (r & 1) note(c);
    for (int j = 0; j < columns; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[k] * b[k * columns + j];
      c[j] = sum;
    }
  }
}
