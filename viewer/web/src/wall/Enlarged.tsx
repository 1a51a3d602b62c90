// A live terminal over the whole page. The address names it, so Back closes it, and it outlasts its agent's card.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Session } from "../api/rows";
import { StateBadge } from "../common/parts";
import { closeOverlay, Link, replayPath } from "../common/router";
import { Screen, type Display } from "../terminal/Screen";
import { watch } from "../terminal/stream";
import "../terminal/enlarged.css";

export const ENLARGED = "terminal"; // The parameter of the address, which holds a recording's id.
const ZOOM_STEP = 1.25;

/** Past its last control, a modal dialog would let Tab go on to the browser's own. */
function keepFocus(event: KeyboardEvent): void {
  if (event.key !== "Tab") return;
  const controls = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>("a, button, .screen")];
  if (event.shiftKey) controls.reverse();
  event.preventDefault();
  controls[(controls.indexOf(event.target as HTMLElement) + 1) % controls.length]!.focus();
}

export function Enlarged({ recording, sessions }: { recording: string; sessions: Session[] }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const display = useRef<Display>(null);
  const known = useRef<Session>(undefined);
  const shown = sessions.filter((each) => each.recording_id === recording);
  const session = (known.current = shown.find((each) => each.terminal_live) ?? shown[0] ?? known.current);
  useLayoutEffect(() => {
    const element = dialog.current!;
    const onClose = () => closeOverlay(ENLARGED);
    element.showModal();
    element.querySelector<HTMLElement>(".screen")!.focus();
    element.addEventListener("close", onClose);
    return () => {
      element.removeEventListener("close", onClose);
      element.close(); // This gives the focus back.
    };
  }, []);
  const close = () => dialog.current!.close();
  return (
    <dialog
      ref={dialog}
      class="enlarged"
      aria-label={session ? `The terminal of ${session.agent}` : "Terminal"}
      onKeyDown={keepFocus}
      onClick={(event) => event.target === event.currentTarget && close()}
    >
      <div>
        <header>
          <h2>{session?.agent ?? "Terminal"}</h2>
          {session && <StateBadge session={session} />}
          <p role="status">
            {session?.terminal_live ? (
              session.state_reason
            ) : (
              <>
                It is not running. <Link href={replayPath(recording)}>Replay</Link>
              </>
            )}
          </p>
          <button type="button" aria-label="Zoom out" onClick={() => display.current?.zoomBy(1 / ZOOM_STEP)}>
            −
          </button>
          <button type="button" aria-label="Zoom in" onClick={() => display.current?.zoomBy(ZOOM_STEP)}>
            +
          </button>
          <button type="button" onClick={close}>
            Close
          </button>
        </header>
        <Screen attach={(given) => watch(recording, (display.current = given))} />
      </div>
    </dialog>
  );
}
