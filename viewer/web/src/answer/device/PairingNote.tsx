// How opening a pairing link went. A success floats, so that nothing moves when it goes.

import { useEffect } from "preact/hooks";
import { useSignal } from "../signal";
import { pairing } from "./pairing";

const SUCCESS_SHOWN_MS = 6000;

export const useIsPairing = () => useSignal(pairing, (now) => now?.is === "under way");

export function NeedsHttps() {
  return (
    <>
      A browser can sign answers only at an HTTPS address, or at <code>localhost</code>. Put the collector behind a TLS
      proxy, such as <code>tailscale serve</code>, set <code>public_url</code> to its address, and run{" "}
      <code>agenttrail pair</code>.
    </>
  );
}

export function PairingNote() {
  const now = useSignal(pairing, (now) => now);
  const close = () => pairing.set(undefined);
  useEffect(() => {
    if (now?.is !== "done") return;
    const timer = setTimeout(close, SUCCESS_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [now]);
  if (!now || now.is === "under way") return null;
  if (now.is === "done")
    return (
      <p class="pairing-note paired" aria-live="polite">
        Paired as <bdi>{now.name}</bdi>
      </p>
    );
  return (
    <div class="pairing-note">
      <p role="alert">
        <b>That link did not pair this browser.</b> {now.is === "failed" ? now.why : <NeedsHttps />}
      </p>
      <button type="button" class="link" onClick={close}>
        Close
      </button>
    </div>
  );
}
