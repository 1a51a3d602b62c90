// A stretch of one edit's diff.

import { useState } from "preact/hooks";
import type { Line } from "./lines";
import type { Token } from "./syntax/tokens";
import { useTokens } from "./syntax/useTokens";

const LONGEST_LINE = 2000;
const TAGS = { added: "ins", removed: "del", same: "span", note: "span" } as const;

function Text({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  if (whole || text.length <= LONGEST_LINE) return <>{text}</>;
  return (
    <>
      {text.slice(0, LONGEST_LINE).replace(/[\ud800-\udbff]$/, "")}{" "}
      <button type="button" class="link" onClick={() => setWhole(true)}>
        Show the whole line
      </button>
    </>
  );
}

function DiffLine({ line, tokens }: { line: Line; tokens: Token[] | null | undefined }) {
  const Tag = TAGS[line.kind];
  return (
    <div class={line.kind}>
      <i data-number={line.before} />
      <i data-number={line.after} />
      <Tag>
        {tokens?.map(([text, scope]) => (scope ? <span class={scope}>{text}</span> : text)) ?? (
          <Text text={line.text} />
        )}
      </Tag>
    </div>
  );
}

export function Diff({ path, lines, first, last }: { path: string; lines: Line[]; first: number; last: number }) {
  const tokens = useTokens(path, lines, first);
  return (
    <div class="code">
      {lines.slice(first, last).map((line, at) => (
        <DiffLine line={line} tokens={tokens[at]} />
      ))}
    </div>
  );
}
