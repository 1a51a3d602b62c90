import { Help } from "./Help";
import { useConnected } from "../api/live";
import { useGrafana } from "../api/hooks";
import { Link, withQuery } from "../common/router";
import { filtersIn } from "../timeline/filtering";
import { ThemeButton } from "./Theme";
import { Bell } from "../wall/Bell";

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
  return (
    <header class="top">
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
      <span role="status" class={`state ${connected ? "working" : connected === null ? "ended" : "failed"}`}>
        {connected ? "live" : connected === null ? "connecting" : "the collector is not answering; retrying"}
      </span>
      <Bell />
      <ThemeButton />
      <Help />
    </header>
  );
}
