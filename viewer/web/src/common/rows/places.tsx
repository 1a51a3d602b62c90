// A session's repository, branch and host: how they are shown, filtered and grouped by.

import type { Session } from "../../api/rows";

export const PLACES = ["repository", "branch", "host"] as const;
export type PlaceFacet = (typeof PLACES)[number];
export type Placed = Pick<Session, PlaceFacet>;

export const isPlace = (name: string | null): name is PlaceFacet => PLACES.some((each) => each === name);
export const capitalised = (name: string) => name[0]!.toUpperCase() + name.slice(1);

const lastParts = (name: string, count: number) => name.split("/").slice(-count).join("/");

/** Give each repository the shortest end of its name that no other among these has. */
export function repositoryLabels(rows: Placed[]): (repository: string) => string {
  const names = new Set(rows.flatMap((row) => row.repository ?? []));
  const uses = new Map<string, number>();
  const ends = (name: string) => name.split("/").map((_, index) => lastParts(name, index + 1));
  for (const end of [...names].flatMap(ends)) uses.set(end, (uses.get(end) ?? 0) + 1);
  return (name) => ends(name).find((end) => uses.get(end) === 1) ?? name;
}

/** As in the API, a repository may be given by the end of its name. */
export function isIn(row: Placed, facet: PlaceFacet, value: string): boolean {
  const isShort = facet === "repository" && !/^([^/]*[.:][^/]*)?\//.test(value);
  return row[facet] === value || (isShort && !!row[facet]?.endsWith(`/${value}`));
}

export const passesPlaces = (row: Placed, query: URLSearchParams) =>
  PLACES.every((facet) => !query.get(facet) || isIn(row, facet, query.get(facet)!));

/** A menu or a column is worth its room only if these differ. */
export const differIn = (rows: Placed[], facet: PlaceFacet) => rows.some((row) => row[facet] !== rows[0]![facet]);

export function groupingIn(query: URLSearchParams): PlaceFacet | null {
  const chosen = query.get("group");
  return isPlace(chosen) ? chosen : null;
}

/** Return what names a row's group. Branches of two repositories are apart, though both be called main. */
export function groupNames(rows: Placed[], facet: PlaceFacet): (row: Placed) => string {
  const label = repositoryLabels(rows);
  return (row) => {
    const repository = row.repository && label(row.repository);
    if (!row[facet]) return `No ${facet}`;
    return facet === "host" ? row.host! : [repository, facet === "branch" && row.branch].filter(Boolean).join(" · ");
  };
}

/** Each group comes where its first member was. Without a facet there is one, with no name. */
export function grouped<T>(items: T[], facet: PlaceFacet | null, rowOf: (item: T) => Placed): [string, T[]][] {
  if (!facet) return [["", items]];
  const nameOf = groupNames(items.map(rowOf), facet);
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const name = nameOf(rowOf(item));
    if (!groups.get(name)?.push(item)) groups.set(name, [item]);
  }
  return [...groups];
}

/** For example, "shop · fix/cart". */
export function Place({ row, withHost = false }: { row: Placed; withHost?: boolean }) {
  const parts = [row.repository && lastParts(row.repository, 1), row.branch, withHost && row.host].filter(Boolean);
  const whole = PLACES.flatMap((facet) => (row[facet] ? `${capitalised(facet)}: ${row[facet]}` : []));
  return parts.length ? (
    <bdi class="place" title={whole.join("\n")}>
      {parts.join(" · ")}
    </bdi>
  ) : null;
}
