//! A host for artifacts that needs neither hoist nor a compiler, so that it is quick to build for
//! another machine. Tests send it [`Request`]s, in their own process or through a pipe.

mod imports;
mod protocol;
mod session;
mod values;

pub use protocol::{Ending, HostCall, Reply, Request, Settings, Value, receive, send};
pub use session::Session;
