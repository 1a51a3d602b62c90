export type SortValue = string | number | null;

const isMissing = (value: SortValue) => value === null || value === "" || Number.isNaN(value);

/** Compare two cells. A missing value goes last in either direction. */
export function compare(a: SortValue, b: SortValue, descending: boolean): number {
  if (isMissing(a) || isMissing(b)) return Number(isMissing(a)) - Number(isMissing(b));
  const order = typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(String(b));
  return descending ? -order : order;
}

/** A binary search: return how many of `count` things in order pass a test that holds up to some point. */
export function countWhile(count: number, test: (index: number) => boolean): number {
  let low = 0;
  let high = count;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
