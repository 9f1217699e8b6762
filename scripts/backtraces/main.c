// Each argument of `run` leads to another trap.
int scaled(const int *table, int index, int divisor);
int checked(int value);

static int table[8] = {1, 2, 3, 4, 5, 6, 7, 8};

static int sum(int count, int stride, int divisor) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += scaled(table, i * stride, divisor - i);
    return total;
}

__attribute__((export_name("run"))) int run(int which) {
    if (which == 0)
        return sum(8, 1, 5 + which);
    if (which == 1)
        return sum(8, which << 27, 100);
    return checked(which) + 1;
}
