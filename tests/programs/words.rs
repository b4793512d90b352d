// Counts words through iterators, closures and traits.
use std::collections::{BTreeMap, HashMap};
use std::fmt;

struct Tally<T>(BTreeMap<T, usize>);

impl<T: fmt::Display> fmt::Display for Tally<T> {
    #[inline(never)]
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(word, count)| writeln!(out, "{word} {count}"))
    }
}

#[inline(never)]
fn count_words<T: AsRef<str>>(lines: &[T]) -> Tally<String> {
    let mut counts = HashMap::new();
    for word in lines.iter().flat_map(|line| line.as_ref().split_whitespace()) {
        *counts.entry(word.to_lowercase()).or_insert(0) += 1;
    }
    Tally(counts.into_iter().collect())
}

fn main() {
    let mut lines: Vec<String> = std::env::args().collect();
    lines.sort_by_key(|line| line.len());
    print!("{}", count_words(&lines));
}
