import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { getAll } from "../api/client";
import { useDownload } from "../api/useDownload";
import type { Clip } from "../api/rows";
import { dayAndClock, duration } from "../common/format";
import { useLive } from "../api/live";
import { Problem } from "../common/parts";
import { currentPlace, useKept } from "../common/place";
import { Link, sessionPath, setQuery, useTitle } from "../common/router";
import { termsOf } from "../search/matches";
import { Controls, LiveButton, seconds } from "./Controls";
import type { FoundLine } from "./lines";
import { keptPace, Player, type Position } from "./player";
import { Screen, SCROLLBACK, type Display } from "./Screen";
import { watch } from "./stream";

function lineInAddress(recording: string): FoundLine | undefined {
  const query = new URLSearchParams(location.search);
  const seq = query.get("line") ?? "";
  return /^\d{1,15}$/.test(seq) ? { recording, seq: Number(seq), terms: termsOf(query.get("q") ?? "") } : undefined;
}

function Replay({ id, clips, at }: { id: string; clips: Clip[]; at: number }) {
  const start = seconds(clips[0]!.started_at);
  const end = seconds(clips.at(-1)!.last_output_at);
  const player = useRef<Player>(null);
  const [display, setDisplay] = useState<Display>();
  const pace = keptPace();
  const linked = Number.isNaN(at) ? start : Math.min(Math.max(at, start), end);
  const [position, setPosition] = useKept<Position>("position", { time: linked, playing: false });
  // What the reader chose. The player also stops when a request fails, as it does when the page is reloaded.
  const [paused, pause] = useKept("paused", !Number.isNaN(at));
  const [following, follow] = useKept("following", false);
  const last = clips.at(-1)!;
  const live = following && last.live;
  const time = following ? end : position.time;
  const shown = clips.findLast((each) => seconds(each.started_at) <= time) ?? clips[0]!;

  useLayoutEffect(() => void (position.caughtUp && last.live && follow(true)), [position.caughtUp]);
  useLayoutEffect(() => {
    if (!display || !live) return;
    player.current!.yieldDisplay();
    return watch(id, display);
  }, [display, live]);
  // A program's last frames may arrive after its end.
  useLayoutEffect(() => void (following && !live && player.current?.seek(end)), [display, live, end]);

  const remember = (to: number) => setQuery({ at: new Date(Math.round(to * 1000)).toISOString(), line: "", q: "" });
  const seek = (to: number) => {
    follow(false);
    if (player.current) player.current.seek(to);
    else setPosition({ time: to, playing: false });
  };
  const playing = live || position.playing;
  const toggle = () => {
    if (live) seek(end);
    else if (!playing && time >= end && !last.live) seek(start);
    if (playing) remember(time);
    pause(playing);
    player.current?.play(!playing);
  };
  const onScrubbed = (to: number) => {
    remember(to);
    pause(!playing); // Otherwise the time in the address would pause it after a reload.
  };
  const saving = useDownload();
  const chosen = useRef({ time, paused }); // The controls can be used before the screen is there.
  chosen.current = { time, paused };
  return (
    <>
      <nav class="muted">
        <Link href={sessionPath(shown.session_key)}>← Its session</Link>
        <button
          type="button"
          class="link"
          aria-disabled={saving.busy}
          onClick={() => saving.start(`recordings/${encodeURIComponent(id)}/cast`)}
        >
          {saving.busy ? "Downloading…" : "Download as asciicast"}
        </button>
      </nav>
      <div class="heading">
        <h1>{last.command || "Terminal"}</h1>
        <p class="muted">
          {dayAndClock(start * 1000)} · {duration(end - start)}
          {last.live ? " · still running" : last.exit_code !== null && ` · exit status ${last.exit_code}`}
        </p>
      </div>
      <Problem message={position.error ?? saving.error} />
      <Screen
        scrollback={SCROLLBACK}
        attach={(made) => {
          const { time, paused } = chosen.current;
          const created = (player.current = new Player(id, made, setPosition, pace));
          created.seek(time, time === linked ? lineInAddress(id) : undefined);
          if (!paused) created.play(true);
          setDisplay(made);
          return () => created.close();
        }}
      />
      <Controls {...{ start, end, time, playing, pace, onScrubbed }} onToggle={toggle} onScrub={seek}>
        {last.live && <LiveButton live={live} onClick={() => follow(true)} />}
      </Controls>
    </>
  );
}

export function ReplayPage({ id, at }: { id: string; at: string | null }) {
  const { data, error } = useLive(id, (signal) => getAll("recordings", { recording: id }, signal));
  useTitle("Replay");
  return (
    <main class="replay">
      <Problem message={error} />
      {data && <Replay key={currentPlace()} id={id} clips={data} at={seconds(at ?? "")} />}
    </main>
  );
}
