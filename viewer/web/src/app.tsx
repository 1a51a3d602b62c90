import "./session/story/early";
import { render } from "preact";
import { PairingNote, useIsPairing } from "./answer/device/PairingNote";
import { BookmarksPage } from "./bookmarks/BookmarksPage";
import { FilePage } from "./changes/FilePage";
import { ComparePage } from "./compare/ComparePage";
import { Header, SignedOutHeader } from "./shell/Header";
import { connect } from "./api/live";
import { useKeptScroll } from "./common/place";
import { placeOf, useLocation } from "./common/router";
import { SessionPage } from "./session/SessionPage";
import { SignInPage, useSignedIn } from "./signIn/SignInPage";
import { TimelinePage } from "./timeline/TimelinePage";
import { ReplayPage } from "./terminal/ReplayPage";
import { UsagePage } from "./usage/UsagePage";
import "./common/base.css";
import "./shell/header.css";
import "./timeline/timeline.css";
import "./gantt/gantt.css";
import "./compare/compare.css";
import "./usage/usage.css";
import "./bookmarks/bookmarks.css";
import "./session/session.css";
import "./changes/changes.css";
import "./terminal/terminal.css";
import "./signIn/sign-in.css";
import "./answer/answer.css";

function Page({ url }: { url: URL }) {
  const { place, id, tab } = placeOf(url.pathname);
  if (place === "sessions") return <SessionPage key={id} reference={id} tab={tab} />;
  if (place === "recordings") return <ReplayPage key={id} id={id} at={url.searchParams.get("at")} />;
  if (place === "bookmarks") return <BookmarksPage query={url.searchParams} />;
  if (place === "file") return <FilePage query={url.searchParams} />;
  if (place === "compare") return <ComparePage query={url.searchParams} />;
  if (place === "usage") return <UsagePage query={url.searchParams} />;
  return <TimelinePage key={place} query={url.searchParams} withWall={!place} />;
}

function App() {
  const url = useLocation();
  useKeptScroll();
  const isPairing = useIsPairing();
  if (!useSignedIn())
    return (
      <>
        <SignedOutHeader />
        <PairingNote />
        {!isPairing && <SignInPage />}
      </>
    );
  return (
    <>
      <Header url={url} />
      <PairingNote />
      <Page url={url} />
    </>
  );
}

connect();
render(<App />, document.getElementById("app")!);
