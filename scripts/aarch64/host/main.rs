//! Answers the requests on standard input until it ends.

#[path = "../../../tests/spec/host/mod.rs"]
pub mod host;

use std::io::{Result, stdin, stdout};

fn main() -> Result<()> {
    let mut session = host::Session::default();
    while let Some(request) = host::receive(&mut stdin().lock())? {
        // SAFETY: whoever starts this program could run any code without its help.
        host::send(&mut stdout().lock(), &unsafe { session.answer(request) })?;
    }
    Ok(())
}
