export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Each figure's median over several samples. */
export const medians = (samples) =>
  Object.fromEntries(Object.keys(samples[0]).map((figure) => [figure, median(samples.map((each) => each[figure]))]));
