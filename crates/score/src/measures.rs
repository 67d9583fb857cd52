//! How alike two texts are.

use rapidfuzz::distance::levenshtein;

/// The fewest insertions, deletions and substitutions of UTF-16 units that turn `a` into `b`.
pub fn edit_distance(a: &[u16], b: &[u16]) -> usize {
    levenshtein::distance(a.iter().copied(), b.iter().copied())
}

/// Over the shorter vector's length. A zero vector is like nothing, and gives 0.
pub fn cosine(a: &[f64], b: &[f64]) -> f64 {
    let (mut product, mut square_a, mut square_b) = (0.0, 0.0, 0.0);
    for (a, b) in a.iter().zip(b) {
        product += a * b;
        square_a += a * a;
        square_b += b * b;
    }
    // One root, so that a vector and itself give exactly 1.
    let lengths: f64 = (square_a * square_b).sqrt();
    if lengths == 0.0 { 0.0 } else { (product / lengths).clamp(-1.0, 1.0) }
}
