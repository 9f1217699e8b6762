//! The features of Wasm that a user can name.

use std::fmt;
use wasmparser::WasmFeatures;

macro_rules! features {
    ($($variant:ident $name:literal $flags:ident $in_section:literal,)*) => {
        /// Something that not every engine accepts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Feature {
            $($variant,)*
        }

        impl Feature {
            pub const ALL: &[Feature] = &[$(Feature::$variant,)*];

            /// As in `--enable` and `--disable`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Feature::$variant => $name,)*
                }
            }

            pub(crate) fn flags(self) -> WasmFeatures {
                match self {
                    $(Feature::$variant => WasmFeatures::$flags,)*
                }
            }

            /// As in a `target_features` section, if it has a name there.
            pub(crate) fn name_in_section(self) -> Option<&'static str> {
                let name = match self {
                    $(Feature::$variant => $in_section,)*
                };
                (!name.is_empty()).then_some(name)
            }
        }
    };
}

features! {
    Floats "floats" FLOATS "",
    MutableGlobal "mutable-global" MUTABLE_GLOBAL "mutable-globals",
    SignExtension "sign-extension" SIGN_EXTENSION "sign-ext",
    SaturatingFloatToInt "saturating-float-to-int" SATURATING_FLOAT_TO_INT "nontrapping-fptoint",
    MultiValue "multi-value" MULTI_VALUE "multivalue",
    BulkMemory "bulk-memory" BULK_MEMORY "bulk-memory",
    ReferenceTypes "reference-types" REFERENCE_TYPES "reference-types",
    Simd "simd" SIMD "simd128",
    RelaxedSimd "relaxed-simd" RELAXED_SIMD "relaxed-simd",
    Threads "threads" THREADS "atomics",
    TailCall "tail-call" TAIL_CALL "tail-call",
    ExtendedConst "extended-const" EXTENDED_CONST "extended-const",
    MultiMemory "multi-memory" MULTI_MEMORY "multimemory",
    Memory64 "memory64" MEMORY64 "memory64",
    Exceptions "exceptions" EXCEPTIONS "exception-handling",
    LegacyExceptions "legacy-exceptions" LEGACY_EXCEPTIONS "exception-handling",
    FunctionReferences "function-references" FUNCTION_REFERENCES "gc",
    Gc "gc" GC "gc",
    WideArithmetic "wide-arithmetic" WIDE_ARITHMETIC "wide-arithmetic",
}

impl Feature {
    pub(crate) fn flags_of(features: &[Feature]) -> WasmFeatures {
        features.iter().map(|feature| feature.flags()).collect()
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(feature = "cli")]
impl clap::ValueEnum for Feature {
    fn value_variants<'a>() -> &'a [Self] {
        Feature::ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        let value = clap::builder::PossibleValue::new(self.name());
        // LLVM's names, but for those that it gives to two features.
        let is_shared = matches!(self, Feature::LegacyExceptions | Feature::FunctionReferences);
        Some(value.aliases(self.name_in_section().filter(|_| !is_shared)))
    }
}
