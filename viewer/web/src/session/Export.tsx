// Download the file that `agenttrail export` writes.

import { useDownload } from "../api/useDownload";

export function Export({ sessionKey }: { sessionKey: string }) {
  const { busy, error, start } = useDownload();
  const button = (format: string, name: string) => (
    <button
      type="button"
      class="link"
      aria-label={`Export as ${name}`}
      aria-disabled={busy}
      onClick={() => start(`sessions/${sessionKey}/export?format=${format}`)}
    >
      {name}
    </button>
  );
  return (
    <>
      <span>
        {busy ? "Exporting" : "Export"} as {button("html", "HTML")} or {button("md", "Markdown")}
      </span>
      {error && (
        <span class="warning" role="alert" title={error}>
          {error}
        </span>
      )}
    </>
  );
}
