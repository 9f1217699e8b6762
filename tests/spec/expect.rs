//! A script's arguments, and whether an ending is the one that it asserts.

use anyhow::{Result, bail};
use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

use crate::host::{Ending, Value};
use crate::machine::trap;

pub enum Expectation<'a> {
    Success,
    Results(Vec<WastRet<'a>>),
    Trap(&'a str),
    Exception,
    /// The module is not compiled or not linked. The wording of the reason is not compared.
    Refusal,
}

impl Expectation<'_> {
    pub fn is_met_by(&self, ending: &Ending) -> bool {
        match (self, ending) {
            (Expectation::Results(patterns), Ending::Returned(values)) => {
                let fits = |(pattern, &value): (&WastRet, &Value)| matches!(pattern, WastRet::Core(pattern) if matches(pattern, value));
                patterns.len() == values.len() && patterns.iter().zip(values).all(fits)
            }
            (Expectation::Trap(message), _) => trap(ending).is_some_and(|trap| {
                use wasmtime::Trap::*;
                // The suite tells apart what Wasmtime does not, and sometimes adds an index.
                let message = message.trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ');
                trap.to_string().contains(message)
                    || trap == NullReference && message.starts_with("null ")
            }),
            (Expectation::Success, Ending::Returned(_))
            | (Expectation::Exception, Ending::Threw)
            | (Expectation::Refusal, Ending::Failed(_)) => true,
            _ => false,
        }
    }
}

pub fn argument(arg: &WastArg) -> Result<Value> {
    let WastArg::Core(arg) = arg else { bail!("a component's value") };
    Ok(match *arg {
        WastArgCore::I32(value) => Value::I32(value),
        WastArgCore::I64(value) => Value::I64(value),
        WastArgCore::F32(value) => Value::F32(value.bits),
        WastArgCore::F64(value) => Value::F64(value.bits),
        WastArgCore::V128(ref value) => Value::V128(u128::from_le_bytes(value.to_le_bytes())),
        WastArgCore::RefNull(_) => Value::Null,
        WastArgCore::RefExtern(number) => Value::Extern(Some(number)),
        WastArgCore::RefHost(number) => Value::Host(number),
    })
}

fn matches(pattern: &WastRetCore, value: Value) -> bool {
    use {Value::*, WastRetCore as Ret};
    match (pattern, value) {
        (Ret::Either(patterns), _) => patterns.iter().any(|pattern| matches(pattern, value)),
        (&Ret::I32(expected), I32(value)) => expected == value,
        (&Ret::I64(expected), I64(value)) => expected == value,
        (Ret::F32(pattern), F32(bits)) => single(pattern, bits.into()),
        (Ret::F64(pattern), F64(bits)) => double(pattern, bits),
        (Ret::V128(pattern), V128(bits)) => vector(pattern, bits),
        (Ret::RefExtern(expected), Extern(number)) => expected.is_none() || *expected == number,
        (&Ret::RefHost(expected), Host(number)) => expected == number,
        (Ret::RefNull(_), Null)
        | (Ret::RefFunc(_), Func)
        | (Ret::RefAny, Struct | Array | I31 | Host(_))
        | (Ret::RefEq, Struct | Array | I31)
        | (Ret::RefStruct, Struct)
        | (Ret::RefArray, Array)
        | (Ret::RefI31, I31) => true,
        _ => false,
    }
}

fn single(pattern: &NanPattern<F32>, bits: u64) -> bool {
    float(pattern, |value| value.bits.into(), bits, 1 << 31, 0x7fc << 20)
}

fn double(pattern: &NanPattern<F64>, bits: u64) -> bool {
    float(pattern, |value| value.bits, bits, 1 << 63, 0x7ff8 << 48)
}

fn float<T>(pattern: &NanPattern<T>, exact: fn(&T) -> u64, bits: u64, sign: u64, nan: u64) -> bool {
    match pattern {
        NanPattern::CanonicalNan => bits & !sign == nan,
        NanPattern::ArithmeticNan => bits & nan == nan,
        NanPattern::Value(value) => bits == exact(value),
    }
}

fn vector(pattern: &V128Pattern, bits: u128) -> bool {
    fn each<T>(lanes: &[T], bits: u128, fits: impl Fn(&T, u64) -> bool) -> bool {
        let width = 128 / lanes.len();
        let lane = |number: usize| (bits >> (number * width)) as u64 & u64::MAX >> (64 - width);
        lanes.iter().enumerate().all(|(number, pattern)| fits(pattern, lane(number)))
    }
    match pattern {
        V128Pattern::I8x16(lanes) => each(lanes, bits, |&lane, bits| lane == bits as i8),
        V128Pattern::I16x8(lanes) => each(lanes, bits, |&lane, bits| lane == bits as i16),
        V128Pattern::I32x4(lanes) => each(lanes, bits, |&lane, bits| lane == bits as i32),
        V128Pattern::I64x2(lanes) => each(lanes, bits, |&lane, bits| lane == bits as i64),
        V128Pattern::F32x4(lanes) => each(lanes, bits, single),
        V128Pattern::F64x2(lanes) => each(lanes, bits, double),
    }
}
