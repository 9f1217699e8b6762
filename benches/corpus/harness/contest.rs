//! Times several compilations of one program under the same conditions.
//!
//! On a shared machine, speed drifts by tens of percent within seconds, which taking turns run by
//! run cannot average out. So the sides run at once, as threads on one core, and the scheduler
//! interleaves them every few milliseconds. Each is timed by its own thread's processor time.

use std::num::NonZeroU32;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::time::{ClockId, clock_gettime};

/// A side runs for at least this long, so that it gets many turns on the core.
const SHORTEST: Duration = Duration::from_millis(150);

/// The processor time of this thread: the clock that sides have to be timed by.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("a time that is not negative")
}

/// The mean time of a run of each side.
///
/// The slowest side runs `rounds` times, and the others as often as fits in that time.
pub fn mean_times(
    sides: usize,
    rounds: NonZeroU32,
    timed: impl Fn(usize) -> Result<Duration> + Sync,
) -> Result<Vec<Duration>> {
    let first = on_one_core(sides, &timed)?;
    let span = first.iter().fold(SHORTEST, |span, &time| span.max(time * rounds.get()));
    // If the sides finished close together, the first run was already a fair one.
    let is_even = first.iter().all(|time| time.div_duration_f64(span) > 0.8);
    if is_even {
        return Ok(first);
    }
    on_one_core(sides, |side| {
        let runs = span.div_duration_f64(first[side]).round().max(1.0) as u32;
        Ok((0..runs).map(|_| timed(side)).sum::<Result<Duration>>()? / runs)
    })
}

/// Runs each side once, all at the same time.
pub fn on_one_core<T: Send>(
    sides: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let core = core_affinity::get_core_ids().and_then(|mut cores| cores.pop());
    let (core, work) = (core.context("cannot list the processor's cores")?, &work);
    thread::scope(|scope| {
        let start = |side| {
            scope.spawn(move || match core_affinity::set_for_current(core) {
                true => work(side),
                false => bail!("cannot tie a thread to a core"),
            })
        };
        let threads: Vec<_> = (0..sides).map(start).collect();
        threads.into_iter().map(|thread| thread.join().expect("a side that ends")).collect()
    })
}
