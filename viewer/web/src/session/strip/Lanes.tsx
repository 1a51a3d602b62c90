// The glyphs, as one SVG path for each shape, and the key to them.

import { toolClass } from "../story/tools";
import type { Placed } from "./glyphs";
import { LANES, rectangle, SHAPES, type Box } from "./shapes";

function Drawn({ name, boxes, tint = "" }: { name: string; boxes: (Box & { crowded?: boolean })[]; tint?: string }) {
  if (boxes[0]!.crowded) return <path data-glyph={name} class="crowded" d={boxes.map(rectangle).join("")} />;
  const { path, ink } = SHAPES[name]!;
  return (
    <>
      <path data-glyph={name} class={name.startsWith("tool-") ? name : tint} d={boxes.map(path).join("")} />
      {tint && <path class={`stripes ${tint}`} d={boxes.map(SHAPES[tint]!.path).join("")} />}
      {ink && <path class="ink" d={boxes.map(ink).join("")} />}
    </>
  );
}

export function Lanes({ placed }: { placed: Map<string, Placed[]> }) {
  return (
    <svg class="glyphs" aria-hidden="true">
      {[...placed].map(([name, boxes]) =>
        name === "running" ? (
          boxes.map((box) => <Drawn name={name} boxes={[box]} tint={toolClass(box.glyph.item.tool)} />)
        ) : (
          <Drawn key={name} name={name} boxes={boxes} />
        ),
      )}
    </svg>
  );
}

export function Key() {
  return (
    <div class="strip-key">
      {LANES.map((lane) => (
        <ul aria-label={lane}>
          {Object.entries(SHAPES)
            .filter(([, shape]) => shape.lane === lane)
            .map(([name, { label, width, height, bar }]) => {
              const half = bar ? 7 : width / 2;
              return (
                <li>
                  <svg aria-hidden="true">
                    <Drawn name={name} boxes={[{ left: 9 - half, right: 9 + half, y: 9, height }]} />
                  </svg>
                  {label}
                </li>
              );
            })}
        </ul>
      ))}
    </div>
  );
}
