// Sorting and filtering for the report, whose table is already in the page.

import { dayAndClock, duration, words } from "../common/format";
import { compare } from "../common/sorting";
import { missingFrom, termsOf } from "../search/matches";
import "../common/base.css";
import "./report.css";

const form = document.querySelector("form")!;
const body = document.querySelector("tbody")!;
const headings = [...document.querySelectorAll("th")];
const names = headings.map((heading) => heading.className);
const selects = [...form.querySelectorAll("select")];
const SHOWN: Record<string, (value: string) => string> = {
  time: dayAndClock,
  kind: words,
  duration: (value) => duration(Number(value)),
};
const PLACES = ["repository", "branch", "host"];
const FIGURES = ["tokens", "cost"]; // Their cells come with their text.
const NUMBERS = ["duration", ...FIGURES];

const rows = [...body.rows].map((element) => {
  const values = [...element.cells].map((cell, index) => {
    const value = cell.dataset.value!;
    if (FIGURES.includes(names[index]!)) return value;
    cell.textContent = value && (SHOWN[names[index]!]?.(value) ?? value);
    cell.title = value;
    return value;
  });
  const text = [...values, ...[...element.cells].map((cell) => cell.textContent)].join(" ");
  const choices = (name: string) =>
    name === "model" ? values[names.indexOf(name)]!.split(", ") : [values[names.indexOf(name)]!];
  return { element, values, text, choices };
});

function filter(): void {
  const terms = termsOf(form.querySelector("input")!.value);
  for (const row of rows) {
    const chosen = selects.every((select) => !select.value || row.choices(select.name).includes(select.value));
    row.element.hidden = !chosen || missingFrom(row.text, terms).length > 0;
  }
  selects.forEach((select) => select.classList.toggle("set", !!select.value));
  form.querySelector("output")!.value = `${rows.filter((row) => !row.element.hidden).length} of ${rows.length} rows`;
}

function sortBy(index: number): void {
  const descending = headings[index]!.ariaSort === "ascending";
  headings.forEach((heading, at) => (heading.ariaSort = at !== index ? null : descending ? "descending" : "ascending"));
  const value = ({ values }: (typeof rows)[number]) =>
    !values[index] ? null : NUMBERS.includes(names[index]!) ? Number(values[index]) : values[index];
  const ordered = document.createDocumentFragment();
  for (const row of rows.toSorted((a, b) => compare(value(a), value(b), descending))) ordered.append(row.element);
  body.append(ordered);
}

for (const select of selects) {
  const options = new Set(rows.flatMap((row) => row.choices(select.name)).filter(Boolean));
  select.hidden = PLACES.includes(select.name) && options.size < 2;
  if (select.name === "host") document.body.classList.toggle("one-host", options.size < 2);
  for (const option of [...options].sort())
    select.add(new Option(select.name === "kind" ? words(option) : option, option));
}
const made = document.querySelector("time")!;
made.textContent = new Date(made.textContent!).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
headings[0]!.ariaSort = "descending";
headings.forEach((heading, index) => heading.addEventListener("click", () => sortBy(index)));
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
filter();
