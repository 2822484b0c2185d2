//! Lists that forget their stale entries as they grow.

/// Adds `new`, after removing what is not `live` if the list is full. That takes constant time on
/// average, as half of the list is free afterwards.
pub(crate) fn push_pruned<T>(list: &mut Vec<T>, new: T, live: impl FnMut(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(live);
        list.reserve(list.len());
    }
    list.push(new);
}
