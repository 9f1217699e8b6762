//! Meters a body operator by operator, whatever features it uses.
//!
//! The counter stays in its global, so calls, handlers and ways out need nothing of their own. Costs
//! collect up to an operator that can move control, and are charged before it.

use super::Metering;
use super::literals::{Size, always_traps, sizes};
use crate::Meter;
use crate::backend::wasm::code::Body;
use crate::parse::{MOST_PORTABLE_CHARGE, UNCHECKED_COST};
use anyhow::Result;
use wasm_encoder::{BlockType, Encode, InstructionSink, ValType};
use wasmparser::{BinaryReader, FunctionBody, Operator};

pub fn instrument(metering: &Metering, index: u32, hints: &[(u32, bool)]) -> Result<Body> {
    let (input, costs) = (metering.module.body(index), &metering.costs);
    let (bytes, start) = (input.as_bytes(), input.range().start);
    let sizes = sizes(metering, index)?;
    let mut declarations = input.get_locals_reader()?;
    let (groups, first_group) = (declarations.get_count(), declarations.original_position());
    let mut locals = metering.info.function_type(index).params().len() as u32;
    for _ in 0..groups {
        locals += declarations.read()?.0;
    }
    let mut operators = input.get_operators_reader()?;

    let mut out = Writer { metering, bytes: Vec::new(), owed: 1, scratch: locals };
    let needs_scratch = !sizes.is_empty();
    (groups + u32::from(needs_scratch)).encode(&mut out.bytes);
    out.bytes.extend(&bytes[first_group - start..operators.original_position() - start]);
    if needs_scratch {
        1u32.encode(&mut out.bytes);
        ValType::I64.encode(&mut out.bytes);
    }
    out.check();

    let (mut origins, mut new_hints) = (vec![(0, start as u32)], Vec::new());
    let (mut sizes, mut hints) = (sizes.iter().peekable(), hints.iter().peekable());
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        origins.push((out.bytes.len() as u32, offset as u32));
        out.owed += (costs.operator)(&operator);
        if let Some((_, size)) = sizes.next_if(|&&(at, _)| at == offset) {
            out.bill_size(size, (costs.per_unit)(&operator).into());
        } else if moves_control(&operator) || always_traps(&operator, metering.info) {
            out.charge();
        }
        while let Some(&(at, taken)) = hints.next_if(|hint| hint.0 as usize <= offset - start) {
            new_hints
                .extend((at as usize == offset - start).then_some((out.bytes.len() as u32, taken)));
        }
        out.bytes.extend(&bytes[offset - start..operators.original_position() - start]);
        if let Operator::Loop { .. } = operator {
            out.check();
        }
    }
    // It may have gone over the limit on locals.
    let body = FunctionBody::new(BinaryReader::new(&out.bytes, 0));
    metering.module.validator(index).validate(&body)?;
    let inlined = metering.module.keeps_lines.then(Default::default);
    Ok(Body { bytes: out.bytes, origins, inlined, hints: new_hints })
}

/// Whether the next operator in the text can run more or less often than this one, or other code can
/// run in between.
fn moves_control(operator: &Operator) -> bool {
    use Operator::*;
    #[rustfmt::skip]
    return matches!(
        operator,
        Loop { .. } | If { .. } | Else | End | Return | Unreachable
            | Br { .. } | BrIf { .. } | BrTable { .. } | BrOnNull { .. } | BrOnNonNull { .. }
            | BrOnCast { .. } | BrOnCastFail { .. } | BrOnCastDescEq { .. } | BrOnCastDescEqFail { .. }
            | Call { .. } | CallIndirect { .. } | CallRef { .. }
            | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. }
            | Throw { .. } | ThrowRef | Rethrow { .. } | Catch { .. } | CatchAll | Delegate { .. }
            | Resume { .. } | ResumeThrow { .. } | ResumeThrowRef { .. } | Suspend { .. } | Switch { .. }
    );
}

struct Writer<'a> {
    metering: &'a Metering<'a>,
    bytes: Vec<u8>,
    /// Billed, and not yet taken from the counter.
    owed: i64,
    /// An `i64` local of our own.
    scratch: u32,
}

impl Writer<'_> {
    fn charge(&mut self) {
        let (owed, global) = (std::mem::take(&mut self.owed), self.metering.counter.global);
        if owed != 0 {
            let mut code = InstructionSink::new(&mut self.bytes);
            code.global_get(global).i64_const(owed).i64_sub().global_set(global);
        }
    }

    fn check(&mut self) {
        self.charge();
        let (counter, code) = (self.metering.counter, &mut InstructionSink::new(&mut self.bytes));
        let if_spent = |code: &mut InstructionSink| {
            code.global_get(counter.global).i64_const(0).i64_le_s().if_(BlockType::Empty);
        };
        if_spent(code);
        if let Some(import) = counter.import {
            code.global_get(counter.global).i64_const(0).global_set(counter.global);
            code.call(import).global_set(counter.global);
            if_spent(code);
        }
        code.i64_const(Meter::EXHAUSTED).global_set(counter.global).unreachable().end();
        if counter.import.is_some() {
            code.end();
        }
    }

    /// The size is on top of the stack, and stays there.
    fn bill_size(&mut self, size: &Size, per_unit: u64) {
        if let Some(most_units) = MOST_PORTABLE_CHARGE.checked_div(per_unit) {
            let (global, scratch) = (self.metering.counter.global, self.scratch);
            let code = &mut InstructionSink::new(&mut self.bytes);
            match size.is_wide {
                true => code.local_tee(scratch),
                false => code.i64_extend_i32_u().local_tee(scratch).i32_wrap_i64(),
            };
            code.global_get(global).local_get(scratch).i64_const(per_unit.cast_signed()).i64_mul();
            if size.is_wide {
                code.i64_const(MOST_PORTABLE_CHARGE.cast_signed());
                code.local_get(scratch).i64_const(most_units.cast_signed()).i64_le_u().select();
            }
            code.i64_sub().global_set(global);
        }
        if size.literal.is_none_or(|units| units.saturating_mul(per_unit) > UNCHECKED_COST) {
            self.check();
        }
    }
}
