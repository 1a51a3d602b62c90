// The overlay that `?` opens.

import { useRef } from "preact/hooks";
import { useKeys } from "../common/keys";

/** Keys are separated by spaces. */
const KEYS: Record<string, Record<string, string>> = {
  Everywhere: {
    "j k": "Next or previous item",
    Enter: "Open it",
    "/": "Search",
    "?": "Show or hide this help",
  },
  "The wall": {
    n: "Open the next agent that has news",
    v: "Change between the list and the cards",
  },
  "The chart on the timeline": {
    "← → ↑ ↓": "Move between bars",
    Space: "Filter to the bar's time",
    "Shift+Space": "Add the bar to the range",
    Esc: "Clear the range",
  },
  "A session": {
    b: "Bookmark the entry",
    o: "Open or close it",
    f: "Follow new events",
    Enter: "Next match, in the search field",
    "Shift+Enter": "Previous match",
    "Alt+Enter": "Next match in the same entry",
  },
  "A session's strip": {
    t: "Show or hide it",
    "+ - 0": "Zoom in, out, to fit",
    "h l": "Pan left or right",
    "[ ]": "Start or end the range at the entry",
    Esc: "Clear the range",
  },
};

export function Help() {
  const dialog = useRef<HTMLDialogElement>(null);
  const open = () => dialog.current!.showModal();
  const close = () => dialog.current!.close();
  const closeOnQuestionMark = (event: KeyboardEvent) => {
    if (event.key !== "?") return;
    event.preventDefault();
    close();
  };
  useKeys({ "?": open });
  return (
    <>
      <button
        type="button"
        class="tool-button"
        aria-label="Keyboard shortcuts"
        title="Keyboard shortcuts"
        onClick={open}
      >
        ?
      </button>
      <dialog
        ref={dialog}
        class="help"
        aria-labelledby="help-title"
        onClick={(event) => event.target === event.currentTarget && close()}
        onKeyDown={closeOnQuestionMark}
      >
        <div>
          <header>
            <h2 id="help-title">Keyboard shortcuts</h2>
            <button type="button" class="link" onClick={close}>
              Close
            </button>
          </header>
          {Object.entries(KEYS).map(([place, keys]) => (
            <section>
              <h3>{place}</h3>
              <dl>
                {Object.entries(keys).map(([names, effect]) => (
                  <div>
                    <dt>
                      {names.split(" ").map((name) => (
                        <kbd>{name}</kbd>
                      ))}
                    </dt>
                    <dd>{effect}</dd>
                  </div>
                ))}
              </dl>
            </section>
          ))}
          <p class="muted">Times are in your zone, {Intl.DateTimeFormat().resolvedOptions().timeZone}.</p>
        </div>
      </dialog>
    </>
  );
}
