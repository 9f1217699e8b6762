//! The Wasm back end. [`code`] makes one function's body, and [`container`] takes a module or
//! component apart and puts it together again. [`debug`] makes its debug information follow.

pub mod code;
pub mod container;
pub mod debug;
pub mod meter;
