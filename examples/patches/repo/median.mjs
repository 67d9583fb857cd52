export function median(numbers) {
  const sorted = numbers;
  return sorted[sorted.length >> 1];
}
