//! What the optimizer has to say, on standard error.

use std::time::Instant;

use hoist::{Declined, Output, Report};

use super::input::Input;

// For a command that writes an output.
#[derive(clap::Args)]
pub struct Summary {
    /// Print no summary. Notices and errors stay
    #[arg(short, long)]
    quiet: bool,
}

impl Summary {
    pub fn print(&self, input: &Input, output: &Output, started: Instant) {
        print_notices(&output.report);
        if !self.quiet {
            let (before, after, time) =
                (input.size, output.bytes.len(), started.elapsed().as_secs_f64());
            eprintln!("{}; {before} -> {after} bytes in {time:.2} s", counts(&output.report));
        }
    }
}

/// Prints the notices, then one line of counts.
pub fn print(report: &Report) {
    print_notices(report);
    eprintln!("{}", counts(report));
}

fn counts(report: &Report) -> String {
    let Report { rewritten, unchanged, declined, removed, .. } = report;
    let mut line =
        format!("functions: {rewritten} rewritten, {unchanged} unchanged, {declined} declined");
    if report.is_cached {
        line += " (from the cache)";
    } else if *declined > 0 {
        let reason = |(why, count): (&Declined, usize)| format!("{count}: {why}");
        let reasons: Vec<_> = report.reasons_declined().into_iter().map(reason).collect();
        line += &format!(" ({})", reasons.join("; "));
    }
    if *removed > 0 {
        line += &format!(", {removed} of them removed as unreachable");
    }
    line
}

pub fn print_notices(report: &Report) {
    for notice in &report.notices {
        eprintln!("notice: {notice}");
    }
}
