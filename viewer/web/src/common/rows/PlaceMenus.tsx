// The menus that choose a repository, a branch and a host, and the one that groups by them.

import { setQuery } from "../router";
import {
  capitalised,
  differIn,
  groupingIn,
  isIn,
  PLACES,
  repositoryLabels,
  type Placed,
  type PlaceFacet,
} from "./places";

export function PlaceMenus({ rows, query }: { rows: Placed[]; query: URLSearchParams }) {
  const label = repositoryLabels(rows);
  const grouping = groupingIn(query);
  const useful = PLACES.filter((facet) => differIn(rows, facet) || query.get(facet) || facet === grouping);
  const repository = query.get("repository");
  const inRepository = repository ? rows.filter((row) => isIn(row, "repository", repository)) : rows;
  const menu = (name: string, title: string, none: string, options: [string, string][]) => (
    <select
      key={name}
      aria-label={title}
      class={query.get(name) ? "set" : ""}
      value={query.get(name) ?? ""}
      onChange={(event) => setQuery({ [name]: event.currentTarget.value })}
    >
      <option value="">{none}</option>
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  const optionsOf = (facet: PlaceFacet) =>
    [...new Set([query.get(facet), ...(facet === "branch" ? inRepository : rows).map((row) => row[facet])])]
      .filter((value): value is string => !!value)
      .map((value): [string, string] => [
        value,
        facet === "repository" && rows.some((row) => row.repository === value) ? label(value) : value,
      ])
      .sort((a, b) => a[1].localeCompare(b[1]));
  const groupings = useful.map((facet): [string, string] => [facet, `By ${facet}`]);
  return (
    <>
      {useful.map((facet) => menu(facet, capitalised(facet), `Any ${facet}`, optionsOf(facet)))}
      {useful.length > 0 && menu("group", "Group by", "Not grouped", groupings)}
    </>
  );
}
