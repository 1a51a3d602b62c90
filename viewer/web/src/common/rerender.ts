import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";

/** Return a function that renders the component again, for when something outside its state has changed. */
export function useRerender(): () => void {
  const [, setCount] = useState(0);
  return () => setCount((count) => count + 1);
}

/** Return the time, and render the component again every second. */
export function useNow(): number {
  const rerender = useRerender();
  useEffect(() => {
    const timer = setInterval(rerender, 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

/** Leave what `children` rendered as it is until one of `on` changes. It is for the many rows of a busy page. */
export const Memo = ({ on, children }: { on: unknown[]; children: () => ComponentChildren }) => useMemo(children, on);
