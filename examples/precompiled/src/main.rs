//! Runs a plugin that `build.rs` has compiled. Neither hoist nor Cranelift is linked in.
//!
//!     cargo run -p precompiled-host

mod config;

use wasmtime::{Engine, Instance, Module, Store};

const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.cwasm"));
const FUEL: u64 = 10_000;

fn main() -> wasmtime::Result<()> {
    let engine = Engine::new(&config::config())?;
    // SAFETY: the build has made the artifact, with this release of Wasmtime.
    let module = unsafe { Module::deserialize(&engine, PLUGIN) }?;
    let mut store = Store::new(&engine, ());
    store.set_fuel(FUEL)?;
    let instance = Instance::new(&mut store, &module, &[])?;
    let sum = instance.get_typed_func::<i32, i32>(&mut store, "sum")?.call(&mut store, 100)?;
    let fuel = FUEL - store.get_fuel()?;
    println!("{sum} for {fuel} fuel");
    assert_eq!((sum, fuel), (5050, 902));
    Ok(())
}
