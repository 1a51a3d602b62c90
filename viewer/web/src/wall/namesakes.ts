// An agent is named after its folder unless it is given a name, so many can have the same one.

import type { Session } from "../api/rows";

const NAME_IN_VIEW = 16; // Names that begin alike for this long may look the same once they are cut to fit.
const LONGEST_TAG = 14;
const SHORTEST_KEY = 4;
const LABELS = ["agent", "branch", "ticket", "host", "title", "harness"] as const;

type Named = Pick<Session, (typeof LABELS)[number] | "key" | "repository">;

const start = (text: string[]) => [...text.slice(0, LONGEST_TAG - 1), "…"].join("");
const end = (text: string[]) => ["…", ...text.slice(1 - LONGEST_TAG)].join("");
const allDiffer = (tags: string[]) => tags.every(Boolean) && new Set(tags).size === tags.length;

function tagsOf(namesakes: Named[]): string[] {
  for (const label of LABELS) {
    for (const cut of [start, end]) {
      const tags = namesakes.map((each) => [...(each[label] ?? "")]);
      const short = tags.map((text) => (text.length > LONGEST_TAG ? cut(text) : text.join("")));
      if (allDiffer(short)) return short;
    }
  }
  for (let length = SHORTEST_KEY; ; length++) {
    const tags = namesakes.map(({ key }) => key.slice(0, length));
    if (allDiffer(tags) || length >= LONGEST_TAG) return tags.map((tag) => `#${tag}`);
  }
}

/** By key, a few characters that tell each agent from the others of its name in its repository, if there are any. */
export function tellApart(sessions: Named[]): Map<string, string> {
  const alike = new Map<string, Named[]>();
  for (const session of sessions) {
    const name = JSON.stringify([session.repository, session.agent.slice(0, NAME_IN_VIEW)]);
    alike.set(name, [...(alike.get(name) ?? []), session]);
  }
  return new Map(
    [...alike.values()]
      .filter((namesakes) => namesakes.length > 1)
      .flatMap((namesakes) => tagsOf(namesakes).map((tag, index) => [namesakes[index]!.key, tag] as const)),
  );
}
