// The compiler cannot inline these into main.c, and hoist can.
static int element(const int *table, int index) {
    return table[index];
}

int scaled(const int *table, int index, int divisor) {
    int value = element(table, index);
    return value / divisor;
}

int checked(int value) {
    if (value == 2)
        __builtin_trap();
    return *(int *)(value << 29);
}
