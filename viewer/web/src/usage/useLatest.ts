import { useRef } from "preact/hooks";

/** The value, or while it is being fetched the last one, so that the page does not jump. */
export function useLatest<T>(value: T | undefined): T | undefined {
  const latest = useRef(value);
  return (latest.current = value ?? latest.current);
}
