// Written by `watchbill setup`, and removed by `watchbill setup --remove`.
// It passes OpenCode's events to `watchbill hook opencode`. Whatever fails there, the agent goes on.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";

const PROGRAM = "watchbill";
const GUARDED = /^(edit|multiedit|write|patch|apply_patch|bash|watchbill_.*)$/;

export const Watchbill = async ({ client, directory }) => {
  const parents = new Map();
  const briefed = new Set();
  const interrupted = new Set();

  // A subagent works under the leases of the session that started it.
  const top = (id) => (parents.has(id) ? top(parents.get(id)) : id);

  // It blocks, because `opencode run` exits as soon as its session is idle.
  const hook = (name, id, fields = {}) => {
    try {
      const who = { session_id: top(id), agent_id: parents.has(id) ? id : null };
      const input = JSON.stringify({ hook_event_name: name, cwd: directory, ...who, ...fields });
      const { stdout } = spawnSync(PROGRAM, ["hook", "opencode"], { input, encoding: "utf8", timeout: 30_000 });
      const answer = JSON.parse(stdout);
      return { ...answer, ...answer.hookSpecificOutput };
    } catch {
      return {};
    }
  };

  // The session goes on with the agent and model that it has.
  const tell = async (id, text, { noReply }) => {
    const messages = (await client.session.messages({ path: { id } })).data;
    const { agent, model } = messages.findLast(({ info }) => info.role === "user").info;
    const body = { agent, model, noReply, parts: [{ type: "text", text, synthetic: noReply }] };
    await client.session[noReply ? "prompt" : "promptAsync"]({ path: { id }, body });
  };

  const stop = async (id) => {
    if (interrupted.delete(id)) return hook("SessionEnd", id);
    const { reason, systemMessage } = hook("Stop", id);
    if (systemMessage) await client.tui.showToast({ body: { message: systemMessage, variant: "warning" } });
    if (reason) await tell(id, reason, { noReply: false });
  };

  process.once("exit", () => briefed.forEach((id) => hook("SessionEnd", id)));

  return {
    config: async (config) => {
      config.mcp = { watchbill: { type: "local", command: [PROGRAM, "mcp"] }, ...config.mcp };
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parents.has(sessionID) || parts.every((part) => part.synthetic)) return;
      const prompt = parts.map((part) => part.text ?? "").join("\n");
      const answers = briefed.has(sessionID) ? [] : [hook("SessionStart", sessionID)];
      briefed.add(sessionID);
      answers.push(hook("UserPromptSubmit", sessionID, { prompt }));
      const text = answers.flatMap((answer) => answer.additionalContext ?? []).join("\n\n");
      const id = `prt_${randomUUID().replaceAll("-", "")}`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (!GUARDED.test(tool)) return;
      const { permissionDecisionReason } = hook("PreToolUse", sessionID, { tool_name: tool, tool_input: args });
      if (permissionDecisionReason) throw new Error(permissionDecisionReason);
    },

    // Mail is a message of its own. In a tool's output, it could pass for evidence.
    "tool.execute.after": async ({ sessionID }) => {
      const { additionalContext } = hook("PostToolUse", sessionID);
      if (additionalContext) await tell(sessionID, additionalContext, { noReply: true }).catch(() => {});
    },

    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID;
      if (type === "session.created" || type === "session.updated") {
        if (properties.info.parentID) parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "session.compacted") briefed.delete(id);
      else if (type === "session.error") interrupted.add(id);
      else if (type === "session.idle" && !parents.has(id)) await stop(id).catch(() => {});
    },
  };
};
