//! How a run ended, and whether two runs agree as far as the promise says they must.

use std::fmt;
use std::time::Duration;

use wasmtime::{ThrownException, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::Value;

/// Where optimized code came from. Only native code owes stock's fuel and offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackEnd {
    Wasm,
    Native,
}

impl fmt::Display for BackEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            BackEnd::Wasm => "wasm",
            BackEnd::Native => "native",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned(Vec<Value>),
    Exited(i32),
    Trapped(Trap),
    /// An exception reached the host.
    Threw,
    /// The host stopped the run, for this reason.
    Stopped(String),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Returned(values) => {
                f.write_str("returned")?;
                values.iter().try_for_each(|value| write!(f, " {value}"))
            }
            Ending::Exited(status) => write!(f, "exited with status {status}"),
            Ending::Trapped(trap) => write!(f, "trapped with {trap:?}"),
            Ending::Threw => f.write_str("threw an exception"),
            Ending::Stopped(reason) => write!(f, "was stopped: {reason}"),
        }
    }
}

/// The end of one call into Wasm.
#[derive(Clone, Debug)]
pub struct Finish {
    pub ending: Ending,
    /// Where each frame was when the call failed, innermost first.
    pub frames: Vec<Frame>,
    /// The fuel spent, if the engine meters it.
    pub fuel: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub function: u32,
    /// The module author's text: escape it for display.
    pub name: Option<String>,
    pub offset: Option<usize>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(offset) = self.offset {
            write!(f, "{offset:#x} in ")?;
        }
        write!(f, "function {}", self.function)?;
        self.name.iter().try_for_each(|name| write!(f, " ({})", name.escape_debug()))
    }
}

impl Finish {
    pub(crate) fn new(result: wasmtime::Result<Ending>, fuel: Option<u64>) -> Finish {
        let error = match result {
            Ok(ending) => return Finish { ending, frames: Vec::new(), fuel },
            Err(error) => error,
        };
        let ending = if let Some(&trap) = error.downcast_ref::<Trap>() {
            Ending::Trapped(trap)
        } else if let Some(&I32Exit(status)) = error.downcast_ref() {
            Ending::Exited(status)
        } else if error.is::<ThrownException>() {
            Ending::Threw
        } else {
            Ending::Stopped(error.root_cause().to_string().escape_debug().to_string())
        };
        let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
        let frames = frames.iter().map(|frame| Frame {
            function: frame.func_index(),
            name: frame.func_name().map(String::from),
            offset: frame.module_offset(),
        });
        Finish { ending, frames: frames.collect(), fuel }
    }

    /// Whether the call ended at a point that the promise leaves open, so that nothing after it
    /// can be compared.
    pub fn is_unrepeatable(&self) -> bool {
        match &self.ending {
            Ending::Trapped(Trap::StackOverflow | Trap::Interrupt) => true,
            // An object that does not escape is not allocated. The null collector has no room for
            // one in the first way, and the others in the second.
            Ending::Trapped(Trap::AllocationTooLarge) => true,
            Ending::Stopped(reason) => reason.starts_with("GC heap out of memory"),
            _ => false,
        }
    }

    /// How this breaks the promise, given what stock did.
    pub fn difference(&self, stock: &Finish, back_end: BackEnd) -> Option<String> {
        if self.ending != stock.ending {
            return Some(format!("it {}, but stock {}", self.ending, stock.ending));
        }
        if back_end == BackEnd::Wasm {
            return None;
        }
        // Stock's reading is stale after a trap that it has not prepared for, and ours may be
        // nearer the truth.
        let stale = matches!(stock.ending, Ending::Trapped(trap) if !stores_fuel_first(trap));
        if let (Some(ours), Some(theirs)) = (self.fuel, stock.fuel)
            && (ours < theirs || ours > theirs && !stale)
        {
            return Some(format!("it {} after {ours} fuel, but stock after {theirs}", self.ending));
        }
        // An inlined operator is reported at the call, which is one of stock's outer frames.
        if let (Ending::Trapped(_), Some(theirs)) = (&self.ending, stock.frames.first()) {
            let Some(ours) = self.frames.first() else {
                return Some(format!(
                    "it {} with no backtrace, but stock at {theirs}",
                    self.ending
                ));
            };
            // Stock's code can fold a load into a later operator, and `unreachable` into the branch
            // to it. Then it names that operator, or none.
            let is_folded = ours.function == theirs.function
                && match (&stock.ending, ours.offset, theirs.offset) {
                    (Ending::Trapped(Trap::MemoryOutOfBounds), Some(ours), theirs) => {
                        theirs.is_none_or(|at| ours < at)
                    }
                    (Ending::Trapped(Trap::UnreachableCodeReached), Some(ours), Some(at)) => {
                        at < ours
                    }
                    _ => false,
                };
            if !is_folded && stock.frames.iter().all(|frame| frame.offset != ours.offset) {
                return Some(format!("it {} at {ours}, but stock at {theirs}", self.ending));
            }
        }
        None
    }
}

fn stores_fuel_first(trap: Trap) -> bool {
    use Trap::*;
    matches!(trap, UnreachableCodeReached | IndirectCallToNull | BadSignature | OutOfFuel)
}

/// The end of a run of a whole program.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub finish: Finish,
    /// What it printed, in a simulated world.
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// A hash of a module's exported memories at the end, in a simulated world with no folders.
    pub memories: Option<u64>,
    /// What is left in the counter of a module that meters itself, under the default name.
    pub counter: Option<i64>,
    /// From the start of instantiation to the end.
    pub time: Duration,
}

impl Outcome {
    /// How this breaks the promise, given what stock did.
    pub fn difference(&self, stock: &Outcome, back_end: BackEnd) -> Option<String> {
        let stream = |name: &str, ours: &[u8], theirs: &[u8]| {
            let common = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
            (ours != theirs).then(|| format!("its {name} differs from stock's at byte {common}"))
        };
        let memories =
            (self.memories != stock.memories).then_some("it leaves other bytes in memory");
        (self.finish.difference(&stock.finish, back_end))
            .or_else(|| stream("standard output", &self.stdout, &stock.stdout))
            .or_else(|| stream("standard error", &self.stderr, &stock.stderr))
            .or_else(|| memories.map(String::from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trapped(trap: Trap, fuel: u64, offsets: &[usize]) -> Finish {
        let frame = |&offset| Frame { function: 0, name: None, offset: Some(offset) };
        let frames = offsets.iter().map(frame).collect();
        Finish { ending: Ending::Trapped(trap), frames, fuel: Some(fuel) }
    }

    #[test]
    fn fuel_may_be_fresher_than_stocks_only_after_an_implicit_trap() {
        let differs = |trap, fuel, back_end| {
            trapped(trap, fuel, &[1]).difference(&trapped(trap, 10, &[1]), back_end).is_some()
        };
        assert!(!differs(Trap::MemoryOutOfBounds, 11, BackEnd::Native));
        assert!(differs(Trap::MemoryOutOfBounds, 9, BackEnd::Native));
        assert!(differs(Trap::UnreachableCodeReached, 11, BackEnd::Native));
        assert!(!differs(Trap::UnreachableCodeReached, 11, BackEnd::Wasm));
    }

    #[test]
    fn a_trap_is_at_its_operator_or_at_a_call_that_leads_there() {
        let at = |offsets| trapped(Trap::IntegerOverflow, 0, offsets);
        let differs = |offsets| at(offsets).difference(&at(&[5, 9]), BackEnd::Native).is_some();
        assert!(!differs(&[5, 9]) && !differs(&[9]));
        assert!(differs(&[6, 9]) && differs(&[]));
    }
}
