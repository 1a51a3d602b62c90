// Markdown as elements, never as HTML: tags in the text stay text, and images are not loaded.

import { Lexer, type MarkedToken, type Token } from "marked";
import type { ComponentChildren } from "preact";

const SAFE_LINK = /^(https?:\/\/|mailto:)/i;
const DEEPEST = 40;
const LONGEST = 200_000; // The elements of a longer text would take seconds to build, so it stays plain.

const all = (tokens: Token[] | undefined) => tokens?.map((token) => element(token as MarkedToken));

function element(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return <h3>{all(token.tokens)}</h3>;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "strong":
      return <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "del":
      return <del>{all(token.tokens)}</del>;
    case "code":
      return <pre tabIndex={0}>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    case "escape":
      return token.text;
    case "text":
      return all(token.tokens) ?? token.raw;
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={token.start || 1}>{items}</ol> : <ul>{items}</ul>;
    }
    case "link":
      if (!SAFE_LINK.test(token.href)) return <span title={token.href}>{all(token.tokens)}</span>;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {all(token.tokens)}
        </a>
      );
    case "table":
      return (
        <table>
          <thead>
            <tr>
              {token.header.map((cell) => (
                <th>{all(cell.tokens)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {token.rows.map((row) => (
              <tr>
                {row.map((cell) => (
                  <td>{all(cell.tokens)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      );
    default:
      return token.raw;
  }
}

/** Building and drawing the elements takes more of the stack than parsing did. */
const tooDeep = (tokens: Token[] | undefined, depth = 0): boolean =>
  depth > DEEPEST || !!tokens?.some((token: any) => tooDeep(token.tokens ?? token.items, depth + 1));

const rendered = new Map<string, Token[] | null>(); // A row is built again whenever it scrolls into view.

function tokens(text: string): Token[] | null {
  if (rendered.size > 2000) rendered.clear();
  if (!rendered.has(text)) {
    try {
      const parsed = Lexer.lex(text, { gfm: true, breaks: true });
      rendered.set(text, tooDeep(parsed) ? null : parsed);
    } catch {
      rendered.set(text, null); // Nested too deeply for the stack.
    }
  }
  return rendered.get(text) ?? null;
}

export function markdown(text: string) {
  const parsed = text.length <= LONGEST && tokens(text);
  return parsed ? <>{all(parsed)}</> : <pre>{text}</pre>;
}
