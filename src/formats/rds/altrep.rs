//! The alternative representations (ALTREP) of vectors that base R writes.

use std::mem;

use super::{
    numbers::{NumberType, Numbers},
    tree::{NodeId, Tree, Value},
};

/// Returns the vector that `state` represents, or `None` if `class` is unknown. A wrapped vector is moved.
pub fn expand_altrep(tree: &mut Tree, class: NodeId, state: NodeId) -> Option<Value> {
    let class_name = tree.get_object(class).iter_pairs().next()?.1.as_symbol()?;
    let is_deferred = class_name == "deferred_string";
    let number_type = match class_name {
        "compact_intseq" => NumberType::Integer,
        "compact_realseq" => NumberType::Double,
        _ if is_deferred || class_name.starts_with("wrap_") => {
            return match take_wrapped_vector(tree, state)? {
                Value::Numbers(numbers) if is_deferred => Some(Value::DeferredStrings(numbers)),
                value => Some(value),
            };
        }
        _ => return None,
    };
    let [length, start, step] = [0, 1, 2].map(|index| tree.get_object(state).get_number(index));
    Some(Value::Numbers(Box::new(Numbers::from_sequence(number_type, length? as u64, start?, step?))))
}

fn take_wrapped_vector(tree: &mut Tree, state: NodeId) -> Option<Value> {
    let id = match &tree.nodes[state].value {
        Value::Pairlist(pairs) => pairs.first()?[1],
        Value::List(ids) => *ids.first()?,
        _ => return None,
    };
    let value = &mut tree.nodes[id].value;
    let is_vector = matches!(value, Value::Numbers(_) | Value::Strings(_) | Value::DeferredStrings(_) | Value::List(_));
    is_vector.then(|| mem::replace(value, Value::Null))
}
