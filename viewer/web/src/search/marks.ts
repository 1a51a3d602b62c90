// Mark matches on the page with CSS highlights, which leave the elements that Preact keeps untouched.

import { useEffect } from "preact/hooks";
import { countWhile } from "../common/sorting";
import { matchesIn, termsOf, type Match } from "./matches";
import "./marks.css";

const INLINE = "a, code, del, em, strong, span[title]";
const MOST_MARKS = 10_000; // One letter can match a long text so often that marking them all would freeze the page.

/** The text within some elements, as it reads: a line runs on through emphasis and links, and ends with its block. */
export class ShownText {
  readonly text: string = "";
  private readonly nodes: Text[] = [];
  private readonly starts: number[] = [];

  constructor(roots: Iterable<Element>) {
    let lastBlock: Element | null = null;
    for (const root of roots) {
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT);
      for (let node; (node = walker.nextNode());) {
        if (node instanceof HTMLBRElement) lastBlock = null;
        if (!(node instanceof Text)) continue;
        const block = node.parentElement!.closest(`:not(${INLINE})`);
        if (block !== lastBlock) this.text += "\n";
        lastBlock = block;
        this.nodes.push(node);
        this.starts.push(this.text.length);
        this.text += node.data;
      }
    }
  }

  /** A static range costs nothing when the page changes. */
  rangeOf({ start, end }: Match): StaticRange {
    const { nodes, starts } = this;
    const first = countWhile(starts.length, (at) => starts[at]! <= start) - 1;
    const last = countWhile(starts.length, (at) => starts[at]! < end) - 1;
    return new StaticRange({
      startContainer: nodes[first]!,
      startOffset: start - starts[first]!,
      endContainer: nodes[last]!,
      endOffset: end - starts[last]!,
    });
  }
}

/** Set the ranges of a highlight, in a browser that has highlights. `landed` is drawn over `found`. */
export function mark(name: "found" | "landed", ranges: StaticRange[]): void {
  CSS.highlights?.set(name, Object.assign(new Highlight(...ranges), { priority: name === "landed" ? 1 : 0 }));
}

/** Mark a search's terms wherever they show within `selector`. */
export function useMarks(selector: string, query: string): void {
  useEffect(() => {
    const terms = termsOf(query);
    const root = document.querySelector("main");
    if (!root || !terms.length) return mark("found", []);
    const update = () => {
      const shown = new ShownText(root.querySelectorAll(selector));
      const matches = matchesIn(shown.text, terms).slice(0, MOST_MARKS);
      mark(
        "found",
        matches.map((match) => shown.rangeOf(match)),
      );
    };
    const concerns = ({ target }: MutationRecord) => {
      const element = target instanceof Element ? target : target.parentElement;
      return element?.closest(selector) || element?.querySelector(selector);
    };
    const observer = new MutationObserver((changes) => changes.some(concerns) && update());
    observer.observe(root, { childList: true, subtree: true, characterData: true });
    update();
    return () => {
      observer.disconnect();
      mark("found", []);
    };
  }, [selector, query]);
}
