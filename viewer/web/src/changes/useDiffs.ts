// The lines of each edit. A diff that did not come with its edit is fetched when it comes into view.

import { useRef, useState } from "preact/hooks";
import { fetchDiff, type Edit } from "../api/changes";
import { stripped } from "../common/terminalCodes";
import { linesOf, type Line } from "./lines";

export function useDiffs() {
  const { known, asked } = useRef({ known: new WeakMap<Edit, Line[]>(), asked: new WeakSet<Edit>() }).current;
  const [version, setVersion] = useState(0);
  const learn = (edit: Edit, diff: string) => known.set(edit, linesOf(stripped(diff)));
  return {
    /** It rises whenever a diff has been fetched. */
    version,
    linesFor(edit: Edit): Line[] | undefined {
      if (edit.diff !== null && !known.has(edit)) learn(edit, edit.diff);
      return known.get(edit);
    },
    async want(edit: Edit): Promise<void> {
      if (asked.has(edit)) return;
      asked.add(edit);
      try {
        learn(edit, await fetchDiff(edit));
        setVersion((count) => count + 1);
      } catch {
        asked.delete(edit); // The next refresh asks again, and the header already reports an outage.
      }
    },
  };
}
