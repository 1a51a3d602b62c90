import { useRef, useState } from "preact/hooks";
import { download, getAll } from "../api/client";
import type { Clip } from "../api/rows";
import { dayAndClock, duration } from "../common/format";
import { useLive } from "../api/live";
import { Problem } from "../common/parts";
import { Link, sessionPath, setQuery, useTitle } from "../common/router";
import { termsOf } from "../search/matches";
import { Controls, seconds } from "./Controls";
import type { FoundLine } from "./lines";
import { Player, defaultPace, type Position } from "./player";
import { Screen, SCROLLBACK } from "./Screen";

function lineInAddress(recording: string): FoundLine | undefined {
  const query = new URLSearchParams(location.search);
  const seq = query.get("line") ?? "";
  return /^\d{1,15}$/.test(seq) ? { recording, seq: Number(seq), terms: termsOf(query.get("q") ?? "") } : undefined;
}

function Replay({ id, clips, at }: { id: string; clips: Clip[]; at: number }) {
  const start = seconds(clips[0]!.started_at);
  const end = seconds(clips.at(-1)!.last_output_at);
  const player = useRef<Player>(null);
  const pace = useRef(defaultPace()).current;
  const [position, setPosition] = useState<Position>({
    time: Number.isNaN(at) ? start : Math.min(Math.max(at, start), end),
    playing: false,
  });
  const shown = clips.findLast((each) => seconds(each.started_at) <= position.time) ?? clips[0]!;
  const last = clips.at(-1)!;
  const remember = (time: number) => setQuery({ at: new Date(Math.round(time * 1000)).toISOString(), line: "", q: "" });
  const toggle = () => {
    if (position.playing) remember(position.time);
    else if (position.time >= end) player.current!.seek(start);
    player.current!.play(!position.playing);
  };
  const [saving, setSaving] = useState<{ busy?: boolean; error?: string }>({});
  const save = () => {
    if (saving.busy) return;
    setSaving({ busy: true });
    download(`recordings/${encodeURIComponent(id)}/cast`).then(
      () => setSaving({}),
      (error) => setSaving({ error: error.message }),
    );
  };
  return (
    <>
      <nav class="muted">
        <Link href={sessionPath(shown.session_key)}>← Its session</Link>
        <button type="button" class="link" aria-disabled={saving.busy} onClick={save}>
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
        attach={(display) => {
          const created = (player.current = new Player(id, display, setPosition, pace));
          created.seek(position.time, lineInAddress(id));
          if (Number.isNaN(at)) created.play(true);
          return () => created.close();
        }}
      />
      <Controls
        {...{ start, end, pace, ...position }}
        onToggle={toggle}
        onScrub={(time) => player.current!.seek(time)}
        onScrubbed={remember}
      />
    </>
  );
}

export function ReplayPage({ id, at }: { id: string; at: string | null }) {
  const { data, error } = useLive(id, (signal) => getAll("recordings", { recording: id }, signal));
  useTitle("Replay");
  return (
    <main class="replay">
      <Problem message={error} />
      {data && <Replay id={id} clips={data} at={seconds(at ?? "")} />}
    </main>
  );
}
