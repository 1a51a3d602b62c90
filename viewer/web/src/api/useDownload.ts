import { useState } from "preact/hooks";
import { download } from "./client";

/** Download a file from the API, one at a time. */
export function useDownload() {
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  const start = (path: string) => {
    if (state.busy) return;
    setState({ busy: true });
    download(path).then(
      () => setState({}),
      (error) => setState({ error: error.message }),
    );
  };
  return { ...state, start };
}
