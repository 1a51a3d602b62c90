// A session's terminal beside its transcript, on the same clock. Props are in milliseconds, all else in seconds.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { getAll } from "../api/client";
import type { Clip } from "../api/rows";
import { dayAndClock } from "../common/format";
import { useLive } from "../api/live";
import { Problem } from "../common/parts";
import { Link, replayPath } from "../common/router";
import { Controls, LiveButton, seconds } from "./Controls";
import type { FoundLine } from "./lines";
import { keptPace, Player, type Position } from "./player";
import { Screen, SCROLLBACK } from "./Screen";
import { watch } from "./stream";

const SLACK_S = 5; // A session's first and last events may fall just outside what its terminal printed.

interface Moment {
  time: number;
  line?: FoundLine;
}

interface Props {
  session: string;
  /** Each new object is a time to show. With none, it shows the latest screen. */
  moment: Moment | null;
  onShown: (time: number | null) => void;
  /** The reader has scrubbed or played to this time. */
  onMoved: (time: number) => void;
  onLive: () => void;
}

function clipAt(clips: Clip[], { time, line }: Moment): Clip {
  const own = clips.filter((each) => each.recording_id === line?.recording);
  if (own.length) return own.findLast((each) => Date.parse(each.started_at) <= time) ?? own[0]!;
  return clips.findLast((each) => seconds(each.started_at) - SLACK_S <= time / 1000) ?? clips[0]!;
}

function Synced({ clips, moment, ...props }: Props & { clips: Clip[] }) {
  const last = clips.at(-1)!;
  const player = useRef<Player | null>(null);
  const played = useRef(false);
  const reported = useRef<number>(undefined); // The last time given to `onMoved`, which comes back as the moment.
  const marked = useRef<FoundLine>(undefined);
  const pace = keptPace();
  // With no position it is live, or at the end.
  const [position, setPosition] = useState<Position | null>(moment && { time: moment.time / 1000, playing: false });
  const [picked, pick] = useState(() => (moment ? clipAt(clips, moment) : last).started_at);
  const shown = (position && clips.find((each) => each.started_at === picked)) || last;
  const start = seconds(shown.started_at);
  const end = seconds(shown.last_output_at);
  const live = !position && last.live;
  const wanted = position?.time ?? end;
  const time = Math.max(start, Math.min(wanted, end));
  const unrecorded =
    wanted < start - SLACK_S || (!shown.live && wanted > Math.max(end, seconds(shown.ended_at ?? "") || 0) + SLACK_S);

  const show = (clip: Clip, at: number, playing = false, line?: FoundLine) => {
    marked.current = line;
    // Another recording gets a new screen, which seeks when it is made.
    const reused = clip.recording_id === shown.recording_id ? player.current : null;
    reused?.seek(line ? at : Math.max(seconds(clip.started_at), Math.min(at, seconds(clip.last_output_at))), line);
    reused?.play(playing);
    pick(clip.started_at);
    setPosition({ time: at, playing });
  };
  const report = (at: number) => props.onMoved((reported.current = at * 1000));
  const goLive = () => {
    played.current = false;
    setPosition(null);
    props.onLive();
  };
  useLayoutEffect(() => {
    if (moment && !moment.line && moment.time === reported.current) return;
    reported.current = undefined;
    played.current = false;
    if (moment) show(clipAt(clips, moment), moment.time / 1000, false, moment.line);
    else if (last.live) setPosition(null);
    else if (position) show(last, seconds(last.last_output_at));
  }, [moment]);
  useLayoutEffect(() => {
    props.onShown(position && time * 1000);
    if (position?.caughtUp && shown === last && last.live) return goLive();
    if (position?.playing || played.current) report(time); // Also when it has just stopped.
    played.current = !!position?.playing;
    // The rest of the recording shows another session.
    if (position?.playing && wanted > end && !shown.live) player.current?.play(false);
  }, [position && Math.round(time * 5), position?.playing]);

  const scrub = (at: number, clip = shown) => {
    show(clip, at, position?.playing);
    report(at);
  };
  const toggle = () =>
    live ? show(shown, end) : show(shown, time >= end && !position?.playing ? start : time, !position?.playing);
  return (
    <section class="terminal-pane" aria-label="Terminal">
      <Problem message={position?.error} />
      <div class="stage">
        {live ? (
          <Screen key={`live ${last.recording_id}`} attach={(display) => watch(last.recording_id, display)} />
        ) : (
          <Screen
            key={shown.recording_id}
            scrollback={SCROLLBACK}
            attach={(display) => {
              const created = (player.current = new Player(shown.recording_id, display, setPosition, pace));
              created.seek(marked.current ? wanted : time, marked.current);
              if (position?.playing) created.play(true);
              setPosition(position);
              return () => {
                created.close();
                player.current === created && (player.current = null);
              };
            }}
          />
        )}
        {unrecorded && <p role="status">The terminal was not recorded at that time. This is the nearest screen.</p>}
      </div>
      <Controls {...{ start, end, time, pace }} playing={live || !!position?.playing} onToggle={toggle} onScrub={scrub}>
        {clips.length > 1 && (
          <select
            aria-label="Recording"
            value={shown.started_at}
            onChange={({ currentTarget }) => scrub(seconds(currentTarget.value), clips[currentTarget.selectedIndex])}
          >
            {clips.map((each) => (
              <option value={each.started_at}>{dayAndClock(each.started_at)}</option>
            ))}
          </select>
        )}
        {last.live && <LiveButton live={live} onClick={goLive} />}
        <Link href={replayPath(shown.recording_id, new Date((position ? time : start) * 1000).toISOString())}>
          Full replay
        </Link>
      </Controls>
    </section>
  );
}

export function TerminalPane(props: Props) {
  const { session } = props;
  const { data, error } = useLive(session, (signal) => getAll("recordings", { session }, signal));
  return data?.length ? <Synced {...props} clips={data} /> : <Problem message={error} />;
}
