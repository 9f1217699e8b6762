//! Each argument of `run` leads to another trap.

use std::hint::black_box;

#[inline(never)]
fn element(table: *const u32, index: usize) -> u32 {
    // SAFETY: none; an address outside the memory traps.
    unsafe { table.wrapping_add(index).read_volatile() }
}

#[inline(never)]
fn share(total: u32, parts: u32) -> u32 {
    total / parts
}

#[unsafe(no_mangle)]
pub extern "C" fn run(which: u32) -> u32 {
    let table = black_box(vec![1, 2, 3, 4]);
    match which {
        0 => (0..black_box(4)).map(|i| share(table[i], 3 - i as u32)).sum(),
        1 => (0..black_box(4)).map(|i| element(table.as_ptr(), i << 27)).sum(),
        2 => (0..black_box(9)).map(|i| table[i]).sum(),
        _ => std::process::abort(),
    }
}
