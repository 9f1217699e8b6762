//! The flags that the commands and the benchmarks share.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use wasmtime_cli_flags::CommonOptions;

use super::{Host, Setting};
use crate::{
    Costs, Declarations, Feature, Goal, Limit, Options, Passes, Precision, Profile, Rewrite,
};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Engine, as in the wasmtime command (-W help lists a group)")]
// These two need features of Wasmtime that hoist does not build, and say so if they are used.
#[command(mut_arg("config", |arg| arg.hide(true)), mut_arg("record_raw", |arg| arg.hide(true)))]
pub struct EngineFlags {
    /// Start from a named configuration
    #[arg(long, value_name = "NAME")]
    setting: Option<Setting>,
    #[command(flatten)]
    wasmtime: CommonOptions,
}

impl EngineFlags {
    /// The ids of the arguments, for one that conflicts with them all.
    pub const IDS: [&str; 2] = ["setting", "CommonOptions"];

    pub fn host(&self) -> Result<Host> {
        Host::with_flags(self.setting.unwrap_or_default(), self.wasmtime.clone())
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct OptimizerFlags {
    #[command(flatten)]
    passes: PassFlags,
    /// Read further declarations from a TOML file
    #[arg(long, value_name = "FILE", value_parser = read_toml::<Declarations>, help_heading = DECLARATIONS)]
    declare: Option<Declarations>,
    #[command(flatten, next_help_heading = DECLARATIONS)]
    declarations: Declarations,
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Optimizer")]
struct PassFlags {
    /// Optimize for the runs that `hoist profile` has counted. Several profiles are added up
    #[arg(long = "profile", value_name = "PROFILE")]
    profiles: Vec<PathBuf>,
    /// What Wasm output is optimized for
    #[arg(long = "for", value_name = "GOAL", default_value = "speed")]
    goal: Goal,
    /// What the engine bills for each operator, as a TOML file [default: as Wasmtime does]
    #[arg(long, value_name = "FILE", value_parser = read_toml::<Costs>)]
    costs: Option<Costs>,
    /// Keep Wasm output within this many bytes, as in 262144, 256KiB or 1.5MB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<usize>,
    /// Fail on an internal error, instead of passing the function through
    #[arg(long)]
    strict: bool,
    /// Verify the IR after every pass
    #[arg(long)]
    verify: bool,
    /// Run these optional passes and no others
    #[arg(long, value_name = "PASS,..", value_delimiter = ',', value_parser = pass(), group = "passes")]
    only_passes: Vec<String>,
    /// Run all optional passes but these
    #[arg(long, value_name = "PASS,..", value_delimiter = ',', value_parser = pass(), group = "passes")]
    skip_passes: Vec<String>,
    /// Run no optional pass
    #[arg(long, group = "passes")]
    no_passes: bool,
    /// Let Wasm output use features that the input does not
    #[arg(long, value_name = "FEATURE,..", value_delimiter = ',')]
    enable: Vec<Feature>,
    /// Keep features out of Wasm output, and refuse an input that uses one
    #[arg(long, value_name = "FEATURE,..", value_delimiter = ',', hide_possible_values = true)]
    disable: Vec<Feature>,
    /// Use no wider vectors in machine code
    #[arg(long, value_name = "BITS", value_parser = PossibleValuesParser::new(["128", "256", "512"]).try_map(|bits| bits.parse::<u32>()))]
    vector_bits: Option<u32>,
    /// Transform wherever that is legal, even where it does not pay
    #[arg(long)]
    eager: bool,
    /// Stop transforming after STEPS steps in the function at OFFSET (see `explain`)
    #[arg(long, value_name = "OFFSET:STEPS", value_parser = limit)]
    limit: Option<Limit>,
    /// Which functions get hoist's code
    #[arg(long, value_name = "WHICH", default_value = "improved", value_parser = rewrite())]
    rewrite: Rewrite,
    /// How the targets of indirect calls are found
    #[arg(long, value_name = "HOW", default_value = "vta")]
    targets: Precision,
}

const DECLARATIONS: &str = "Declarations, which give wrong results if they are false";

impl OptimizerFlags {
    /// The ids of the arguments, for one that conflicts with them all.
    pub const IDS: [&str; 3] = ["PassFlags", "declare", "Declarations"];

    /// As [`options`](Self::options), for a command that makes only machine code.
    pub fn native_options(&self) -> Result<Options> {
        let PassFlags { goal, costs, max_size, .. } = &self.passes;
        ensure!(
            *goal == Goal::Speed && costs.is_none() && max_size.is_none(),
            "--for, --costs and --max-size are about Wasm output, which `hoist opt` makes"
        );
        self.options()
    }

    /// Reads the profiles.
    pub fn options(&self) -> Result<Options> {
        let (mut declarations, flags) =
            (self.declare.clone().unwrap_or_default(), self.declarations.clone());
        declarations.closed |= flags.closed;
        declarations.dynamic.extend(flags.dynamic);
        declarations.fixed_globals.extend(flags.fixed_globals);
        declarations.fixed_memory.extend(flags.fixed_memory);
        declarations.fixed_segments.extend(flags.fixed_segments);
        declarations.specialize.extend(flags.specialize);
        let mut profiles = self.passes.profiles.iter().map(Profile::read);
        let mut profile = profiles.next().transpose()?;
        if let Some(sum) = &mut profile {
            profiles.try_for_each(|other| sum.merge(&other?))?;
        }
        Ok(Options { declarations, profile: profile.map(Into::into), ..self.passes.options() })
    }
}

impl PassFlags {
    fn options(&self) -> Options {
        let passes = if self.no_passes || !self.only_passes.is_empty() {
            Passes::Only(self.only_passes.clone())
        } else if self.skip_passes.is_empty() {
            Passes::All
        } else {
            Passes::Without(self.skip_passes.clone())
        };
        let Self { strict, verify, vector_bits, eager, limit, rewrite, .. } = *self;
        Options {
            targets: self.targets,
            goal: self.goal,
            costs: self.costs.clone().unwrap_or_default(),
            max_size: self.max_size,
            strict,
            verify,
            passes,
            enable: self.enable.clone(),
            disable: self.disable.clone(),
            vector_bits,
            eager,
            limit,
            rewrite,
            ..Options::default()
        }
    }
}

fn size(text: &str) -> Result<usize> {
    let bytes = text.parse::<bytesize::ByteSize>().map_err(anyhow::Error::msg)?;
    Ok(bytes.as_u64().try_into()?)
}

fn read_toml<T: serde::de::DeserializeOwned>(path: &str) -> Result<T> {
    Ok(toml::from_str(&std::fs::read_to_string(path)?)?)
}

fn pass() -> PossibleValuesParser {
    PossibleValuesParser::new(crate::pass_names())
}

fn rewrite() -> impl TypedValueParser<Value = Rewrite> {
    PossibleValuesParser::new(["improved", "all", "nothing"]).map(|name| match name.as_str() {
        "all" => Rewrite::All,
        "nothing" => Rewrite::Nothing,
        _ => Rewrite::Improved,
    })
}

fn limit(text: &str) -> Result<Limit> {
    let (offset, steps) = text.split_once(':').context("expected OFFSET:STEPS, as in 0x1f4:3")?;
    let function = match offset.strip_prefix("0x") {
        Some(digits) => usize::from_str_radix(digits, 16)?,
        None => offset.parse()?,
    };
    Ok(Limit { function, steps: steps.parse()? })
}
