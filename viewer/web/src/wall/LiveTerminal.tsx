// A card's terminal, which a click enlarges.

import type { Session } from "../api/rows";
import { openOverlay, useLocation } from "../common/router";
import { Screen } from "../terminal/Screen";
import { watch } from "../terminal/stream";
import { ENLARGED } from "./Enlarged";
import { noteOpened } from "./marking";

/** While it is not `isNear` the window, or is drawn large, the terminal is neither fetched nor drawn here. */
export function LiveTerminal({ session, recording, isNear }: { session: Session; recording: string; isNear: boolean }) {
  const isEnlarged = useLocation().searchParams.get(ENLARGED) === recording;
  const enlarge = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    currentTarget.querySelector("button")!.focus({ preventScroll: true }); // The focus comes back to it.
    openOverlay(ENLARGED, recording);
    noteOpened(session);
  };
  return (
    <div class="terminal" onClick={enlarge}>
      {isNear && !isEnlarged && <Screen key={recording} isGlance attach={(display) => watch(recording, display)} />}
      <button type="button">Enlarge</button>
    </div>
  );
}
