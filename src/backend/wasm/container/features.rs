//! Keeps new code to the features that the input uses or the user enables, and to engines' limits.
//!
//! No list says which operator or encoding needs what. The validator is asked, so a pass cannot add
//! a feature by oversight.

use super::read::{Container, CoreModule};
use crate::{Declined, Feature};
use anyhow::{Result, bail};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use wasm_encoder::Encode;
use wasmparser::{BinaryReader, FunctionBody, Operator, Parser, Payload, Validator, WasmFeatures};

/// The most entries in a `br_table` that V8 accepts, beside the default.
const MAX_TABLE_ENTRIES: u32 = 65_520;

/// A setting of the validator that is no feature.
pub(super) const BASE: WasmFeatures = WasmFeatures::GC_TYPES;

/// Each feature with one that every engine has if it has the first.
const IMPLIED: [(WasmFeatures, WasmFeatures); 4] = [
    (WasmFeatures::GC, WasmFeatures::FUNCTION_REFERENCES),
    (WasmFeatures::FUNCTION_REFERENCES, WasmFeatures::REFERENCE_TYPES),
    (WasmFeatures::RELAXED_SIMD, WasmFeatures::SIMD),
    (WasmFeatures::SIMD, WasmFeatures::FLOATS),
];

/// What one module's new code may use.
pub(super) struct Allowance {
    pub in_bodies: WasmFeatures,
    /// New code seldom needs one of these that no body uses, so they are found on demand.
    in_sections: OnceLock<WasmFeatures>,
    /// `None` allows everything.
    pub choice: Option<Choice>,
    /// The enabled features that some new body has needed.
    added: AtomicU64,
}

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub enabled: WasmFeatures,
    pub disabled: WasmFeatures,
}

impl Default for Allowance {
    fn default() -> Self {
        let (in_sections, choice, added) = Default::default();
        Allowance { in_bodies: BASE, in_sections, choice, added }
    }
}

impl Allowance {
    /// Notes a feature that the output needs outside its bodies.
    pub fn add(&self, feature: Feature) {
        self.added.fetch_or(feature.flags().bits(), Ordering::Relaxed);
    }

    pub fn added(&self) -> WasmFeatures {
        WasmFeatures::from_bits_retain(self.added.load(Ordering::Relaxed))
    }
}

/// `known`, and as few further features as make something valid that is valid with all.
pub(super) fn fewest(known: WasmFeatures, is_valid: impl Fn(WasmFeatures) -> bool) -> WasmFeatures {
    // Later features build on earlier ones, and may stand in for them.
    let flags = (0..u64::BITS).rev().map(|bit| WasmFeatures::from_bits_truncate(1 << bit));
    flags.filter(|&flag| !known.contains(flag)).fold(WasmFeatures::all(), |features, flag| {
        if is_valid(features - flag) { features - flag } else { features }
    })
}

impl Choice {
    /// Custom descriptors are left out, since they change the rules for operators that hoist writes.
    fn settle(self, features: WasmFeatures) -> WasmFeatures {
        let imply =
            |all: WasmFeatures, (one, other)| all | if all.contains(one) { other } else { BASE };
        IMPLIED.into_iter().fold(features, imply) - self.disabled - WasmFeatures::CUSTOM_DESCRIPTORS
    }
}

