//! The meaning and the algebra of the integer operators. Operands are zero-extended to `u64`.

use super::{Cmp, IntOp, Type};

#[cfg(test)]
thread_local! {
    /// Lets a test shrink the integers until it can try them all.
    pub static NARROW_BITS: std::cell::Cell<u32> = const { std::cell::Cell::new(32) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    W32,
    W64,
}

impl Width {
    pub fn of(ty: Type) -> Option<Width> {
        match ty {
            Type::I32 => Some(Width::W32),
            Type::I64 => Some(Width::W64),
            _ => None,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Width::W32 => Type::I32,
            Width::W64 => Type::I64,
        }
    }

    pub fn bits(self) -> u32 {
        #[cfg(not(test))]
        let narrow = 32;
        #[cfg(test)]
        let narrow = NARROW_BITS.get();
        match self {
            Width::W32 => narrow,
            Width::W64 => 2 * narrow,
        }
    }

    /// All ones: the highest unsigned value, and minus one.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Reads the low bits of `bits` as signed.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused).cast_signed() >> unused
    }
}

impl IntOp {
    pub fn commutes(self) -> bool {
        matches!(self, IntOp::Add | IntOp::Mul | IntOp::And | IntOp::Or | IntOp::Xor)
    }

    pub fn divides(self) -> bool {
        matches!(self, IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU)
    }

    /// `None` if it traps.
    pub fn eval(self, width: Width, a: u64, b: u64) -> Option<u64> {
        let (signed_a, signed_b) = (width.signed(a), width.signed(b));
        let count = b as u32 % width.bits();
        let rest = (width.bits() - count) % width.bits();
        let bits = match self {
            IntOp::Add => a.wrapping_add(b),
            IntOp::Sub => a.wrapping_sub(b),
            IntOp::Mul => a.wrapping_mul(b),
            IntOp::DivS if a == width.sign_bit() && signed_b == -1 => return None,
            IntOp::DivS => signed_a.checked_div(signed_b)?.cast_unsigned(),
            IntOp::DivU => a.checked_div(b)?,
            IntOp::RemS if signed_b == -1 => 0,
            IntOp::RemS => signed_a.checked_rem(signed_b)?.cast_unsigned(),
            IntOp::RemU => a.checked_rem(b)?,
            IntOp::And => a & b,
            IntOp::Or => a | b,
            IntOp::Xor => a ^ b,
            IntOp::Shl => a << count,
            IntOp::ShrS => (signed_a >> count).cast_unsigned(),
            IntOp::ShrU => a >> count,
            IntOp::Rotl => a << count | a >> rest,
            IntOp::Rotr => a >> count | a << rest,
        };
        Some(bits & width.mask())
    }
}

impl Cmp {
    /// True exactly when this is false.
    pub fn negated(self) -> Cmp {
        match self {
            Cmp::Eq => Cmp::Ne,
            Cmp::Ne => Cmp::Eq,
            Cmp::LtS => Cmp::GeS,
            Cmp::LtU => Cmp::GeU,
            Cmp::GtS => Cmp::LeS,
            Cmp::GtU => Cmp::LeU,
            Cmp::LeS => Cmp::GtS,
            Cmp::LeU => Cmp::GtU,
            Cmp::GeS => Cmp::LtS,
            Cmp::GeU => Cmp::LtU,
        }
    }

    /// The same comparison with its operands exchanged.
    pub fn swapped(self) -> Cmp {
        match self {
            Cmp::Eq | Cmp::Ne => self,
            Cmp::LtS => Cmp::GtS,
            Cmp::LtU => Cmp::GtU,
            Cmp::GtS => Cmp::LtS,
            Cmp::GtU => Cmp::LtU,
            Cmp::LeS => Cmp::GeS,
            Cmp::LeU => Cmp::GeU,
            Cmp::GeS => Cmp::LeS,
            Cmp::GeU => Cmp::LeU,
        }
    }

    /// The same order, on signed or on unsigned numbers.
    pub fn with_sign(self, signed: bool) -> Cmp {
        let [if_unsigned, if_signed] = match self {
            Cmp::Eq | Cmp::Ne => return self,
            Cmp::LtS | Cmp::LtU => [Cmp::LtU, Cmp::LtS],
            Cmp::GtS | Cmp::GtU => [Cmp::GtU, Cmp::GtS],
            Cmp::LeS | Cmp::LeU => [Cmp::LeU, Cmp::LeS],
            Cmp::GeS | Cmp::GeU => [Cmp::GeU, Cmp::GeS],
        };
        if signed { if_signed } else { if_unsigned }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Cmp::LtS | Cmp::GtS | Cmp::LeS | Cmp::GeS)
    }

    pub fn eval(self, width: Width, a: u64, b: u64) -> bool {
        let order =
            if self.is_signed() { width.signed(a).cmp(&width.signed(b)) } else { a.cmp(&b) };
        match self {
            Cmp::Eq => order.is_eq(),
            Cmp::Ne => order.is_ne(),
            Cmp::LtS | Cmp::LtU => order.is_lt(),
            Cmp::GtS | Cmp::GtU => order.is_gt(),
            Cmp::LeS | Cmp::LeU => order.is_le(),
            Cmp::GeS | Cmp::GeU => order.is_ge(),
        }
    }
}
