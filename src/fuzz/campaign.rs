//! A run of many trials, in parallel.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};

use super::worker::Worker;
use super::{Failure, FailureKind, Firings, Source, Sources, Trial, shrink};
use crate::check::Tally;
use crate::host::write_atomically;

/// The run ends at whichever of its limits comes first.
pub struct Campaign {
    pub sources: Sources,
    pub seed: u64,
    pub time: Duration,
    pub most_modules: u64,
    pub most_findings: usize,
    pub jobs: usize,
    /// A trial that takes longer is a finding.
    pub timeout: Duration,
    /// How long one finding is shrunk for, at most.
    pub shrink_time: Duration,
    /// Where findings go. It is made when there is one.
    pub folder: PathBuf,
    /// Starts a process that calls [`serve`](super::serve).
    pub worker: Box<dyn Fn() -> Command + Sync>,
}

#[derive(Debug, Default)]
pub struct Summary {
    /// How many modules were drawn.
    pub drawn: u64,
    /// How many from each source passed with at least one call compared.
    pub compared: BTreeMap<Source, u64>,
    pub tally: Tally,
    /// In the modules that were compared.
    pub firings: Firings,
    pub findings: Vec<(PathBuf, Failure)>,
}

impl Campaign {
    /// Tells `progress` after each trial.
    pub fn run(&self, progress: impl FnMut(&Summary) + Send) -> Result<Summary> {
        let (shared, started) = (Mutex::new((Summary::default(), progress)), Instant::now());
        let lock = || shared.lock().expect("no job has panicked");
        let next = || {
            let Summary { drawn, findings, .. } = &mut lock().0;
            let goes_on = started.elapsed() < self.time
                && *drawn < self.most_modules
                && findings.len() < self.most_findings;
            goes_on.then(|| std::mem::replace(drawn, *drawn + 1))
        };
        let job = || -> Result<()> {
            let mut worker = Worker::new(&self.worker);
            while let Some(number) = next() {
                let (source, mut trial) = self.sources.seeded(self.seed, number);
                let mut verdict = worker.run(&trial, self.timeout)?;
                // A NaN that may differ can lead into a loop that the original stays out of.
                if verdict.as_ref().is_err_and(|failure| failure.kind == FailureKind::Hang) {
                    trial.flags.push("-Wnan-canonicalization".into());
                    verdict = worker.run(&trial, self.timeout)?;
                }
                let verdict = match verdict {
                    Ok(passed) => Ok(passed),
                    Err(failure) => Err(self.record(number, trial, failure, &mut worker)?),
                };
                let (summary, progress) = &mut *lock();
                match verdict {
                    Ok(passed) => {
                        *summary.compared.entry(source).or_default() +=
                            u64::from(passed.tally.calls > 0);
                        summary.tally += passed.tally;
                        summary.firings += passed.firings;
                    }
                    Err(finding) => summary.findings.push(finding),
                }
                progress(summary);
            }
            Ok(())
        };
        thread::scope(|scope| {
            let jobs: Vec<_> = (0..self.jobs).map(|_| scope.spawn(job)).collect();
            jobs.into_iter().try_for_each(|job| job.join().expect("no job has panicked"))
        })?;
        Ok(std::mem::take(&mut lock().0))
    }

    /// Writes a finding as it is, so that an interrupted run keeps it, and again when it is shrunk.
    fn record(
        &self,
        number: u64,
        trial: Trial,
        mut failure: Failure,
        worker: &mut Worker,
    ) -> Result<(PathBuf, Failure)> {
        let Campaign { folder, seed, .. } = self;
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let path = folder.join(format!("{seed}-{number}.wat"));
        let write = |trial: &Trial, failure: &Failure| {
            let file = path.to_string_lossy();
            if let Some((profile, path)) = trial.profile_for(&file)? {
                write_atomically(path.as_ref(), profile.to_string().as_bytes())?;
            }
            write_atomically(&path, trial.write_up(failure, &file)?.as_bytes())
        };
        write(&trial, &failure)?;
        let (started, first) = (Instant::now(), failure.clone());
        let trial = shrink(trial, |candidate| {
            self.shrink_time.checked_sub(started.elapsed())?;
            // Every step towards a smaller hang waits this long.
            let verdict = worker.run(candidate, self.timeout / 20).ok()?;
            let same = verdict.err().filter(|other| other.kind == failure.kind);
            Some(same.map(|same| failure = same).is_some())
        });
        // Under the shorter timeout, a slow trial may have passed for a hang.
        if failure.kind == FailureKind::Hang && worker.run(&trial, self.timeout)?.is_ok() {
            return Ok((path, first));
        }
        write(&trial, &failure)?;
        Ok((path, failure))
    }
}
