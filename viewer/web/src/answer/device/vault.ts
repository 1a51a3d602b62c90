// The device's private key. No script can export it, and IndexedDB is the only storage that can hold such a key.

const DATABASE = "agenttrail";
const STORE = "device";
const KEY_KIND = { name: "ECDSA", namedCurve: "P-256" };
const SIGNATURE_KIND = { name: "ECDSA", hash: "SHA-256" };

export interface Identity {
  id: string;
  privateKey: CryptoKey;
}

async function inStore<T>(mode: IDBTransactionMode, act: (store: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  const database = await new Promise<IDBDatabase>((resolve, reject) => {
    const opening = indexedDB.open(DATABASE, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  return new Promise<T>((resolve, reject) => {
    const transaction = database.transaction(STORE, mode);
    const request = act(transaction.objectStore(STORE));
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  }).finally(() => database.close());
}

function base64url(bytes: ArrayBuffer): string {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Make a key pair. It rejects if the browser could not keep it, so that no link is used up in vain. */
export async function newKeys(): Promise<{ privateKey: CryptoKey; publicKey: string }> {
  const { privateKey, publicKey } = await crypto.subtle.generateKey(KEY_KIND, false, ["sign"]);
  await inStore("readwrite", (store) => (store.put(privateKey, "trial"), store.delete("trial")));
  return { privateKey, publicKey: base64url(await crypto.subtle.exportKey("raw", publicKey)) };
}

export const saveIdentity = (identity: Identity) => inStore("readwrite", (store) => store.put(identity, "identity"));

export const savedIdentity = () => inStore<Identity | undefined>("readonly", (store) => store.get("identity"));

export async function sign(identity: Identity, text: string): Promise<string> {
  return base64url(await crypto.subtle.sign(SIGNATURE_KIND, identity.privateKey, new TextEncoder().encode(text)));
}
