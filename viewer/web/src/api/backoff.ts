// How long to wait before trying a request or a socket again.

const FIRST_MS = 1000;
const LONGEST_MS = 4000; // It is short because someone is watching the page for the collector to come back.

/** The wait doubles with each failure. Jitter takes up to half of it off, so that tabs do not all retry at once. */
export class Backoff {
  private failures = 0;

  constructor(private readonly random = Math.random) {}

  /** Count a failure, and return how many milliseconds to wait. */
  next(): number {
    return Math.min(LONGEST_MS, FIRST_MS * 2 ** this.failures++) * (1 - this.random() / 2);
  }

  /** Call this after a success. */
  reset(): void {
    this.failures = 0;
  }
}

export const sleep = (milliseconds: number) => new Promise<void>((done) => setTimeout(done, milliseconds));
