//! Names what the IR does not cover.

use super::body::Parser;
use crate::Declined;
use crate::ir::{Type, Types};
use wasmparser::{Operator, RefType};

fn proposal(operator: &Operator) -> &'static str {
    macro_rules! proposal {
        ($(@$proposal:ident $op:ident $({ $($field:tt)* })? => $visit:ident ($($arity:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } => stringify!($proposal),)*
                _ => "an unknown operator",
            }
        };
    }
    wasmparser::for_each_operator!(proposal)
}

pub fn refuse_operator(operator: &Operator) -> Declined {
    Declined::Feature(proposal(operator).replace('_', " ").into())
}

impl Parser<'_> {
    /// The type that a value of type `ty` has in the IR.
    pub(super) fn admit(&mut self, ty: Type) -> Result<Type, Declined> {
        let Type::Ref(reference) = ty else { return Ok(ty) };
        let Some(Type::Ref(top)) = self.module.top(ty) else {
            return Err(Declined::Feature("shared, exact or continuation references".into()));
        };
        let plain = [RefType::FUNCREF, RefType::EXTERNREF, RefType::EXNREF, RefType::NULLEXNREF];
        self.has_typed_references |= !plain.contains(&reference);
        Ok(Type::Ref(match self.target.machine {
            Some(_) if reference.is_nullable() => top,
            Some(_) => top.as_non_null(),
            None => reference,
        }))
    }

    pub(super) fn admit_all(&mut self, types: &[Type]) -> Result<Types, Declined> {
        types.iter().map(|&ty| self.admit(ty)).collect()
    }
}
