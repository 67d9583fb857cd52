//! How alike two texts are.

use rapidfuzz::distance::levenshtein;

/// The fewest insertions, deletions and substitutions of UTF-16 units that turn `a` into `b`.
pub fn edit_distance(a: &[u16], b: &[u16]) -> usize {
    levenshtein::distance(a.iter().copied(), b.iter().copied())
}

/// Over the shorter vector's length. A zero vector is like nothing, and gives 0.
pub fn cosine(a: &[f64], b: &[f64]) -> f64 {
    // Each sum is kept in several lanes, since an addition would otherwise wait for the one before it.
    const LANES: usize = 4;
    let length = a.len().min(b.len());
    let ((whole_a, rest_a), (whole_b, rest_b)) = (a[..length].as_chunks::<LANES>(), b[..length].as_chunks::<LANES>());
    let mut sums = [[0.0; LANES]; 3];
    let mut add = |a: &[f64], b: &[f64]| {
        for (lane, (a, b)) in a.iter().zip(b).enumerate() {
            sums[0][lane] += a * b;
            sums[1][lane] += a * a;
            sums[2][lane] += b * b;
        }
    };
    whole_a.iter().zip(whole_b).for_each(|(a, b)| add(a, b));
    add(rest_a, rest_b);
    let [product, square_a, square_b] = sums.map(|lanes| lanes.iter().sum::<f64>());
    // One root, so that a vector and itself give exactly 1.
    let lengths: f64 = (square_a * square_b).sqrt();
    if lengths == 0.0 { 0.0 } else { (product / lengths).clamp(-1.0, 1.0) }
}
