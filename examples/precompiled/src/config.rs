//! The engine's settings. An artifact fits only these, so the build and the host share them.

pub fn config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config.consume_fuel(true);
    config
}
