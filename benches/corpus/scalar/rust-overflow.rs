//! Loops with overflow checks as well as bounds checks, some with two indices that meet.
#![no_std]

#[path = "../kernels/kernel.rs"]
mod kernel;

#[inline(never)]
fn reverse(values: &mut [u32], mut low: usize, mut high: usize) {
    while low < high {
        values.swap(low, high);
        low += 1;
        high -= 1;
    }
}

#[inline(never)]
fn interleave(out: &mut [u8], left: &[u8], right: &[u8], start: usize, count: usize) {
    let mut at = start;
    for i in 0..count {
        out[at] = left[i];
        out[at + 1] = right[i];
        at += 2;
    }
}

#[inline(never)]
fn differences(out: &mut [u32], values: &[u32], lag: usize, count: usize) {
    for i in 0..count {
        out[i] = if i >= lag { values[i] ^ values[i - lag] } else { values[i] };
    }
}

#[inline(never)]
fn window(out: &mut [u32], values: &[u8], first: i32, count: i32, shift: i32) {
    for i in 0..count {
        out[i as usize] = u32::from(values[(first + i + shift) as usize]) * 3 + 1;
    }
}

fn benchmark(harness: &mut kernel::Harness) {
    use core::hint::black_box;
    const COUNT: usize = 4000;
    let (values, out) = (harness.random::<u32>(COUNT), harness.zeros::<u32>(COUNT));
    let (left, right) = (harness.random::<u8>(COUNT), harness.random::<u8>(COUNT));
    let pairs = harness.zeros(2 * COUNT + 2);
    kernel::repeat(10001, || {
        reverse(values, black_box(0), black_box(COUNT - 1));
        interleave(pairs, left, right, black_box(1), black_box(COUNT));
        differences(out, values, black_box(3), black_box(COUNT));
        window(out, left, black_box(5), black_box(COUNT as i32 / 2), black_box(-2));
    });
    harness.check(out);
    harness.check(pairs);
}
