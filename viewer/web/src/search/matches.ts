// What a search matches in a text. It follows the collector's `Query`: each term anywhere, in any case or composition.

import { countWhile } from "../common/sorting";

/** Part of a text, by its offsets. */
export interface Match {
  start: number;
  end: number;
  /** The index of the term that matched. */
  term: number;
}

const TERM = /"([^"]+)"(?!\S)|(\S+)/g;
// A character with its accents, or a Hangul syllable spelt out in parts. Plain ASCII is left out.
const LETTER = /[^][\p{M}\u1160-\u11ff]+|[^\0-\x7f]/gu;

/** A search's words and quoted phrases. */
export const termsOf = (query: string) => [...query.matchAll(TERM)].map((match) => match[1] ?? match[2]!);

/** The search that has these terms. */
export const queryOf = (terms: string[]) => terms.map((term) => (/\s/.test(term) ? `"${term}"` : term)).join(" ");

/** JavaScript has no case folding, but the way through upper case also turns ß into ss. */
const folded = (text: string) => text.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize("NFC");

/** The terms that the text does not hold. */
export function missingFrom(text: string, terms: string[]): string[] {
  const haystack = folded(text);
  return terms.filter((term) => !haystack.includes(folded(term)));
}

/** Return a function that turns an offset in the folded text into one in the text. It rounds to whole letters. */
function unfolding(text: string): (offset: number, round: "down" | "up") => number {
  const resized: { start: number; end: number; foldedStart: number; foldedEnd: number }[] = [];
  let gained = 0;
  for (const { index: start, 0: letter } of text.matchAll(LETTER)) {
    const { length } = folded(letter);
    if (length === letter.length) continue;
    const foldedStart = start + gained;
    resized.push({ start, end: start + letter.length, foldedStart, foldedEnd: foldedStart + length });
    gained += length - letter.length;
  }
  return (offset, round) => {
    const last = resized[countWhile(resized.length, (at) => resized[at]!.foldedStart < offset) - 1];
    if (!last) return offset;
    if (offset >= last.foldedEnd) return last.end + offset - last.foldedEnd;
    return round === "down" ? last.start : last.end;
  };
}

/** Every match of any term, in the order of the text. */
export function matchesIn(text: string, terms: string[]): Match[] {
  const haystack = folded(text);
  const matches: Match[] = [];
  terms.map(folded).forEach((needle, term) => {
    for (let at = haystack.indexOf(needle); needle && at >= 0; at = haystack.indexOf(needle, at + needle.length))
      matches.push({ start: at, end: at + needle.length, term });
  });
  // Folding only lengthens text that is already composed, so with the same length no offset has moved.
  const moved = matches.length && (haystack.length !== text.length || text !== text.normalize("NFC"));
  const unfold = moved ? unfolding(text) : (offset: number) => offset;
  return matches
    .map(({ start, end, term }) => ({ start: unfold(start, "down"), end: unfold(end, "up"), term }))
    .sort((a, b) => a.start - b.start);
}

/** Where a search lands: one match of each term, on the lines that hold the most terms. A line can have several. */
export function placesIn(text: string, terms: string[]): Match[][] {
  const places: Match[][] = [];
  let lineEnd = -1;
  let most = 0;
  for (const match of matchesIn(text, terms)) {
    const newLine = match.start > lineEnd;
    if (newLine) lineEnd = (text.indexOf("\n", match.start) + 1 || Infinity) - 1;
    if (newLine || places.at(-1)!.length === terms.length) places.push([]);
    const place = places.at(-1)!;
    const earlier = place.findIndex(({ term }) => term === match.term);
    if (earlier >= 0) place.splice(earlier, 1); // The later one is nearer to the terms that are still to come.
    most = Math.max(most, place.push(match));
  }
  return places.filter((place) => place.length === most);
}
