//! Loops as rustc leaves them: with bounds checks of its own, and paths that panic.
#![no_std]

use core::slice::{from_raw_parts, from_raw_parts_mut};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

//; call: prefix_sums 8192 300 300
//; call: prefix_sums 8192 100 300
//;   traps: UnreachableCodeReached
//; call: prefix_sums 65000 300 300
//;   traps: MemoryOutOfBounds
//; expect: sandbox prefix_sums estimate does cold
//; expect: sandbox prefix_sums version does strided and unchecked
#[unsafe(no_mangle)]
pub unsafe fn prefix_sums(start: *mut u32, length: usize, count: usize) {
    let sums = unsafe { from_raw_parts_mut(start, length) };
    for i in 1..count {
        sums[i] = sums[i - 1].wrapping_add(i as u32);
    }
}

//; expect: wasm look_up params does for a zero
//; call: look_up 8192 200 8192 256
//; call: look_up 8192 200 8192 100
//;   traps: UnreachableCodeReached
//; expect: sandbox look_up version does strided and unchecked
#[unsafe(no_mangle)]
pub unsafe fn look_up(keys: *const u8, count: usize, table: *const u16, length: usize) -> u32 {
    let (keys, table) = unsafe { (from_raw_parts(keys, count), from_raw_parts(table, length)) };
    keys.iter().fold(0, |sum, &key| sum.rotate_left(1) ^ u32::from(table[usize::from(key)]))
}

//; call: reverse 8192 300 10 290
//; call: reverse 8192 200 10 290
//;   traps: UnreachableCodeReached
//; expect: sandbox reverse vectorize does 3 exits counted
//; expect: sandbox reverse vectorize never checks left
#[unsafe(no_mangle)]
pub unsafe fn reverse(start: *mut u8, length: usize, mut low: usize, mut high: usize) {
    let bytes = unsafe { from_raw_parts_mut(start, length) };
    while low < high {
        bytes.swap(low, high);
        (low, high) = (low + 1, high - 1);
    }
}

//; call: shifted 8192 200 5 -2
//; call: shifted 8192 200 2147483500 7
//;   traps: UnreachableCodeReached
//; expect: sandbox shifted vectorize does exits counted
//; expect: sandbox shifted vectorize never checks left
#[unsafe(no_mangle)]
pub unsafe fn shifted(start: *mut i32, length: usize, mut next: i32, shift: i32) {
    for cell in unsafe { from_raw_parts_mut(start, length) } {
        *cell = next.strict_add(shift);
        next = next.wrapping_add(1);
    }
}
