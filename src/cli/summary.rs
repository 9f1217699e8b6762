//! What the optimizer has to say, on standard error.

use hoist::{Declined, Report};

/// Prints the notices, then one line of counts.
pub fn print(report: &Report) {
    print_notices(report);
    let Report { rewritten, unchanged, declined, removed, .. } = report;
    let mut line =
        format!("functions: {rewritten} rewritten, {unchanged} unchanged, {declined} declined");
    if *declined > 0 {
        let reason = |(why, count): (&Declined, usize)| format!("{count}: {why}");
        let reasons: Vec<_> = report.reasons_declined().into_iter().map(reason).collect();
        line += &format!(" ({})", reasons.join("; "));
    }
    if *removed > 0 {
        line += &format!(", {removed} of them removed as unreachable");
    }
    eprintln!("{line}");
}

pub fn print_notices(report: &Report) {
    for notice in &report.notices {
        eprintln!("notice: {notice}");
    }
}
