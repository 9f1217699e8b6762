//! Loops with the bounds and overflow checks of `ReleaseSafe`.

const count = 4000;
var bytes: [count]u8 = undefined;
var words: [count]u32 = undefined;
var out: [count]u32 = undefined;

extern "wasi_snapshot_preview1" fn fd_write(u32, *const [2]usize, usize, *usize) u32;

noinline fn gather(to: []u32, from: []const u8, start: usize, stride: usize, n: usize) void {
    var at = start;
    var i: usize = 0;
    while (i < n) : (i += 1) {
        to[i] = from[at];
        at += stride;
    }
}

noinline fn slope(to: []u32, from: []const u32, first: usize, last: usize) void {
    var i = first;
    while (i < last) : (i += 1) to[i - first] = from[i + 1] -% from[i - 1];
}

noinline fn mirror(values: []u32, n: usize) void {
    var i: usize = 0;
    while (i < n / 2) : (i += 1) values[n - 1 - i] +%= values[i];
}

noinline fn total(values: []const u8, n: usize) u32 {
    var sum: u32 = 0;
    for (0..n) |i| sum += values[i];
    return sum;
}

fn hidden(value: usize) usize {
    var cell = value;
    return @as(*volatile usize, &cell).*;
}

export fn _start() void {
    var state: u32 = 1;
    for (&bytes, &words) |*byte, *word| {
        state = state *% 1664525 +% 1013904223;
        byte.* = @truncate(state >> 24);
        word.* = state;
    }
    for (0..15000) |round| {
        const n = hidden(count);
        gather(out[0..n], bytes[0..n], hidden(1), hidden(2), hidden(count / 2 - 1));
        state +%= out[round % 1000];
        slope(out[0..n], words[0..n], hidden(1), hidden(count - 1));
        mirror(out[0..n], hidden(count));
        state = state *% 31 +% out[round % count] +% total(bytes[0..n], hidden(count));
    }
    var line: [9]u8 = undefined;
    for (0..8) |i| line[i] = "0123456789abcdef"[state >> @intCast(28 - 4 * i) & 15];
    line[8] = '\n';
    var written: usize = 0;
    _ = fd_write(1, &.{ @intFromPtr(&line), line.len }, 1, &written);
}

pub const panic = @import("std").debug.no_panic;
