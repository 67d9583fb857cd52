//! The statistics of one column of a run.

/// A row passes when its mean score is at least a half, which rounding may have left it just short of.
const PASS_MARK: f64 = 0.5 - 1e-9;

/// All zeros for no values.
#[derive(Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    mean: f64,
    /// A middle pair is averaged.
    median: f64,
    min: f64,
    max: f64,
    /// By nearest rank.
    p50: f64,
    p95: f64,
    pass_ratio: f64,
}

impl Summary {
    pub fn of(mut values: Vec<f64>) -> Self {
        let count = values.len();
        if count == 0 {
            return Self::default();
        }
        let mean = values.iter().sum::<f64>() / count as f64;
        values.sort_unstable_by(f64::total_cmp);
        let percentile = |percent: usize| values[(count * percent).div_ceil(100) - 1];
        Self {
            mean,
            median: values[(count - 1) / 2].midpoint(values[count / 2]),
            min: values[0],
            max: values[count - 1],
            p50: percentile(50),
            p95: percentile(95),
            pass_ratio: (count - values.partition_point(|&value| value < PASS_MARK)) as f64 / count as f64,
        }
    }
}
