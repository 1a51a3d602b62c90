import { useLayoutEffect, useState } from "preact/hooks";
import { Answer } from "../answer/Answer";
import type { Bookmark, Session } from "../api/rows";
import { ChangesTab } from "../changes/ChangesTab";
import { Tabs } from "../changes/Tabs";
import { countHelpers, HelperToggle } from "../common/rows/helpers";
import { useKeys } from "../common/keys";
import { useBookmarks, useSessions } from "../api/hooks";
import { Problem } from "../common/parts";
import { currentPlace, useKept } from "../common/place";
import { useTitle } from "../common/router";
import { TerminalPane } from "../terminal/Pane";
import { useOpened } from "../wall/marking";
import { BookmarkPopover, type Editing } from "./BookmarkPopover";
import { Find } from "./find/Find";
import { Header } from "./Header";
import { IconButton } from "./icons";
import { Money } from "./money/Money";
import { useMedia } from "../common/media";
import { useReading, type Reading } from "./reading";
import type { Family } from "./story/rows";
import { useStored } from "../common/stored";
import type { Story } from "./story/story";
import { Strip } from "./strip/Strip";
import { Waterfall } from "./time/Waterfall";
import { Transcript } from "./transcript/Transcript";

const SIDE_BY_SIDE = "(min-width: 900px)";
const BACKWARDS = "The range ends before it starts, so the whole session is shown.";
const NO_FAMILY: Family = new Map();

/** The two take turns in one place. */
type Panel = "time" | "money";

const titleOf = (session: Session | undefined) => session?.title || session?.session_id || "Session";

function Reader(props: { session: Session; story: Story; family: Family; reading: Reading; bookmarks: Bookmark[] }) {
  const { session, story, family, reading, bookmarks } = props;
  const wide = useMedia(SIDE_BY_SIDE);
  const [strip, showStrip] = useStored("strip", true);
  const [panel, showPanel] = useKept<Panel | null>("panel", wide && !session.recording_id ? "time" : null);
  const [terminal, showTerminal] = useKept("terminal", wide || session.harness === "terminal");
  const [playhead, setPlayhead] = useState<number | null>(null);
  const [editing, edit] = useState<Editing | null>(null);
  useLayoutEffect(() => void (reading.moment?.line && showTerminal(true)), [reading.moment]);
  const withTerminal = terminal && !!session.recording_id;
  const shown = wide || !withTerminal ? panel : null;
  const withTime = shown === "time" && story.turns.length > 0;
  const withMoney = shown === "money";
  const togglePanel = (chosen: Panel) => {
    showPanel(shown === chosen ? null : chosen);
    wide || showTerminal(false);
  };
  const helpers = countHelpers([...family.values()].filter((each) => each !== session));
  const helperToggle = <HelperToggle count={helpers} shown={reading.helpers} onChange={reading.showHelpers} />;
  const follow = () => reading.follow(!reading.following);
  useKeys({
    t: () => showStrip(!strip),
    f: follow,
    "[": () => reading.bound("start"),
    "]": () => reading.bound("end"),
    Escape: () => reading.setRange(null),
  });

  const buttons = (
    <>
      {session.recording_id && (
        <IconButton
          icon="terminal"
          label="Terminal"
          text="Terminal"
          pressed={withTerminal}
          onClick={() => showTerminal(!terminal)}
        />
      )}
      {story.turns.length > 0 && (
        <IconButton
          icon="waterfall"
          label="Where the time went"
          text="Time"
          pressed={withTime}
          onClick={() => togglePanel("time")}
        />
      )}
      {(story.turns.length > 0 || !!session.cost_usd || !!session.unpriced_responses) && (
        <IconButton
          icon="dollar"
          label="Where the money went"
          text="Money"
          pressed={withMoney}
          onClick={() => togglePanel("money")}
        />
      )}
      <IconButton icon="clock" label="Timeline strip" pressed={strip} onClick={() => showStrip(!strip)} />
    </>
  );
  return (
    <>
      <Header {...{ session, story, family }} title={titleOf(session)} buttons={buttons} helperToggle={helperToggle}>
        <Find {...{ session, family, reading }} />
        <IconButton icon="follow" label="Follow" text="Follow" pressed={reading.following} onClick={follow} />
      </Header>
      <Tabs session={session} onChanges={false} />
      {strip && story.items.length > 0 && (
        <Strip {...{ session, story, reading, bookmarks, edit }} playhead={withTerminal ? playhead : null} />
      )}
      <div class={`panes ${withTerminal ? "with-terminal" : ""} ${story.turns.length ? "" : "no-turns"}`}>
        <Transcript {...{ session, family, reading, bookmarks, edit }} />
        {(withTerminal || withTime || withMoney) && (
          <div class="side">
            {withTerminal && (
              <TerminalPane
                session={session.key}
                moment={reading.moment}
                onShown={setPlayhead}
                onMoved={reading.followTerminal}
                onLive={() => reading.follow(true)}
              />
            )}
            {withTime && <Waterfall {...{ session, story, reading }} family={reading.listed} />}
            {withMoney && <Money {...{ session, story, family, reading }} />}
          </div>
        )}
      </div>
      {session.relation !== "subagent" && (
        <Answer
          session={session}
          recording={session.terminal_live ? session.recording_id : null}
          state={session.state}
        />
      )}
      {editing && <BookmarkPopover key={editing} editing={editing} close={() => edit(null)} />}
    </>
  );
}

function Reviewer({ session, story, family }: { session: Session; story: Story; family: Family }) {
  return (
    <>
      <Header {...{ session, story, family }} title={titleOf(session)} />
      <Tabs session={session} onChanges />
      <ChangesTab {...{ session, family }} />
    </>
  );
}

interface Props {
  reference: string;
  tab: string | undefined;
}

function Visit({ reference, tab }: Props) {
  const { data: family = NO_FAMILY, error } = useSessions({ session: reference });
  const session = [...family.values()].find(
    (each) => each.relation !== "subagent" || !family.has(each.parent_key ?? ""),
  );
  const reading = useReading(reference, session, family);
  const bookmarks = useBookmarks(reference).data ?? [];
  const story = session && reading.stories.get(session.key);
  const View = tab ? Reviewer : Reader;
  useOpened(reference, session);
  useTitle(tab ? `Changes · ${titleOf(session)}` : titleOf(session));
  return (
    <main class="reader">
      <Problem message={error ?? reading.error ?? (reading.backwards ? BACKWARDS : undefined)} />
      {story && <View key={session.key} {...{ session, story, family, reading, bookmarks }} />}
    </main>
  );
}

/** The address is read only as the page opens, so each history entry gets a page of its own. */
export const SessionPage = (props: Props) => <Visit key={currentPlace()} {...props} />;
