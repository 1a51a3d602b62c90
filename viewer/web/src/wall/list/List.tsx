// Every agent at a glance, by repository, beside the card of the chosen one.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useHeld } from "../../common/steady";
import type { Agent, Slot } from "../agents";
import { HEADING_PX, inColumns, planFor, TILE_PX, type Plan } from "./columns";
import { Tile } from "./Tile";
import "./list.css";

const MOST_OF_WIDTH = 0.54; // The rest is the chosen agent's.
const ON_A_PHONE: Plan = { columns: 1, lines: 3, height: Infinity };

interface Props {
  slots: Slot[];
  tags: Map<string, string>;
  chosen?: Agent;
  isWide: boolean;
  isHeld: boolean;
  withHost: boolean;
  now: number;
  onChoose: (agent: Agent) => void;
  children: ComponentChildren;
}

function useRoom() {
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const measure = () => setRoom({ width: frame.current!.clientWidth, height: frame.current!.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(frame.current!);
    measure();
    return () => observer.disconnect();
  }, []);
  return { frame, room };
}

export function List({ slots, tags, chosen, isWide, isHeld, children, ...forTiles }: Props) {
  const { frame, room } = useRoom();
  const fresh = { room, plan: isWide ? planFor(slots, room.width * MOST_OF_WIDTH, room.height) : ON_A_PHONE };
  const { plan } = useHeld(fresh, isHeld, (held) => (held.room === room ? held : fresh));
  const sizes = { "--columns": plan.columns, "--tile": `${TILE_PX[plan.lines]}px`, "--heading": `${HEADING_PX}px` };
  const tileOf = (agent: Agent) => (
    <Tile
      {...forTiles}
      agent={agent}
      tag={tags.get(agent.session.key)}
      lines={plan.lines}
      withRepository={!isWide && agent.group !== "rest"}
      isChosen={agent.place === chosen?.place}
    />
  );
  return (
    <div class="list-view" ref={frame} style={sizes}>
      <nav class="roster" aria-label="Agents" data-lines={plan.lines}>
        {inColumns(slots, plan).map((runs) => (
          <div>
            {runs.map(({ heading, members }) => (
              <section>
                <h2 title={heading}>
                  <bdi>{heading}</bdi>
                </h2>
                <ul>
                  {members.map(({ agent, isVacant }) => (
                    <li key={agent.place}>{!isVacant && tileOf(agent)}</li>
                  ))}
                </ul>
              </section>
            ))}
          </div>
        ))}
      </nav>
      {children}
    </div>
  );
}
