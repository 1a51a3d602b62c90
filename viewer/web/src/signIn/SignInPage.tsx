// What every address shows while the browser is signed out. The address stays, so signing in returns to it.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { pairWith } from "../answer/device/pairing";
import { useRerender } from "../common/rerender";
import { Problem } from "../common/parts";
import { setTitleCount, useTitle } from "../common/router";
import { isSignedIn, onKeyChange, signedOutReason, signIn } from "./key";
import { saveReturnAddress, takeReturnAddress } from "./storage";

export function useSignedIn(): boolean {
  const rerender = useRerender();
  useLayoutEffect(() => onKeyChange(rerender), []);
  return isSignedIn();
}

export function SignInPage() {
  const [pasted, setPasted] = useState("");
  const [problem, setProblem] = useState(signedOutReason);
  useTitle("Signed out");
  useEffect(() => setTitleCount(0), []);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    saveReturnAddress();
    addEventListener("blur", saveReturnAddress); // The reader leaves for a terminal, or for the address bar.
    return () => {
      removeEventListener("blur", saveReturnAddress);
      takeReturnAddress();
    };
  }, []);
  const submit = async (event: Event) => {
    event.preventDefault();
    setProblem(undefined);
    if (!pairWith(pasted)) setProblem(await signIn(pasted));
  };
  return (
    <main class="sign-in">
      <h1>This browser is signed out</h1>
      <Problem message={problem} />
      <p>
        Run <code>agenttrail open</code> where the collector runs, and open its link. This page then loads by itself.
      </p>
      <form onSubmit={submit}>
        <label for="pasted">Or paste that link, or the token</label>
        <div class="filters">
          {/* A password manager could offer a saved password to the other ports of this host. */}
          <input
            id="pasted"
            type="text"
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            required
            autofocus
            value={pasted}
            onInput={(event) => setPasted(event.currentTarget.value)}
          />
          <button type="submit">Sign in</button>
        </div>
      </form>
      <p class="muted">
        If the link names a host or port other than <code>{location.host}</code>, paste it here. Opening it signs in
        only there.
      </p>
    </main>
  );
}
