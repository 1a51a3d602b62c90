// Whether this browser can answer: it needs a secure address, and a key that the collector still trusts.

import { get } from "../../api/client";
import { isSignedIn, onKeyChange } from "../../signIn/key";
import { Signal } from "../signal";
import { savedIdentity, type Identity } from "./vault";

const RETRY_MS = 3000;

export type Device = { is: "unknown" | "insecure" | "unpaired" } | { is: "paired"; identity: Identity };

export const device = new Signal<Device>({ is: "unknown" });
let checks = 0;

async function findDevice(): Promise<Device> {
  if (!isSecureContext) return { is: "insecure" };
  const identity = await savedIdentity().catch(() => undefined);
  const isPaired = identity && (await get("devices/{id}", { id: identity.id })).name !== null;
  return isPaired ? { is: "paired", identity } : { is: "unpaired" };
}

export async function checkDevice(): Promise<void> {
  if (!isSignedIn()) return;
  const check = ++checks;
  try {
    const found = await findDevice();
    if (check === checks) device.set(found);
  } catch {
    setTimeout(() => check === checks && checkDevice(), RETRY_MS);
  }
}

// Pairing changes the key that signs the browser in, in its other tabs too.
onKeyChange(checkDevice);
checkDevice();
