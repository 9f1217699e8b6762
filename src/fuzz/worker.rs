//! Trials in another process. Wrong native code can fault outside its sandbox or never end, and
//! that has to be a finding and not the end of the run.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Failure, FailureKind, Passed, Trial};

type Verdict = Result<Passed, Failure>;

/// Runs the trials that arrive on standard input, and answers on standard output.
pub fn serve() -> Result<()> {
    while let Ok(trial) = receive::<Trial>(&mut io::stdin()) {
        send(&mut io::stdout(), &trial.run())?;
    }
    Ok(())
}

fn send(pipe: &mut impl Write, message: &impl Serialize) -> Result<()> {
    let bytes = postcard::to_stdvec(message)?;
    pipe.write_all(&[&u32::try_from(bytes.len())?.to_le_bytes(), &bytes[..]].concat())?;
    Ok(pipe.flush()?)
}

fn receive<T: DeserializeOwned>(pipe: &mut impl Read) -> Result<T> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    pipe.read_exact(&mut length)?;
    pipe.take(u32::from_le_bytes(length).into()).read_to_end(&mut bytes)?;
    Ok(postcard::from_bytes(&bytes)?)
}

/// A process that is started when it is needed, and again after it has died.
pub(super) struct Worker<'a> {
    command: &'a (dyn Fn() -> Command + Sync),
    process: Option<Process>,
}

struct Process {
    child: Child,
    trials: ChildStdin,
    verdicts: Receiver<Verdict>,
    stderr: File,
}

impl<'a> Worker<'a> {
    pub fn new(command: &'a (dyn Fn() -> Command + Sync)) -> Worker<'a> {
        Worker { command, process: None }
    }

    pub fn run(&mut self, trial: &Trial, timeout: Duration) -> Result<Verdict> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start((self.command)()).context("cannot start a worker")?,
        };
        // If this fails the worker is dead, and the missing answer tells.
        _ = send(&mut process.trials, trial);
        let (kind, message) = match process.verdicts.recv_timeout(timeout) {
            Ok(verdict) => {
                // After a failure, wrong code may have written anywhere in the process.
                self.process = verdict.is_ok().then_some(process);
                return Ok(verdict);
            }
            Err(RecvTimeoutError::Timeout) => {
                (FailureKind::Hang, format!("no end after {timeout:?}"))
            }
            Err(RecvTimeoutError::Disconnected) => (FailureKind::Crash, process.last_words()?),
        };
        Ok(Err(Failure { kind, message }))
    }
}

impl Process {
    fn start(mut command: Command) -> Result<Process> {
        let stderr = tempfile::tempfile()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
        let mut child = command.env("RAYON_NUM_THREADS", "1").spawn()?;
        let (trials, mut stdout) =
            child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (sender, verdicts) = mpsc::channel();
        thread::spawn(move || while receive(&mut stdout).is_ok_and(|v| sender.send(v).is_ok()) {});
        Ok(Process { child, trials, verdicts, stderr })
    }

    fn last_words(&mut self) -> Result<String> {
        let (status, mut bytes) = (self.child.wait()?, Vec::new());
        self.stderr.rewind()?;
        (&self.stderr).take(1000).read_to_end(&mut bytes)?;
        Ok(format!("crash ({status}) {}", String::from_utf8_lossy(&bytes).trim()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
