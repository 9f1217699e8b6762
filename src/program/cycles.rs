//! Finds recursion in a call graph.

/// For each node, how many nodes lie on the paths from it back to it. `graph` lists each node's
/// successors.
///
/// This is Kosaraju's algorithm, with explicit stacks because call chains can be long.
pub fn sizes(graph: &[Vec<u32>]) -> Vec<usize> {
    let mut sources = vec![Vec::new(); graph.len()];
    let (mut seen, mut finished) = (vec![false; graph.len()], Vec::new());
    let mut stack = Vec::new();
    for root in 0..graph.len() {
        if !std::mem::replace(&mut seen[root], true) {
            stack.push((root, graph[root].iter()));
        }
        while let Some((node, successors)) = stack.last_mut() {
            let Some(next) = successors.next().map(|&next| next as usize) else {
                finished.push(*node);
                stack.pop();
                continue;
            };
            sources[next].push(*node);
            if !std::mem::replace(&mut seen[next], true) {
                stack.push((next, graph[next].iter()));
            }
        }
    }

    let (mut component, mut cyclic) = (vec![None; graph.len()], vec![false; graph.len()]);
    let mut work = Vec::new();
    for &root in finished.iter().rev() {
        if *component[root].get_or_insert(root) == root {
            work.push(root);
        }
        while let Some(node) = work.pop() {
            for &source in &sources[node] {
                if component[source].is_none() {
                    component[source] = Some(root);
                    work.push(source);
                }
                cyclic[source] |= component[source] == Some(root);
            }
        }
    }
    let mut sizes = vec![0; graph.len()];
    component
        .iter()
        .zip(cyclic)
        .for_each(|(root, cyclic)| sizes[root.unwrap_or_default()] += usize::from(cyclic));
    component.into_iter().map(|root| sizes[root.unwrap_or_default()]).collect()
}

#[cfg(test)]
mod tests {
    use super::sizes;

    #[test]
    fn a_node_between_two_cycles_is_on_none() {
        let graph = [vec![1], vec![0, 2], vec![3], vec![3, 4], vec![], vec![0]];
        assert_eq!(sizes(&graph), [2, 2, 0, 1, 0, 0]);
    }

    #[test]
    fn a_long_ring_needs_no_deep_stack() {
        let graph: Vec<_> = (1..=500_000).map(|next| vec![next % 500_000]).collect();
        assert!(sizes(&graph).iter().all(|&size| size == 500_000));
    }
}
