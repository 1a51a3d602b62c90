import { Help } from "./Help";
import { useConnected } from "../api/live";
import { useGrafana } from "../api/hooks";
import { needsAPerson, useInbox, type InboxItem } from "../api/useInbox";
import { agentPath, Link, withQuery } from "../common/router";
import { filtersIn } from "../timeline/filtering";
import { ThemeButton } from "./Theme";
import { Bell } from "./Bell";

const PAGES = {
  "/": "Wall",
  "/timeline": "Timeline",
  "/usage": "Usage",
  "/compare": "Compare",
  "/file": "Files",
  "/bookmarks": "Bookmarks",
};
const FILTERED_PAGES = ["/timeline", "/compare"];

/** The timeline and the comparison take the filters along from each other, and from the wall. */
function pathFrom({ pathname, searchParams }: URL, page: string): string {
  if (!FILTERED_PAGES.includes(page) || !["/", ...FILTERED_PAGES].includes(pathname)) return page;
  return withQuery(page, [...filtersIn(searchParams), ["helpers", searchParams.get("helpers") ?? ""]]);
}

function Brand() {
  return (
    <>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d="M2 4h7M5 8h9M3 12h6" />
      </svg>
      agenttrail
    </>
  );
}

/** Each count leads to the first of the agents that it counts. */
function Counts({ inbox }: { inbox: InboxItem[] }) {
  const needs = inbox.filter(needsAPerson);
  const unread = inbox.filter((item) => item.group === "unread");
  return (
    <span class="counts" aria-live="polite">
      {needs[0] && (
        <Link class="needed" href={agentPath(needs[0].key)}>
          {needs.length === 1 ? "1 needs you" : `${needs.length} need you`}
        </Link>
      )}
      {unread[0] && <Link href={agentPath(unread[0].key)}>{unread.length} unread</Link>}
    </span>
  );
}

export function SignedOutHeader() {
  return (
    <header class="top">
      <span class="brand">
        <Brand />
      </span>
      <span role="status" class="state waiting">
        signed out
      </span>
      <ThemeButton />
    </header>
  );
}

export function Header({ url }: { url: URL }) {
  const connected = useConnected();
  const grafana = useGrafana();
  const inbox = useInbox().data;
  return (
    <header class={connected === false ? "top outage" : "top"}>
      <Link href="/" class="brand">
        <Brand />
      </Link>
      <nav aria-label="Pages">
        {Object.entries(PAGES).map(([href, name]) => (
          <Link href={pathFrom(url, href)} aria-current={url.pathname === href ? "page" : undefined}>
            {name}
          </Link>
        ))}
        {grafana && (
          <a class="outside" href={`${grafana}/d/agenttrail-fleet`} target="_blank" rel="noreferrer">
            Grafana
          </a>
        )}
      </nav>
      <Counts inbox={inbox ?? []} />
      <span role="status" class={`state ${connected ? "working" : connected === null ? "ended" : "failed"}`}>
        {connected ? "live" : connected === null ? "connecting" : "the collector is not answering; retrying"}
      </span>
      <Bell inbox={inbox} />
      <ThemeButton />
      <Help />
    </header>
  );
}
