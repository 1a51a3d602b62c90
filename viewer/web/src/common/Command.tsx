import { useRef, useState } from "preact/hooks";
import { IconButton } from "../session/icons";

const COPIED_FOR_MS = 1500;

/** A shell command, with a button that copies it. */
export function Command({ command, label }: { command: string; label: string }) {
  const code = useRef<HTMLElement>(null);
  const [feedback, setFeedback] = useState("");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(command);
      setFeedback("Copied");
    } catch {
      getSelection()?.selectAllChildren(code.current!); // Plain HTTP has no clipboard, except on this machine.
      setFeedback("Selected");
    }
    setTimeout(() => setFeedback(""), COPIED_FOR_MS);
  };
  return (
    <div class="resume">
      <code ref={code} title={command}>
        {command}
      </code>
      <span role="status">{feedback}</span>
      <IconButton icon="copy" label={label} onClick={copy} />
    </div>
  );
}
