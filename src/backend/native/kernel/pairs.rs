//! Runs two rounds of a kernel at once, side by side in AVX-512's registers.
//!
//! Every instruction that was chosen for AVX2 works on each group by itself, so its 512-bit form
//! does the same for four. Only comparisons, blends and masked stores differ, since they go through
//! a mask register. `k1` is that register: Cranelift's code keeps nothing in any.

use crate::ir::{Action, Kernel, Place};
use iced_x86::{Code, EncodingKind, Mnemonic, OpCodeOperandKind};
use std::sync::LazyLock;

/// The kernel of four groups whose round is two of `kernel`'s.
pub fn doubled(kernel: &Kernel) -> Option<Kernel> {
    let (groups, counter_step) = (2 * kernel.groups, 2 * kernel.counter_step);
    let mut both = Kernel { groups, counter_step, merges: None, ..kernel.clone() };
    for step in &mut both.steps {
        match &mut step.action {
            Action::Const(groups) => groups.extend(groups.clone()),
            Action::Load(_, place, _) | Action::Store(place) | Action::StoreIf(place, _) => {
                let Place { pointer, offsets } = place;
                let distance = u64::try_from(kernel.strides[*pointer]?).ok()? * kernel.counter_step;
                offsets.extend(offsets.clone().into_iter().map(|offset| offset + distance));
            }
            Action::LeaveIf => return None,
            _ => {}
        }
    }
    Some(both)
}

/// The 512-bit form of an AVX2 instruction. A comparison's result is then a mask register.
pub fn widened(code: Code) -> Option<Code> {
    use {Mnemonic::*, OpCodeOperandKind::*};
    static WIDE: LazyLock<Vec<Code>> = LazyLock::new(|| {
        let is_wide =
            |code: &Code| code.encoding() == EncodingKind::EVEX && code.op_code().l() == 2;
        Code::values().filter(is_wide).collect()
    });
    let mnemonic = match code.mnemonic() {
        Vpand => Vpandd,
        Vpandn => Vpandnd,
        Vpor => Vpord,
        Vpxor => Vpxord,
        Vmovdqu => Vmovdqu32,
        Vroundps => Vrndscaleps,
        Vroundpd => Vrndscalepd,
        Vinserti128 => Vinserti32x4,
        Vextracti128 => Vextracti32x4,
        // These move data between groups.
        Vpermq | Vcvtps2pd | Vcvtdq2pd | Vcvtpd2ps => return Option::None,
        same => same,
    };
    let corresponds = |(&narrow, &wide): (&OpCodeOperandKind, &OpCodeOperandKind)| match narrow {
        ymm_reg => matches!(wide, zmm_reg | k_reg),
        ymm_vvvv => wide == zmm_vvvv,
        ymm_rm | ymm_or_mem => wide == zmm_or_mem,
        _ => wide == narrow,
    };
    let kinds = code.op_code().op_kinds();
    WIDE.iter().copied().filter(|wide| wide.mnemonic() == mnemonic).find(|wide| {
        let theirs = wide.op_code().op_kinds();
        theirs.len() == kinds.len() && kinds.iter().zip(theirs).all(corresponds)
    })
}

/// For a 512-bit comparison, the instruction that spreads its mask over the lanes.
pub fn spreading(code: Code) -> Option<Code> {
    use Mnemonic::*;
    match code.mnemonic() {
        Vpcmpeqb | Vpcmpgtb => Some(Code::EVEX_Vpmovm2b_zmm_kr),
        Vpcmpeqw | Vpcmpgtw => Some(Code::EVEX_Vpmovm2w_zmm_kr),
        Vpcmpeqd | Vpcmpgtd | Vcmpps => Some(Code::EVEX_Vpmovm2d_zmm_kr),
        Vpcmpeqq | Vpcmpgtq | Vcmppd => Some(Code::EVEX_Vpmovm2q_zmm_kr),
        _ => None,
    }
}
