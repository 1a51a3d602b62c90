// The button that deletes a session for good, and the question that it asks first.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, send, type Reply } from "../api/client";
import { plural } from "../common/format";
import { Problem } from "../common/parts";
import "./forget.css";

function goingWithIt({ subagents, recordings, bookmarks }: Reply<"forget">): string {
  const along = Object.entries({ subagent: subagents, recording: recordings, bookmark: bookmarks })
    .filter(([, count]) => count)
    .map(([noun, count]) => plural(count, noun));
  return along.length ? `, with ${new Intl.ListFormat("en").format(along)}` : "";
}

function Question({ sessionKey, close }: { sessionKey: string; close: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [plan, setPlan] = useState<Reply<"forget">>();
  const [problem, setProblem] = useState<string>();
  const [sending, setSending] = useState(false);
  const fail = (error: Error) => {
    setProblem(error.message);
    setSending(false);
  };
  useLayoutEffect(() => {
    dialog.current!.showModal();
    get("forget", { session: sessionKey }).then(setPlan, fail);
  }, []);
  const forget = () => {
    setSending(true);
    // A new page load also drops the session's text from this page's memory.
    const leave = () => location.replace("/timeline");
    send("POST", `forget?${new URLSearchParams({ session: sessionKey })}`).then(leave, fail);
  };
  return (
    <dialog ref={dialog} class="forget" aria-labelledby="forget-title" onClose={close}>
      <h2 id="forget-title">Forget this session?</h2>
      {plan && (
        <>
          <p>All its text is deleted from agenttrail{goingWithIt(plan)}. This cannot be undone.</p>
          {plan.consequences.map((sentence) => (
            <p>{sentence}</p>
          ))}
        </>
      )}
      <Problem message={problem} />
      <div>
        <button type="button" onClick={() => dialog.current!.close()}>
          Cancel
        </button>
        <button type="button" class="danger" disabled={!plan || sending} onClick={forget}>
          {sending ? "Forgetting…" : "Forget"}
        </button>
      </div>
    </dialog>
  );
}

export function Forget({ sessionKey }: { sessionKey: string }) {
  const [isAsking, setIsAsking] = useState(false);
  return (
    <>
      <button type="button" class="link" onClick={() => setIsAsking(true)}>
        Forget…
      </button>
      {isAsking && <Question sessionKey={sessionKey} close={() => setIsAsking(false)} />}
    </>
  );
}