impl CoreModule<'_> {
    /// Whether the bodies of the input use `feature`, or the user has enabled it.
    pub fn may_use(&self, feature: Feature) -> bool {
        let Allowance { in_bodies, choice, .. } = self.allowance;
        choice.is_none_or(|it| it.settle(in_bodies | it.enabled).contains(feature.flags()))
    }

    /// Checks that `body` is valid as the new body of `function`, and that every engine takes it
    /// which takes the input and has the enabled features.
    pub fn admit(&self, function: u32, body: &FunctionBody) -> Result<(), Declined> {
        let invalid = |error| Declined::Internal(format!("invalid output: {error}"));
        let Allowance { in_bodies, in_sections, choice, added } = &self.allowance;
        let Some(choice) = choice else { return self.validate(function, body).map_err(invalid) };
        let is_valid = |features| {
            let features = choice.settle(features);
            self.validate_with(features, function, body, &mut Default::default()).is_ok()
        };
        if has_long_table(body) && !has_long_table(&self.body(function)) {
            return Err(Declined::Budget("the length of a `br_table`"));
        } else if is_valid(*in_bodies) {
            return Ok(());
        }
        let mut used = *in_bodies;
        if !is_valid(used | choice.enabled) {
            self.validate(function, body).map_err(invalid)?;
            used |= *in_sections.get_or_init(|| fewest(BASE, |it| self.has_valid_sections(it)));
            let allowed = choice.settle(used | choice.enabled);
            if !is_valid(allowed) {
                let spare = &mut Default::default();
                let mut check = |it| self.validate_with(it, function, body, spare).is_ok();
                let lacks = |it: &&Feature| {
                    !allowed.contains(it.flags()) && !check(WasmFeatures::all() - it.flags())
                };
                let name =
                    Feature::ALL.iter().find(lacks).map_or("another feature", |it| it.name());
                return Err(Declined::Setting(format!("its new code would need {name}").into()));
            }
        }
        let needed = Feature::ALL.iter().map(|feature| feature.flags()).filter(|&flags| {
            choice.enabled.contains(flags) && !is_valid(used | (choice.enabled - flags))
        });
        added.fetch_or(needed.collect::<WasmFeatures>().bits(), Ordering::Relaxed);
        Ok(())
    }

    /// Of those before the code.
    fn has_valid_sections(&self, features: WasmFeatures) -> bool {
        let (mut validator, mut parser) = (Validator::new_with_features(features), Parser::new(0));
        parser.set_features(features);
        let payloads = parser.parse_all(self.bytes());
        let mut payloads =
            payloads.take_while(|it| !matches!(it, Ok(Payload::CodeSectionStart { .. })));
        payloads.all(|payload| payload.is_ok_and(|it| validator.payload(&it).is_ok()))
    }
}

fn has_long_table(body: &FunctionBody) -> bool {
    let is_long = |operator| matches!(operator, Operator::BrTable { targets } if targets.len() > MAX_TABLE_ENTRIES);
    let mut operators = body.get_operators_reader().into_iter().flatten().map_while(Result::ok);
    body.as_bytes().len() > MAX_TABLE_ENTRIES as usize && operators.any(is_long)
}

/// Fails if the valid `wasm`, which is `what`, uses one of the `disabled` features.
pub(super) fn refuse_disabled(wasm: &[u8], disabled: &[Feature], what: &str) -> Result<()> {
    let fault = |flags| Container::validated(wasm, WasmFeatures::all() - flags).err();
    if disabled.is_empty() {
        return Ok(());
    }
    let Some(error) = fault(Feature::flags_of(disabled)) else { return Ok(()) };
    let first = disabled.iter().find_map(|it| Some((it.name(), fault(it.flags())?)));
    let (name, error) = first.unwrap_or(("a feature", error));
    bail!(
        "{name} is disabled, but {what} uses it at offset {:#x}, and hoist removes no feature",
        error.offset()
    )
}

/// The data of a `target_features` section that also lists `added`. `None` if it does already.
pub(super) fn list_in_section(
    data: &[u8],
    added: WasmFeatures,
) -> wasmparser::Result<Option<Vec<u8>>> {
    const USED: u8 = b'+';
    if added.is_empty() {
        return Ok(None);
    }
    let mut reader = BinaryReader::new(data, 0);
    let entries =
        (0..reader.read_var_u32()?).map(|_| Ok((reader.read_u8()?, reader.read_string()?)));
    let listed: Vec<(u8, &str)> = entries.collect::<wasmparser::Result<_>>()?;
    let mut entries = listed.clone();
    let features = Feature::ALL.iter().filter(|feature| added.contains(feature.flags()));
    for name in features.filter_map(|feature| feature.name_in_section()) {
        match entries.iter_mut().find(|entry| entry.1 == name) {
            Some(entry) => entry.0 = USED,
            None => entries.push((USED, name)),
        }
    }
    let mut output = Vec::new();
    entries.len().encode(&mut output);
    for (prefix, name) in &entries {
        output.push(*prefix);
        name.encode(&mut output);
    }
    Ok((entries != listed).then_some(output))
}
