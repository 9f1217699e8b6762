/* Runs a script in Wren, whose values are tagged and whose operators are all method calls. */
#include "bench.h"
#include "wren.h"

/* WASI has no processor clock, and the script reads none. */
long long clock(void) { return 0; }

static const char script[] =
    "class Tree {\n"
    "  construct new(depth) {\n"
    "    _item = depth\n"
    "    if (depth > 0) {\n"
    "      _left = Tree.new(depth - 1)\n"
    "      _right = Tree.new(depth - 1)\n"
    "    }\n"
    "  }\n"
    "  total { _left == null ? 1 : _item + _left.total + _right.total }\n"
    "  static fibonacci(n) { n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) }\n"
    "}\n"
    "var sum = Tree.fibonacci(26)\n"
    "for (round in 1..20) sum = sum + Tree.new(10).total\n"
    "var counts = {}\n"
    "for (n in (1..100000).where {|n| n % 3 > 0 }.map {|n| n * n % 1009 }) {\n"
    "  counts[n] = (counts[n] || 0) + 1\n"
    "}\n"
    "for (n in 0...1009) sum = (sum * 31 + (counts[n] || 0)) % 1000000007\n"
    "System.print(sum)\n";

static void print(WrenVM *vm, const char *text) { fputs(text, stdout); }

int main(void) {
  WrenConfiguration configuration;
  wrenInitConfiguration(&configuration);
  configuration.writeFn = print;
  CHECK(wrenInterpret(wrenNewVM(&configuration), "main", script) == WREN_RESULT_SUCCESS);
}
