//! `hoist fuzz`: differential execution of random modules.

use std::io::{self, IsTerminal, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};
use hoist::fuzz::{Campaign, Originals, Source, Sources, Summary};

use super::input::Input;

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Fuzz {
    /// Modules or components to mutate, in place of the built-in samples
    #[arg(value_name = "REAL")]
    originals: Vec<PathBuf>,
    /// The seed of the run [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after this long [default: 60, or no limit with --modules]
    #[arg(long, value_name = "SECONDS")]
    time: Option<NonZeroU64>,
    /// Stop after this many modules
    #[arg(long, value_name = "N")]
    modules: Option<NonZeroU64>,
    /// Stop after this many findings
    #[arg(long, value_name = "N", default_value = "5")]
    findings: NonZeroUsize,
    /// How many modules are tried at a time [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Where modules come from
    #[arg(long = "source", value_name = "NAME,..", value_delimiter = ',')]
    #[arg(default_value = "nests,programs,smith,mutants,races")]
    sources: Vec<Source>,
    /// Try only the output of `opt --meter`
    #[arg(long)]
    meter: bool,
    /// The folder for findings
    #[arg(short, long, value_name = "DIR", default_value = "findings")]
    out: PathBuf,
    /// The most time that is spent on shrinking a finding
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    shrink_time: u64,
    /// Run trials for another `hoist fuzz`
    #[arg(long, hide = true, exclusive = true)]
    worker: bool,
}

impl Fuzz {
    pub fn execute(self) -> Result<()> {
        if self.worker {
            return hoist::fuzz::serve();
        }
        let campaign = self.campaign()?;
        writeln!(io::stdout(), "Seed {}", campaign.seed)?;
        let mut progress = Progress { started: Instant::now(), updates: 0, findings: 0 };
        let summary = campaign.run(|summary| progress.show(summary))?;
        progress.clear();

        let Summary { drawn, compared, tally, firings, findings } = summary;
        let sources = compared.iter().map(|(source, count)| format!(", {source} {count}"));
        let (sources, total) = (sources.collect::<String>(), compared.values().sum::<u64>());
        writeln!(io::stdout(), "{firings}Compared {total} of {drawn} modules{sources}: {tally}")?;
        ensure!(
            findings.is_empty(),
            "findings in {}: {}",
            campaign.folder.display(),
            findings.len()
        );
        ensure!(total > 0, "nothing ran");
        Ok(writeln!(io::stdout(), "No finding")?)
    }

    fn campaign(self) -> Result<Campaign> {
        let read = |path: &PathBuf| Input::read(path)?.with(Originals::of);
        let originals = self.originals.iter().map(read).collect::<Result<Vec<_>>>()?;
        let originals =
            originals.into_iter().reduce(Originals::join).unwrap_or_else(Originals::samples);
        let default_time = if self.modules.is_some() { u64::MAX } else { 60 };
        let program = env::current_exe()?;
        Ok(Campaign {
            sources: Sources { kinds: self.sources, originals, only_metered: self.meter },
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            time: Duration::from_secs(self.time.map_or(default_time, u64::from)),
            most_modules: self.modules.map_or(u64::MAX, u64::from),
            most_findings: self.findings.get(),
            jobs: self.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from),
            timeout: TIMEOUT,
            shrink_time: Duration::from_secs(self.shrink_time),
            folder: self.out,
            worker: Box::new(move || {
                let mut command = Command::new(&program);
                command.args(["fuzz", "--worker"]);
                command
            }),
        })
    }
}

/// One line that is kept up to date on a terminal, and a line now and then in a log.
struct Progress {
    started: Instant,
    updates: u64,
    findings: usize,
}

impl Progress {
    fn show(&mut self, summary: &Summary) {
        for (path, failure) in &summary.findings[self.findings..] {
            self.clear();
            let headline = failure.message.lines().next().unwrap_or_default();
            // If nobody reads any more, the summary fails in the same way.
            _ = writeln!(io::stdout(), "{}: {headline}", path.display());
        }
        self.findings = summary.findings.len();
        let (period, end) = if io::stderr().is_terminal() { (1, '\r') } else { (30, '\n') };
        let (seconds, Summary { drawn, tally, .. }) = (self.started.elapsed().as_secs(), summary);
        if seconds / period > self.updates {
            self.updates = seconds / period;
            let (calls, findings) = (tally.calls, self.findings);
            eprint!("{seconds} s: modules {drawn}, calls {calls}, findings {findings}{end}");
        }
    }

    fn clear(&self) {
        if io::stderr().is_terminal() {
            eprint!("\x1b[K");
        }
    }
}
