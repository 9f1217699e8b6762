//! Arguments and results, in a form that outlives a store and compares bit for bit.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use wasmtime::{Val, ValType};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    I32(i32),
    I64(i64),
    /// The bits of a float.
    F32(u32),
    F64(u64),
    V128(u128),
    Null,
    /// Anything else, described: a reference that is not null, or a component's value.
    Other(String),
}

impl Value {
    /// Reads a value of type `ty`. An integer may be signed or unsigned, decimal or `0x`.
    pub fn parse(text: &str, ty: &ValType) -> Result<Value> {
        let value = || -> Result<Value> {
            Ok(match ty {
                ValType::I32 => Value::I32(integer(text, 32)? as i32),
                ValType::I64 => Value::I64(integer(text, 64)? as i64),
                ValType::V128 => Value::V128(integer(text, 128)?),
                ValType::F32 => Value::F32(match text.strip_prefix("nan:") {
                    Some(bits) => integer(bits, 32)? as u32,
                    None => text.parse::<f32>()?.to_bits(),
                }),
                ValType::F64 => Value::F64(match text.strip_prefix("nan:") {
                    Some(bits) => integer(bits, 64)? as u64,
                    None => text.parse::<f64>()?.to_bits(),
                }),
                ValType::Ref(ty) if ty.is_nullable() && text == "null" => Value::Null,
                ValType::Ref(_) => bail!("the only reference that can be written is null"),
            })
        };
        value().with_context(|| format!("{text:?} is no {ty}"))
    }

    /// Reads one value for each of a function's parameters.
    pub fn parse_all(
        texts: &[impl AsRef<str>],
        types: impl ExactSizeIterator<Item = ValType>,
    ) -> Result<Vec<Value>> {
        check_arity(types.len(), texts.len())?;
        texts.iter().zip(types).map(|(text, ty)| Value::parse(text.as_ref(), &ty)).collect()
    }

    pub(crate) fn from_val(val: &Val) -> Value {
        match *val {
            Val::I32(value) => Value::I32(value),
            Val::I64(value) => Value::I64(value),
            Val::F32(bits) => Value::F32(bits),
            Val::F64(bits) => Value::F64(bits),
            Val::V128(bits) => Value::V128(bits.as_u128()),
            _ if val.ref_().is_some_and(|reference| reference.is_null()) => Value::Null,
            _ => Value::Other("a reference".into()),
        }
    }

    /// The arguments for a function with parameters of these types.
    pub(crate) fn to_vals(
        values: &[Value],
        types: impl ExactSizeIterator<Item = ValType>,
    ) -> Result<Vec<Val>> {
        check_arity(types.len(), values.len())?;
        let to_val = |(value, ty): (&Value, ValType)| {
            Ok(match (value, &ty) {
                (&Value::I32(value), ValType::I32) => Val::I32(value),
                (&Value::I64(value), ValType::I64) => Val::I64(value),
                (&Value::F32(bits), ValType::F32) => Val::F32(bits),
                (&Value::F64(bits), ValType::F64) => Val::F64(bits),
                (&Value::V128(bits), ValType::V128) => Val::V128(bits.into()),
                (Value::Null, ValType::Ref(ty)) if ty.is_nullable() => {
                    Val::null_ref(ty.heap_type())
                }
                _ => bail!("{value} is no {ty}"),
            })
        };
        values.iter().zip(types).map(to_val).collect()
    }
}

pub(super) fn check_arity(expected: usize, given: usize) -> Result<()> {
    ensure!(expected == given, "wrong number of arguments: expected {expected}, got {given}");
    Ok(())
}

/// The two's complement of a number that fits `bits` bits, signed or unsigned.
fn integer(text: &str, bits: u32) -> Result<u128> {
    let unsigned = text.strip_prefix('-');
    let digits = unsigned.unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16)?,
        None => digits.parse()?,
    };
    let (value, most) = match unsigned {
        Some(_) => (magnitude.wrapping_neg(), 1 << (bits - 1)),
        None => (magnitude, u128::MAX >> (128 - bits)),
    };
    ensure!(magnitude <= most, "it does not fit in {bits} bits");
    Ok(value)
}

/// Prints what [`Value::parse`] reads.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::I32(value) => write!(f, "{value}"),
            Value::I64(value) => write!(f, "{value}"),
            Value::F32(bits) if f32::from_bits(bits).is_nan() => write!(f, "nan:{bits:#x}"),
            Value::F64(bits) if f64::from_bits(bits).is_nan() => write!(f, "nan:{bits:#x}"),
            Value::F32(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Value::F64(bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Value::V128(bits) => write!(f, "{bits:#034x}"),
            Value::Null => f.write_str("null"),
            Value::Other(ref description) => f.write_str(description),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_signed_or_unsigned_and_must_fit() {
        let parse = |text| Value::parse(text, &ValType::I32).ok();
        assert_eq!(parse("4294967295"), Some(Value::I32(-1)));
        assert_eq!(parse("-0x80000000"), Some(Value::I32(i32::MIN)));
        assert_eq!(parse("4294967296"), None);
        assert_eq!(parse("-2147483649"), None);
    }

    #[test]
    fn what_is_printed_reads_back() {
        for (value, ty) in [
            (Value::I64(i64::MIN), ValType::I64),
            (Value::F32(0xffc0_0001), ValType::F32),
            (Value::F64((-0f64).to_bits()), ValType::F64),
            (Value::F64(1), ValType::F64),
            (Value::V128(u128::MAX), ValType::V128),
            (Value::Null, ValType::FUNCREF),
        ] {
            assert_eq!(Value::parse(&value.to_string(), &ty).unwrap(), value);
        }
    }
}
