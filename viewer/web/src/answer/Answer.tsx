import type { Session } from "../api/rows";
import { device } from "./device/device";
import { useSignal } from "./signal";

export function Answer({ session }: { session: Session; roomy?: boolean }) {
  const isUnpaired = useSignal(device, (now) => now.is === "unpaired");
  return session.state === "waiting" && isUnpaired ? (
    <p class="muted">
      To answer from here, run <code>agenttrail pair</code>.
    </p>
  ) : null;
}
