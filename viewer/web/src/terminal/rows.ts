// Find a recorded line among the rows of the screen on which it appeared.

export interface Line {
  text: string;
  /** The lines that appeared below it at the same moment. Some may have the same text. */
  later: string[];
}

const SPACING = /[\s│┃║]/g; // A line is stored without the border at its right.
const SPACING_AND_MASKS = /[\s│┃║*]|\[masked\]/g; // A row's mask is as wide as the secret, and a line's is not.
const REPEATS = /^\[[\d,]+ more times\] /;

/** The first and last row that show a line. There are several if the terminal wrapped it. */
export function rowsShowing(line: Line, rows: string[]): { first: number; last: number } | undefined {
  const ignored = line.text.includes("[masked]") ? SPACING_AND_MASKS : SPACING;
  const bare = (text: string) => text.replace(REPEATS, "").replace(ignored, "");
  const wanted = bare(line.text);
  const texts = rows.map(bare);
  const whole = [];
  let tail; // The start of a very long line may have left the screen before its end came.
  for (let last = 0; last < texts.length; last++) {
    let first = last + 1;
    let left = wanted.length;
    while (texts[last] && left && first && wanted.endsWith(texts[first - 1]!, left)) left -= texts[--first]!.length;
    if (first <= last && !left) whole.push({ first, last });
    else if (first === 0 && last > 0) tail = { first, last };
  }
  const unwrapped = whole.filter(({ first, last }) => first === last);
  const copies = unwrapped.length ? unwrapped : whole;
  const below = line.later.filter((text) => bare(text) === wanted).length;
  return copies.at(-1 - below) ?? copies[0] ?? tail;
}
