//! What an engine bills for each operator.

#[cfg(feature = "cli")]
mod file;

use crate::target::FuelCosts;
use anyhow::{Result, bail, ensure};
use std::sync::Arc;
use wasmparser::Operator;

macro_rules! define_kinds {
    ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
        /// An operator without its immediates.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($op),* }

        const KINDS: &[(Kind, &str)] = &[$((Kind::$op, stringify!($op))),*];

        impl Kind {
            pub fn of(operator: &Operator) -> Kind {
                match operator {
                    $(Operator::$op { .. } => Kind::$op,)*
                    _ => unreachable!("the macro lists every operator"),
                }
            }
        }
    };
}
wasmparser::for_each_operator!(define_kinds);

/// A table of costs. The default is Wasmtime's: 1 for an operator, but nothing for `nop`, `drop`,
/// `block`, `loop`, `else`, `end`, `return` and `unreachable`; and 1 more for each byte or element
/// of a bulk operator, but nothing for a page of `memory.grow`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(try_from = "file::File"))]
pub struct Costs {
    fixed: Arc<[u32]>,
    per_unit: Arc<[u8]>,
}

impl Default for Costs {
    fn default() -> Costs {
        Costs::uniform(1)
    }
}

impl Costs {
    /// The most that one operator may cost, so that no sum of costs overflows.
    pub const MOST: u32 = 1 << 20;

    /// Wasmtime's table, with `cost` for each operator that it bills.
    fn uniform(cost: u32) -> Costs {
        use Kind::*;
        let is_free =
            |kind| matches!(kind, Nop | Drop | Block | Loop | Else | End | Return | Unreachable);
        let kinds = || KINDS.iter().map(|&(kind, _)| kind);
        Costs {
            fixed: kinds().map(|kind| if is_free(kind) { 0 } else { cost }).collect(),
            per_unit: kinds().map(|kind| u8::from(kind.has_size() && kind != MemoryGrow)).collect(),
        }
    }

    /// Sets the cost of an operator, named as in Wasm text (`local.get`) or as in Wasmtime's
    /// `OperatorCost` (`LocalGet`).
    ///
    /// # Errors
    ///
    /// If there is no such operator, or the cost is over [`Costs::MOST`].
    pub fn set(&mut self, operator: &str, cost: u32) -> Result<()> {
        ensure!(cost <= Costs::MOST, "`{}` costs over {}", operator.escape_debug(), Costs::MOST);
        for kind in Kind::named(operator)? {
            Arc::make_mut(&mut self.fixed)[kind as usize] = cost;
        }
        Ok(())
    }

    /// Sets what an operator that takes a size costs for each byte, page or element of it.
    ///
    /// # Errors
    ///
    /// If there is no such operator, or it takes no size.
    pub fn set_per_unit(&mut self, operator: &str, cost: u8) -> Result<()> {
        for kind in Kind::named(operator)? {
            ensure!(kind.has_size(), "`{operator}` takes no size");
            Arc::make_mut(&mut self.per_unit)[kind as usize] = cost;
        }
        Ok(())
    }

    pub(crate) fn of(&self, kind: Kind) -> u32 {
        self.fixed[kind as usize]
    }

    pub(crate) fn per_unit(&self, kind: Kind) -> u8 {
        self.per_unit[kind as usize]
    }

    /// The table as the parser takes it.
    #[doc(hidden)]
    pub fn fuel_costs(&self) -> FuelCosts {
        let (fixed, sized) = (self.clone(), self.clone());
        FuelCosts {
            operator: Arc::new(move |operator| fixed.of(Kind::of(operator)).into()),
            per_unit: Arc::new(move |operator| sized.per_unit(Kind::of(operator))),
        }
    }
}

impl Kind {
    /// One name in Wasm text can stand for several encodings.
    fn named(name: &str) -> Result<Vec<Kind>> {
        use Kind::*;
        let letters = name.replace(['.', '_'], "");
        let found = KINDS.iter().find(|(_, known)| known.eq_ignore_ascii_case(&letters));
        Ok(match (name, found) {
            ("select", _) => vec![Select, TypedSelect],
            ("ref.test", _) => vec![RefTestNonNull, RefTestNullable],
            ("ref.cast", _) => vec![RefCastNonNull, RefCastNullable],
            (_, Some(&(kind, _))) => vec![kind],
            (_, None) => bail!("there is no operator `{}`", name.escape_debug()),
        })
    }

    #[rustfmt::skip]
    pub fn has_size(self) -> bool {
        use Kind::*;
        matches!(
            self,
            MemoryCopy | MemoryFill | MemoryInit | MemoryGrow
                | TableCopy | TableFill | TableInit | TableGrow
                | ArrayCopy | ArrayFill | ArrayNew | ArrayNewDefault
                | ArrayNewData | ArrayNewElem | ArrayInitData | ArrayInitElem
        )
    }
}
