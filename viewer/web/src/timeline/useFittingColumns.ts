// A table that scrolls sideways cuts a figure in two at its edge, so it leaves out columns until it fits.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useRerender } from "../common/rerender";

/** `spare` names the columns that may go, the least needed first. Put `frame` on the element around the table. */
export function useFittingColumns(spare: string[]) {
  const frame = useRef<HTMLDivElement>(null);
  const [fit, setFit] = useState({ circumstances: "", leftOut: [] as string[] });
  const rerender = useRerender();
  useLayoutEffect(() => {
    addEventListener("resize", rerender);
    return () => removeEventListener("resize", rerender);
  }, []);

  const circumstances = `${innerWidth} ${spare}`;
  const leftOut = fit.circumstances === circumstances ? fit.leftOut : [];
  useLayoutEffect(() => {
    if (!frame.current) return;
    let excess = frame.current.scrollWidth - frame.current.clientWidth;
    const more = [];
    for (const name of spare) {
      if (excess <= 0 || leftOut.includes(name)) continue;
      excess -= frame.current.querySelector(`th.col-${name}`)!.clientWidth;
      more.push(name);
    }
    if (more.length) setFit({ circumstances, leftOut: [...leftOut, ...more] });
  });
  return { frame, leftOut };
}
