// A card's terminal, which a click enlarges.

import { useEffect, useState } from "preact/hooks";
import type { Session } from "../api/rows";
import { Screen } from "../terminal/Screen";
import { watch } from "../terminal/stream";
import { noteOpened } from "./marking";

/** While it is not `isNear` the window, the terminal is neither fetched nor drawn. */
export function LiveTerminal({ session, recording, isNear }: { session: Session; recording: string; isNear: boolean }) {
  const [enlarged, setEnlarged] = useState(false);
  useEffect(() => {
    const close = (event: KeyboardEvent) => event.key === "Escape" && setEnlarged(false);
    addEventListener("keydown", close, true);
    return () => removeEventListener("keydown", close, true);
  }, []);
  const enlarge = () => {
    setEnlarged(true);
    noteOpened(session);
  };
  const toggle = (event: MouseEvent) => {
    event.stopPropagation();
    enlarged ? setEnlarged(false) : enlarge();
  };
  return (
    <div class="terminal" onClick={enlarge}>
      <div
        class={enlarged ? "enlarged" : undefined}
        onClick={(event) => event.target === event.currentTarget && toggle(event)}
      >
        {(isNear || enlarged) && <Screen attach={(display) => watch(recording, display)} />}
        <button type="button" onClick={toggle}>
          {enlarged ? "Close" : "Enlarge"}
        </button>
      </div>
    </div>
  );
}
