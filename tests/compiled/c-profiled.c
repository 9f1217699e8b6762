// What a profile finds in clang's output: a usual stride, a usual callback and a usual token.
#define EXPORT __attribute__((visibility("default"), noinline))

//; options: --trained
//; call: train
//; call: gather 0 100 1
//; call: gather 0 100 3
//; call: gather 65400 300 1
//;   traps: MemoryOutOfBounds
//; expect: default gather assume does made constants
//; expect: sandbox gather vectorize does strided
EXPORT unsigned gather(const unsigned char *p, int n, int stride) {
  unsigned sum = 0;
  for (int i = 0; i < n; i++, p += stride) sum += *p;
  return sum;
}

static unsigned stir(unsigned x) {
#pragma clang loop unroll(full)
  for (int round = 0; round < 30; round++) x = (x ^ x >> (3 + round % 11)) * 2654435761u;
  return x;
}
static unsigned flip(unsigned x) { return ~x; }
static unsigned (*const steps[])(unsigned) = {flip, stir};

//; call: fold 0 20
//; call: fold 1 20
//; expect: default fold bind does the profile has seen
//; expect: default fold inline does at a hot call
//; expect: wasm fold inline does at a hot call
EXPORT unsigned fold(int which, int n) {
  unsigned x = 1;
#pragma clang loop unroll(disable)
  while (n--) x = steps[which & 1](x + n);
  return x;
}

static unsigned char tokens[64] = {3, 3, 0, 3, 3, 1, 3, 3, 3, 2, 3, 4, 3, 3, 5, 3, 6, 3, 3, 7};

//; call: interpret 20
//; call: interpret 64
//; expect: default interpret cases does hot case first
//; expect: default interpret trace does ordered by weight
EXPORT unsigned interpret(int n) {
  unsigned x = 1;
  for (const volatile unsigned char *at = tokens; n--; at++) switch (*at) {
      case 0: x += 11; break;
      case 1: x *= 13; break;
      case 2: x ^= x >> 3; break;
      case 3: x += x << 2 | 1; break;
      case 4: x = ~x; break;
      case 5: x -= n; break;
      case 6: x /= 3; break;
      case 7: x <<= 1; break;
    }
  return x;
}

static volatile int one = 1;

EXPORT unsigned train(void) {
  unsigned sum = 0;
  for (int round = 0; round < 4 * one; round++)
    sum += gather(tokens, 64 * one, one) + fold(one, 20 * one) + interpret(20 * one);
  return sum;
}
