// Written by `agenttrail setup`, which replaces any edit. `agenttrail setup --undo` deletes it.
// It only listens, and passes on the start and end of a turn, permission prompts, questions and retries.
import { spawn } from "node:child_process";

const COMMAND = "";

export const Agenttrail = async ({ directory }) => {
  const parents = new Map(); // Of subagents.
  const busy = new Map(); // For each session in a turn, its error so far.
  const asked = new Map(); // The requests that have no answer yet.

  const send = (name, session, fields) => {
    const ancestors = [];
    for (let id = parents.get(session); id && ancestors.length < 100; id = parents.get(id)) ancestors.push(id);
    const payload = { hook_event_name: name, session_id: session, ancestors, cwd: directory, at: Date.now(), ...fields };
    const hook = spawn("/bin/sh", ["-c", COMMAND], { cwd: "/", stdio: ["pipe", "ignore", "ignore"] });
    hook.on("error", () => {}).unref();
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  };

  const hear = ({ type, properties: said }) => {
    const session = said.sessionID;
    if (type === "session.created" || type === "session.updated") {
      if (said.info.parentID) parents.set(said.info.id, said.info.parentID);
    } else if (type === "permission.asked" || type === "question.asked") {
      const subject = said.metadata?.command ?? said.metadata?.filepath ?? said.patterns?.join(", ");
      const questions = said.questions?.map((each) => each.question);
      const request = { id: said.id, call_id: said.tool?.callID, permission: said.permission, asked_at: Date.now() };
      asked.set(said.id, request);
      send(type, session, { ...request, subject, questions });
    } else if (type === "permission.replied" || type === "question.replied" || type === "question.rejected") {
      if (asked.has(said.requestID)) send(type, session, { ...asked.get(said.requestID), reply: said.reply });
      asked.delete(said.requestID);
    } else if (type === "session.error" && busy.has(session)) {
      busy.set(session, { error: said.error?.name, message: said.error?.data?.message });
    } else if (type === "session.status") {
      const { type: status, attempt, message, next } = said.status;
      if (status === "retry") send("retry", session, { attempt, message, next });
      else if ((status === "busy") !== busy.has(session)) send(status, session, busy.get(session));
      if (status === "busy") busy.set(session, {});
      if (status === "idle") busy.delete(session);
    }
  };

  return {
    event: async ({ event }) => {
      try {
        hear(event);
      } catch {
        // Nothing here may disturb the agent.
      }
    },
  };
};
