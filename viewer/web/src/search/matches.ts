// Where a search matches in a text. It follows the collector's `matching.py`, which says why there are two readings.

import { countWhile } from "../common/sorting";
import { stripped, TERMINAL_CODES } from "../common/terminalCodes";

/** Part of a text, by its offsets. */
export interface Match {
  start: number;
  end: number;
  /** The index of the term that matched. */
  term: number;
}

type Read = (text: string) => string;

const NOT_SPACE = String.raw`[^\p{White_Space}\x1c-\x1f]`; // As in Python.
const TERM = new RegExp(`"([^"]+)"(?!${NOT_SPACE})|[“„]([^“”]+)[”“](?!${NOT_SPACE})|(${NOT_SPACE}+)`, "gu");
const LONE_SURROGATE = /\p{Cs}/gu;
// A character with its accents, or a Hangul syllable spelt out in parts. Plain ASCII is left out.
const LETTER = /[^][\p{M}\u1160-\u11ff]+|[^\0-\x7f]/u;
const RESIZABLE = new RegExp(`${TERMINAL_CODES.source}|${LETTER.source}`, "gu");

/** A search's words and quoted phrases. */
export const termsOf = (query: string) =>
  [...query.replace(LONE_SURROGATE, "\ufffd").matchAll(TERM)].map((match) => match.slice(1).join(""));

/** JavaScript has no case folding, but the way through upper case also turns ß into ss, and ı into i. */
const caseless: Read = (text) =>
  text.replaceAll("İ", "i").toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ");

const asShown: Read = (text) => caseless(stripped(text)).replaceAll("i\u0307", "i").normalize("NFC");

/** The distinct ways to read a text, each with the function that reads it so. */
function readings(text: string): Map<string, Read> {
  const found = new Map([caseless, asShown].map((read) => [read(text), read]));
  found.delete("");
  return found;
}

/** The terms that the text does not hold. */
export function missingFrom(text: string, terms: string[]): string[] {
  const haystacks = [...readings(text).keys()];
  const occurs = (needle: string) => haystacks.some((haystack) => haystack.includes(needle));
  return terms.filter((term) => ![...readings(term).keys()].some(occurs));
}

/** Return a function that turns a match in the text as it was read into one in the text. It rounds to whole letters. */
function unfolding(text: string, read: Read): (match: Match) => Match {
  const resized: { start: number; end: number; foldedStart: number; foldedEnd: number }[] = [];
  let gained = 0;
  for (const { index: start, 0: letter } of text.matchAll(RESIZABLE)) {
    const { length } = read(letter);
    if (length === letter.length) continue;
    const foldedStart = start + gained;
    resized.push({ start, end: start + letter.length, foldedStart, foldedEnd: foldedStart + length });
    gained += length - letter.length;
  }
  const sourceOf = (offset: number) => {
    const last = resized[countWhile(resized.length, (at) => resized[at]!.foldedStart <= offset) - 1];
    if (last && offset < last.foldedEnd) return last;
    const start = last ? last.end + offset - last.foldedEnd : offset;
    return { start, end: start + 1 };
  };
  return ({ start, end, term }) => ({ start: sourceOf(start).start, end: sourceOf(end - 1).end, term });
}

/** Every match of any term, in the order of the text. Where two readings find the same place, it counts once. */
export function matchesIn(text: string, terms: string[]): Match[] {
  const matches = [...readings(text)].flatMap(([haystack, read]) => {
    const found: Match[] = [];
    terms.forEach((typed, term) => {
      for (const needle of readings(typed).keys())
        for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + needle.length))
          found.push({ start: at, end: at + needle.length, term });
    });
    // Ignoring case never shortens a character, so with the same length no offset has moved.
    const moved = found.length && (haystack.length !== text.length || haystack !== caseless(text));
    return moved ? found.map(unfolding(text, read)) : found;
  });
  const ends = terms.map(() => 0);
  return matches
    .sort((a, b) => a.start - b.start || b.end - a.end)
    .filter(({ start, end, term }) => start >= ends[term]! && (ends[term] = end));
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
