//! Between the store's values and those in messages.

use wasmtime::{
    AnyRef, AsContextMut, ExternRef, Result, Rooted, StoreContextMut, Val, ValType, bail,
};

use super::Value;

pub fn to_val(mut store: impl AsContextMut, value: Value, ty: &ValType) -> Result<Val> {
    Ok(match (value, ty) {
        (Value::I32(value), _) => Val::I32(value),
        (Value::I64(value), _) => Val::I64(value),
        (Value::F32(bits), _) => Val::F32(bits),
        (Value::F64(bits), _) => Val::F64(bits),
        (Value::V128(bits), _) => Val::V128(bits.into()),
        (Value::Null, ValType::Ref(ty)) => Val::null_ref(ty.heap_type()),
        (Value::Extern(Some(number)), _) => ExternRef::new(store, number)?.into(),
        (Value::Host(number), _) => {
            let external = ExternRef::new(&mut store, number)?;
            AnyRef::convert_extern(store, external)?.into()
        }
        _ => bail!("cannot pass {value:?} as {ty}"),
    })
}

pub fn from_vals(mut store: impl AsContextMut, vals: &[Val]) -> Result<Vec<Value>> {
    vals.iter().map(|&val| from_val(store.as_context_mut(), val)).collect()
}

fn from_val<T>(mut store: StoreContextMut<T>, val: Val) -> Result<Value> {
    Ok(match val {
        Val::I32(value) => Value::I32(value),
        Val::I64(value) => Value::I64(value),
        Val::F32(bits) => Value::F32(bits),
        Val::F64(bits) => Value::F64(bits),
        Val::V128(bits) => Value::V128(bits.as_u128()),
        Val::FuncRef(Some(_)) => Value::Func,
        Val::ExternRef(Some(external)) => Value::Extern(number(&store, external)?),
        Val::AnyRef(Some(any)) if any.is_i31(&store)? => Value::I31,
        Val::AnyRef(Some(any)) if any.is_struct(&store)? => Value::Struct,
        Val::AnyRef(Some(any)) if any.is_array(&store)? => Value::Array,
        Val::AnyRef(Some(any)) => {
            let external = ExternRef::convert_any(&mut store, any)?;
            number(&store, external)?.map_or(Value::Other, Value::Host)
        }
        _ if val.ref_().is_some_and(|reference| reference.is_null()) => Value::Null,
        _ => Value::Other,
    })
}

fn number<T>(store: &StoreContextMut<T>, external: Rooted<ExternRef>) -> Result<Option<u32>> {
    Ok(external.data(store)?.and_then(|data| data.downcast_ref().copied()))
}
