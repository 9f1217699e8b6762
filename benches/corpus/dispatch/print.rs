//! The entry point of the Rust programs, whose target has no standard output of its own.

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn fd_write(fd: u32, iovecs: *const [usize; 2], count: usize, written: *mut usize) -> u32;
}

/// xorshift64*
pub struct Random(u64);

impl Random {
    pub fn below(&mut self, limit: u32) -> u32 {
        self.0 ^= self.0 >> 12;
        self.0 ^= self.0 << 25;
        self.0 ^= self.0 >> 27;
        (self.0.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 32) as u32 % limit
    }
}

#[unsafe(no_mangle)]
extern "C" fn _start() {
    let line = format!("{:016x}\n", crate::checksum(&mut Random(0x9e37_79b9_7f4a_7c15)));
    // SAFETY: the iovec describes `line`, which outlives the call.
    let error = unsafe { fd_write(1, &[line.as_ptr() as usize, line.len()], 1, &mut 0) };
    assert!(error == 0);
}
