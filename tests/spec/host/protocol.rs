//! What a test and the host say to each other.

use std::io::{self, ErrorKind, Read, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wasmtime::{Config, WasmFeatures};

/// The part of an engine's configuration that the tests vary and an artifact has to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub features: u64,
    pub fuel: bool,
    pub epochs: bool,
    pub signals: bool,
    pub reservation: u64,
    pub guard: u64,
    pub may_move: bool,
    pub lazy_tables: bool,
    pub memory_images: bool,
}

impl Settings {
    pub fn config(self) -> Config {
        let mut config = Config::new();
        config
            .wasm_features(WasmFeatures::all(), false)
            .wasm_features(WasmFeatures::from_bits_truncate(self.features), true)
            .shared_memory(true)
            .consume_fuel(self.fuel)
            .epoch_interruption(self.epochs)
            .signals_based_traps(self.signals)
            .memory_reservation(self.reservation)
            .memory_guard_size(self.guard)
            .memory_may_move(self.may_move)
            .table_lazy_init(self.lazy_tables)
            .memory_init_cow(self.memory_images);
        config
    }
}

/// Modules and instances are known by numbers that the test chooses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Forgets everything, and starts a store. With epochs, every check calls back and goes on.
    Open(Settings),
    Load {
        module: usize,
        artifact: Vec<u8>,
    },
    Instantiate {
        instance: usize,
        module: usize,
    },
    /// Lets later instances import this one's exports.
    Register {
        instance: usize,
        name: String,
    },
    Invoke {
        instance: usize,
        name: String,
        args: Vec<Value>,
    },
    Get {
        instance: usize,
        name: String,
    },
    /// Asks for a hash of each exported memory, and the value of each exported global.
    Inspect {
        instance: usize,
    },
    /// Sets the fuel that each later call starts with, and how much of it lies between two yields.
    Ration {
        budget: u64,
        interval: Option<u64>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub ending: Ending,
    /// The fuel spent, if the engine meters it.
    pub fuel: Option<u64>,
    pub yields: u64,
    pub host_calls: Vec<HostCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Returned(Vec<Value>),
    /// Each frame is a function and an offset, innermost first.
    Trapped {
        code: u8,
        frames: Vec<(u32, Option<usize>)>,
    },
    Threw,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostCall {
    pub name: String,
    pub args: Vec<Value>,
    pub fuel_left: Option<u64>,
    pub printed: Vec<u8>,
}

/// Floats are their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Value {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    Null,
    /// An `externref`, with its number if the host made it.
    Extern(Option<u32>),
    /// An `anyref` that the host made.
    Host(u32),
    Func,
    Struct,
    Array,
    I31,
    Other,
}

pub fn send(pipe: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    pipe.write_all(&(bytes.len() as u64).to_le_bytes())?;
    pipe.write_all(&bytes)?;
    pipe.flush()
}

/// `None` if the other end has gone.
pub fn receive<T: DeserializeOwned>(pipe: &mut impl Read) -> io::Result<Option<T>> {
    let mut length = [0; 8];
    match pipe.read_exact(&mut length) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
    pipe.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map(Some).map_err(io::Error::other)
}
