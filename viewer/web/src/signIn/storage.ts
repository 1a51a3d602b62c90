// What signing in keeps in the browser. Unlike a cookie, this storage belongs to one scheme, host and port.

import { readStored, writeStored } from "../common/stored";

export const KEYS = "agenttrail.keys";
const RETURN_ADDRESS = "agenttrail.asked";
const MOST_KEYS = 8;
const RETURN_ADDRESS_LIFE_MS = 10 * 60_000;

function read(name: string): any {
  try {
    return JSON.parse(readStored(name) ?? "null");
  } catch {
    return null;
  }
}

const write = (name: string, value: unknown) => writeStored(name, JSON.stringify(value));

/** The last one that worked comes first. Several collectors can take turns at one address. */
export function savedKeys(): string[] {
  return [read(KEYS)].flat().filter((key) => typeof key === "string" && /^\w+$/.test(key));
}

/** Pairing gives such a key, which works until the device is revoked. */
export const isDeviceKey = (key: string | undefined) => !!key?.startsWith("agt_device_");

/** A browser is one device. If it kept the key of an earlier pairing, revoking it would not sign it out. */
export function saveKey(key: string): void {
  const others = savedKeys().filter((each) => !(isDeviceKey(key) && isDeviceKey(each)));
  write(KEYS, [...new Set([key, ...others])].slice(0, MOST_KEYS));
}

/** Save the address that a signed-out reader wants, so that the sign-in link which they open next can go there. */
export function saveReturnAddress(): void {
  write(RETURN_ADDRESS, { address: location.href, at: Date.now() });
}

/** Return that address once, if it was wanted in the last few minutes. */
export function takeReturnAddress(): string | undefined {
  const saved = read(RETURN_ADDRESS);
  writeStored(RETURN_ADDRESS, null);
  const isOurs = String(saved?.address).startsWith(`${location.origin}/`);
  return isOurs && Math.abs(Date.now() - saved.at) < RETURN_ADDRESS_LIFE_MS ? saved.address : undefined;
}
