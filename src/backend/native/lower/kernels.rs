//! Calls to wide kernels.

use super::runtime::Place;
use super::{ClifValues, Lowering};
use crate::backend::native::kernel::{Assembled, Frame};
use crate::ir::{InstData, Type};
use cranelift_codegen::ir::types::{I8X16, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::CallConv;

impl Lowering<'_> {
    /// Gives the counter, then the groups of the carried vectors.
    pub fn call_kernel(&mut self, inst: &InstData, number: u32, inputs: usize) -> ClifValues {
        let Assembled { key, frame, .. } = self.kernels[number as usize];
        let slot = self.b.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            frame.size,
            4,
        ));
        let place = |this: &mut Self, offset: u32| {
            Place::at(this.b.ins().stack_addr(I64, slot, 0)).field(offset)
        };
        let group = |number: usize| frame.vector(number / 2) + 16 * (number % 2) as u32;
        let scalars = inst.args.iter().take_while(|&&arg| self.func.ty(arg) == Type::I64).count();
        for (at, &arg) in inst.args.iter().enumerate() {
            let offset = if at < scalars { Frame::scalar(at) } else { group(at - scalars) };
            let (value, place) = (self.value(arg), place(self, offset));
            self.write(place, value);
        }
        let params = vec![AbiParam::new(I64)];
        let callee = self.declare(key, || Signature {
            params,
            returns: Vec::new(),
            call_conv: CallConv::PreserveAll,
        });
        let address = self.b.ins().stack_addr(I64, slot, 0);
        self.b.ins().call(callee, &[address]);
        let carried = (inputs..inst.args.len() - scalars).map(|number| (I8X16, group(number)));
        let results = [(I64, Frame::scalar(0))].into_iter().chain(carried);
        results
            .map(|(ty, offset)| {
                let place = place(self, offset);
                self.read(ty, place)
            })
            .collect()
    }
}
