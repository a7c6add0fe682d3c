// Only ever compiled: derives, traits and collections take rustc and LLVM through much of their code.
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Debug;
use std::hash::Hash;

fn summarize<Row: Clone + Debug + Hash + Ord>(mut rows: Vec<Row>) -> String {
    rows.sort();
    let mut counts = HashMap::new();
    for row in &rows {
        *counts.entry(row.clone()).or_insert(0usize) += 1;
    }
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    let heap: BinaryHeap<_> = ordered.iter().map(|(row, count)| (*count, row)).collect();
    format!("{:?}", heap.into_sorted_vec())
}

macro_rules! tables {
    ($($name:ident: $key:ty),*) => {
        $(#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
        struct $name {
            key: Option<$key>,
            words: Vec<String>,
        })*

        fn main() {
            $(println!("{}", summarize(std::env::args().map(|line| $name {
                key: line.parse().ok(),
                words: line.split(',').map(String::from).collect(),
            }).collect()));)*
        }
    };
}

tables!(Numbered: u32, Named: String);
