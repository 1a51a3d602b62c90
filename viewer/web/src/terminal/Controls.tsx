// Play, pause, scrub and speed, for a replay from `start` to `end`. Times are Unix seconds.

import type { ComponentChildren } from "preact";
import { clock } from "../common/format";
import type { Pace } from "./player";

const SPEEDS = [0.5, 1, 2, 4, 8, 16];

export const seconds = (time: string) => Date.parse(time) / 1000;

export const LiveButton = ({ live, onClick }: { live: boolean; onClick: () => void }) => (
  <button type="button" class="go-live" aria-pressed={live} onClick={onClick}>
    Live
  </button>
);

export function Controls(props: {
  start: number;
  end: number;
  time: number;
  playing: boolean;
  /** It is changed in place; the player reads it at each tick. */
  pace: Pace;
  onToggle: () => void;
  onScrub: (time: number) => void;
  onScrubbed?: (time: number) => void;
  children?: ComponentChildren;
}) {
  const { start, end, time, pace } = props;
  const length = Math.ceil((end - start) * 10) / 10;
  const timeOf = (slider: HTMLInputElement) => Math.min(end, start + slider.valueAsNumber);
  return (
    <div class="filters controls">
      <button type="button" class="primary" onClick={props.onToggle}>
        {props.playing ? "Pause" : "Play"}
      </button>
      <input
        type="range"
        aria-label="Position"
        aria-valuetext={clock(time * 1000)}
        min={0}
        max={length}
        step={0.1}
        value={time < end ? time - start : length}
        onInput={(event) => props.onScrub(timeOf(event.currentTarget))}
        onChange={(event) => props.onScrubbed?.(timeOf(event.currentTarget))}
      />
      <time>{clock(time * 1000)}</time>
      <select aria-label="Speed" onChange={(event) => (pace.speed = Number(event.currentTarget.value))}>
        {SPEEDS.map((speed) => (
          <option value={speed} selected={speed === pace.speed}>
            {speed}×
          </option>
        ))}
      </select>
      <label>
        <input
          type="checkbox"
          checked={pace.skipIdle}
          onChange={(event) => (pace.skipIdle = event.currentTarget.checked)}
        />{" "}
        Skip idle time
      </label>
      {props.children}
    </div>
  );
}
