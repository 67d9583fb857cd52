// Other ways to score an output.

async function fastestLevenshtein() {
  const { distance } = await import("fastest-levenshtein");
  return { similarity: (a, b) => 1 - distance(a, b) / Math.max(a.length, b.length) };
}

export const SCORING = {
  levenshtein: { label: "`fastest-levenshtein`", open: fastestLevenshtein },
};
