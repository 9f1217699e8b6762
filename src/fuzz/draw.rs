//! Drawing a trial: a module, an engine and a subset of the passes.

use std::fmt;

use arbitrary::Unstructured;
use clap::ValueEnum;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use wasmparser::MemoryType;

use super::dice::Dice;
use super::excerpt::Originals;
use super::{Trial, collect, mutate, nests, programs, races, smith};
use crate::Precision::{Flow, Reachable, Signature};
use crate::host::Setting;
use crate::ir::ModuleInfo;
use crate::{Goal, Meter};

/// More than a trial needs for its choices.
const ENTROPY: usize = 16 << 10;

/// With this, and no signals, guard or reservation, Wasmtime takes memories from the allocator and
/// fills them with zeros. For gigabytes that takes so long that it would pass for a hang.
const NO_IMAGES: &str = "-Omemory-init-cow=n";

const FUEL: &str = "-Wfuel=1";

/// Each row is drawn once in so many trials, and gives one of its flags.
const FLAGS: &[(usize, &str)] = &[
    (4, "-Wepoch-interruption"),
    (6, FUEL),
    (6, "-Omemory-reservation=0 -Omemory-reservation=65536 -Omemory-reservation=1048576"),
    (6, "-Omemory-guard-size=0 -Omemory-guard-size=4096 -Omemory-guard-size=2147483648"),
    (12, "-Omemory-may-move=n"),
    (12, "-Osignals-based-traps=n"),
    (12, "-Ccranelift-enable_heap_access_spectre_mitigation=false"),
    (12, "-Ccranelift-enable_table_access_spectre_mitigation=false"),
    (12, "-Otable-lazy-init=n"),
    (12, NO_IMAGES),
    (12, "-Wnan-canonicalization"),
    (12, "-Oopt-level=0"),
    (12, "-Wrelaxed-simd-deterministic"),
    (6, "-Ccollector=drc -Ccollector=null"),
];

/// Where a module comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Source {
    /// Loop nests, with calls that aim at their edges
    Nests,
    /// Call graphs, tables, dispatchers and wide multiplication
    Programs,
    /// wasm-smith
    Smith,
    /// Functions cut out of real modules, and mutated
    Mutants,
    /// Threads that work side by side on a shared memory
    Races,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// What trials are drawn from.
pub struct Sources {
    /// Not empty.
    pub kinds: Vec<Source>,
    pub originals: Originals,
    /// Whether every trial is of Wasm that meters itself, and not only one in four.
    pub only_metered: bool,
}

impl Default for Sources {
    fn default() -> Sources {
        Sources {
            kinds: Source::value_variants().into(),
            originals: Originals::samples(),
            only_metered: false,
        }
    }
}

impl Sources {
    /// Trial `number` of the run with this seed.
    pub fn seeded(&self, seed: u64, number: u64) -> (Source, Trial) {
        let (mut key, mut bytes) = ([0; 32], vec![0; ENTROPY]);
        key[..16].copy_from_slice(&(u128::from(seed) << 64 | u128::from(number)).to_le_bytes());
        StdRng::from_seed(key).fill_bytes(&mut bytes);
        self.draw(&bytes)
    }

    /// The trial that any `bytes` stand for.
    pub fn draw(&self, bytes: &[u8]) -> (Source, Trial) {
        let dice = &mut Dice(Unstructured::new(bytes));
        let weigh = |&kind| match kind {
            Source::Nests => (9, kind),
            Source::Programs | Source::Smith | Source::Mutants => (3, kind),
            Source::Races => (1, kind),
        };
        let source = dice.weighted(&self.kinds.iter().map(weigh).collect::<Vec<_>>());
        let setting = match dice.one_in(3) {
            true => Setting::Sandbox,
            false => dice.pick(Setting::value_variants()),
        };
        let mut flags = vec!["-Wcustom-page-sizes,wide-arithmetic".to_owned()];
        for &(rarity, choices) in FLAGS {
            flags.extend(dice.one_in(rarity).then(|| dice.word(choices).into()));
        }
        let mut passes = crate::pass_names();
        if dice.one_in(2) {
            let rarity = dice.pick(&[8, 4, 2]);
            passes.retain(|_| !dice.one_in(rarity));
        }
        let (passes, seed) = (passes.into_iter().map(String::from).collect(), dice.below(1 << 16));
        let (eager, vector_bits) =
            (dice.one_in(2), dice.one_in(3).then(|| dice.pick(&[128, 128, 256])));
        let goal = dice.weighted(&[(3, Goal::Speed), (4, Goal::Fuel), (1, Goal::Size)]);
        let (collects, threads) = (dice.one_in(2), source == Source::Races);
        let assemble = |(text, calls): (String, _)| {
            (wat::parse_str(text).expect("the generator writes Wasm"), calls)
        };
        let mut declarations = crate::Declarations::default();
        let (module, calls) = match source {
            Source::Nests => assemble(nests::module(dice)),
            Source::Programs => {
                let (text, calls, true_ones) = programs::module(dice);
                declarations = true_ones;
                assemble((text, calls))
            }
            Source::Races => assemble(races::module(dice)),
            Source::Smith => (smith::module(dice), Vec::new()),
            Source::Mutants => (mutate::module(self.originals.excerpt(dice), dice), Vec::new()),
        };
        let module =
            collects.then(|| collect::at_every_allocation(&module)).flatten().unwrap_or(module);
        if has_large_memory(&module) {
            flags.retain(|flag| flag != NO_IMAGES);
        }
        let targets = dice.weighted(&[(4, Flow), (1, Reachable), (1, Signature)]);
        let (seed, setting) = (seed as u64, setting.to_string());
        // By now the dice may have run out.
        let (profile, counting) = (seed % 16 >= 9, seed % 16 == 8 && !self.only_metered);
        let mut meter = (self.only_metered || seed >> 4 & 3 == 3 && !counting).then(Meter::default);
        if let Some(meter) = &mut meter {
            meter.import =
                (seed >> 6 & 1 == 1 && !threads).then(|| ("hoist".into(), "refuel".into()));
            flags.push(FUEL.into());
        }
        let plain = meter.is_some() && seed >> 7 & 3 == 3;
        (
            source,
            Trial {
                module,
                calls,
                threads,
                seed,
                setting,
                flags,
                passes,
                eager,
                goal,
                vector_bits,
                targets,
                declarations,
                profile,
                counting,
                meter,
                plain,
            },
        )
    }
}

fn has_large_memory(wasm: &[u8]) -> bool {
    let is_large = |ty: &MemoryType| ty.initial > (16 << 20) >> ty.page_size_log2.unwrap_or(16);
    ModuleInfo::read(wasm).is_ok_and(|module| module.memories.iter().any(is_large))
}
