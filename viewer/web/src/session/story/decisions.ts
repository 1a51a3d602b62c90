// Tell a person's decision on a permission from an automatic one. Telemetry reports one for every call.

import type { Entry } from "./story";

// The words that any program might name a decision's source with.
const A_PERSON = /^(user|human|person)/i;
const A_PROGRAM = /config|hook|policy|auto|judge|unattended/i;
const A_SAVED_ANSWER = /permanent|always|rule/i; // It is a person's only the first time, when they are asked.

/** Where the source does not tell, a decision is automatic if nobody was asked. A log leaves those out. */
export function isAutomatic({ request, decision }: Entry): boolean {
  if (!decision) return false;
  const source = typeof decision.source === "string" ? decision.source : "";
  if (A_PERSON.test(source) && !A_SAVED_ANSWER.test(source)) return false;
  return A_PROGRAM.test(source) || (!request && !decision.duration && decision.route !== "log");
}
