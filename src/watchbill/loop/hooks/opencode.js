// Written by `watchbill setup`, and removed by `watchbill setup --remove`.
// It passes OpenCode's events to `watchbill hook opencode`. Whatever fails there, the agent goes on.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";

const PROGRAM = "watchbill";
const GUARDED = /^(edit|multiedit|write|patch|apply_patch|bash|shell|watchbill_.*)$/;
const MCP_SERVER = { type: "local", command: [PROGRAM, "mcp"] };

// What both generations of OpenCode do at each moment, in one project's folder.
const moments = (cwd) => {
  const parents = new Map();
  const briefed = new Set();

  // A subagent works under the leases of the session that started it.
  const top = (id) => (parents.has(id) ? top(parents.get(id)) : id);

  // It blocks, because OpenCode 1's `run` exits as soon as its session is idle.
  const hook = (name, id, fields = {}) => {
    try {
      const who = { session_id: top(id), agent_id: parents.has(id) ? id : null };
      const input = JSON.stringify({ hook_event_name: name, cwd, ...who, ...fields });
      const { stdout } = spawnSync(PROGRAM, ["hook", "opencode"], { input, encoding: "utf8", timeout: 30_000 });
      const answer = JSON.parse(stdout);
      return { ...answer, ...answer.hookSpecificOutput };
    } catch {
      return {};
    }
  };

  return {
    parents,
    briefed,
    prompt: (id, prompt) => {
      if (parents.has(id)) return "";
      const answers = briefed.has(id) ? [] : [hook("SessionStart", id)];
      briefed.add(id);
      answers.push(hook("UserPromptSubmit", id, { prompt }));
      return answers.flatMap((answer) => answer.additionalContext ?? []).join("\n\n");
    },
    beforeTool: (id, tool_name, tool_input) => {
      const refusal = GUARDED.test(tool_name) && hook("PreToolUse", id, { tool_name, tool_input });
      if (refusal.permissionDecisionReason) throw new Error(refusal.permissionDecisionReason);
    },
    // Mail must become a message of its own. In a tool's output, it could pass for evidence.
    afterTool: (id) => hook("PostToolUse", id).additionalContext,
    stop: (id) => (parents.has(id) ? {} : hook("Stop", id)),
    end: (id) => parents.has(id) || hook("SessionEnd", id),
  };
};

// OpenCode 1.
const server = async ({ client, directory }) => {
  const at = moments(directory);
  const interrupted = new Set();

  // The session goes on with the agent and model that it has.
  const tell = async (id, text, { noReply }) => {
    const messages = (await client.session.messages({ path: { id } })).data;
    const { agent, model } = messages.findLast(({ info }) => info.role === "user").info;
    const body = { agent, model, noReply, parts: [{ type: "text", text, synthetic: noReply }] };
    await client.session[noReply ? "prompt" : "promptAsync"]({ path: { id }, body });
  };

  const stop = async (id) => {
    if (interrupted.delete(id)) return at.end(id);
    const { reason, systemMessage } = at.stop(id);
    if (systemMessage) await client.tui.showToast({ body: { message: systemMessage, variant: "warning" } });
    if (reason) await tell(id, reason, { noReply: false });
  };

  process.once("exit", () => at.briefed.forEach(at.end));

  return {
    config: async (config) => {
      config.mcp = { watchbill: MCP_SERVER, ...config.mcp };
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parts.every((part) => part.synthetic)) return;
      const text = at.prompt(sessionID, parts.map((part) => part.text ?? "").join("\n"));
      const id = `prt_${randomUUID().replaceAll("-", "")}`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    "tool.execute.before": async ({ tool, sessionID }, { args }) => at.beforeTool(sessionID, tool, args),

    "tool.execute.after": async ({ sessionID }) => {
      const mail = at.afterTool(sessionID);
      if (mail) await tell(sessionID, mail, { noReply: true }).catch(() => {});
    },

    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID;
      if (type === "session.created" || type === "session.updated") {
        if (properties.info.parentID) at.parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "session.compacted") at.briefed.delete(id);
      else if (type === "session.error") interrupted.add(id);
      else if (type === "session.idle") await stop(id).catch(() => {});
    },
  };
};

// OpenCode 2.
const setup = async ({ location, mcp, session, tool }) => {
  const at = moments(location.directory);
  const tell = (sessionID, text, resume) => text && session.synthetic({ sessionID, text, resume }).catch(() => {});

  await mcp.transform((servers) => {
    if (!servers.get("watchbill")) servers.set("watchbill", MCP_SERVER);
  });
  await session.hook("prompt", async ({ sessionID, prompt }) => {
    const { parentID } = await session.get({ sessionID }).catch(() => ({}));
    if (parentID) at.parents.set(sessionID, parentID);
    await tell(sessionID, at.prompt(sessionID, prompt.text), false);
  });
  await tool.hook("execute.before", (call) => at.beforeTool(call.sessionID, call.tool, call.input));
  await tool.hook("execute.after", ({ sessionID }) => tell(sessionID, at.afterTool(sessionID), false));
  await session.hook("compaction", ({ sessionID }) => void at.briefed.delete(sessionID));
  await session.hook("experimental.idle", ({ sessionID }) => tell(sessionID, at.stop(sessionID).reason, true));
  return () => at.briefed.forEach(at.end);
};

export default { id: "watchbill", server, setup };
