// What a terminal would act on. Pages leave it out, as the collector's `printable` does.

export const TERMINAL_CODES =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0e-\x1f\x7f-\x9f]/g;

export const stripped = (text: string) => text.replace(TERMINAL_CODES, "");
