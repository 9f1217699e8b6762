#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hoist::fuzz::targets::profile_text(bytes);
});
