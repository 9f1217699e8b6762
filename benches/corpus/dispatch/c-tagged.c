/* A stack machine on tagged values, with a table of handlers and a table of methods for each type. */
#include "bench.h"

typedef enum { NIL, BOOLEAN, INTEGER, REAL } Tag;

typedef struct {
  Tag tag;
  union {
    int64_t integer;
    double real;
  };
} Value;

typedef struct {
  int (*is_true)(Value);
  double (*to_real)(Value);
} Type;

static int never(Value v) { return 0; }
static int always(Value v) { return 1; }
static int if_set(Value v) { return v.integer != 0; }
static double no_number(Value v) { abort(); }
static double of_integer(Value v) { return (double)v.integer; }
static double of_real(Value v) { return v.real; }

static const Type types[] = {
    {never, no_number}, {if_set, no_number}, {always, of_integer}, {always, of_real}};

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, DIVIDE, MODULO, LESS, JUMP, UNLESS, HALT };

typedef struct {
  uint8_t op;
  int32_t operand;
} Instruction;

typedef struct {
  const Instruction *code, *next;
  Value *top, variables[4], stack[16];
} Machine;

static Value integer(int64_t n) { return (Value){INTEGER, .integer = n}; }
static Value real(double x) { return (Value){REAL, .real = x}; }
static double to_real(Value v) { return types[v.tag].to_real(v); }
static int are_integers(Value a, Value b) { return a.tag == INTEGER && b.tag == INTEGER; }

#define BINARY(name, result)                   \
  static void name(Machine *m, int32_t _) {    \
    Value b = *--m->top, a = m->top[-1];       \
    m->top[-1] = result;                       \
  }
BINARY(add, are_integers(a, b) ? integer(a.integer + b.integer) : real(to_real(a) + to_real(b)))
BINARY(multiply,
       are_integers(a, b) ? integer(a.integer * b.integer) : real(to_real(a) * to_real(b)))
BINARY(divide, real(to_real(a) / to_real(b)))
BINARY(modulo, are_integers(a, b) ? integer(a.integer % b.integer) : (Value){NIL})
BINARY(less, ((Value){BOOLEAN, .integer = are_integers(a, b) ? a.integer < b.integer
                                                             : to_real(a) < to_real(b)}))

static void push(Machine *m, int32_t n) { *m->top++ = integer(n); }
static void load(Machine *m, int32_t n) { *m->top++ = m->variables[n]; }
static void store(Machine *m, int32_t n) { m->variables[n] = *--m->top; }
static void jump(Machine *m, int32_t to) { m->next = m->code + to; }
static void halt(Machine *m, int32_t _) { m->next = NULL; }

static void unless(Machine *m, int32_t to) {
  Value tested = *--m->top;
  if (!types[tested.tag].is_true(tested)) jump(m, to);
}

static void (*const handlers[])(Machine *, int32_t) = {
    push, load, store, add, multiply, divide, modulo, less, jump, unless, halt};

/* while (i < 600000) { h = (h * 31 + i) % 1000003; if (h < 900000) x = x + h / 8; i = i + 1 } */
Instruction program[] = {
    {LOAD, 0},  {PUSH, 600000}, {LESS},         {UNLESS, 29},    {LOAD, 1},    {PUSH, 31},
    {MULTIPLY}, {LOAD, 0},      {ADD},          {PUSH, 1000003}, {MODULO},     {STORE, 1},
    {LOAD, 1},  {PUSH, 900000}, {LESS},         {UNLESS, 22},    {LOAD, 2},    {LOAD, 1},
    {PUSH, 8},  {DIVIDE},       {ADD},          {STORE, 2},      {LOAD, 0},    {PUSH, 1},
    {ADD},      {STORE, 0},     {JUMP, 0},      {HALT},          {HALT},       {HALT}};

int main(void) {
  Machine *m = xmalloc(sizeof *m);
  m->code = m->next = program;
  m->top = m->stack;
  for (int i = 0; i < 4; i++) m->variables[i] = integer(0);
  while (m->next) {
    Instruction instruction = *m->next++;
    handlers[instruction.op](m, instruction.operand);
  }
  uint64_t sum = (uint64_t)m->variables[1].integer ^ (uint64_t)to_real(m->variables[2]) << 20;
  printf("%016llx\n", (unsigned long long)sum);
}
