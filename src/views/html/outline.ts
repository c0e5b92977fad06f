import { type EventOf, type JournalEvent, MAIN } from "../../core/events.js";
import { getToolCalls, type ToolCall } from "../../core/messages.js";

/** A call, with all that came of it. */
export interface Call {
  call: ToolCall;
  /** Such as `main/3.1`, which is also the thread of a sub-agent that it started. */
  position: string;
  startedAt?: number;
  end?: EventOf<"tool.ended">;
}

export interface Turn {
  type: "turn";
  number: number;
  reply: EventOf<"model.replied">;
  calls: Call[];
}

/** One agent's work, in order. */
export interface ThreadOutline {
  setup?: EventOf<"agent.started">;
  entries: (Turn | JournalEvent)[];
  turns: number;
}

export interface Outline {
  main: ThreadOutline;
  threads: Map<string, ThreadOutline>;
  /** Of all agents, in the order in which they were asked for. */
  calls: Call[];
}

const emptyThread = (): ThreadOutline => ({ entries: [], turns: 0 });

/** Sorts the events, which interleave where sub-agents work side by side, into threads, turns and calls. */
export function buildOutline(events: JournalEvent[]): Outline {
  const main = emptyThread();
  const outline: Outline = { main, threads: new Map([[MAIN, main]]), calls: [] };
  const byId = new Map<string, Call>();
  for (const event of events) {
    const { thread } = event;
    const threadOutline = outline.threads.get(thread) ?? emptyThread();
    outline.threads.set(thread, threadOutline);
    if (event.type === "agent.started") {
      threadOutline.setup = event;
    } else if (event.type === "model.replied") {
      const number = ++threadOutline.turns;
      const calls = getToolCalls(event.message).map((call, index) => ({ call, position: `${thread}/${number}.${index + 1}` }));
      for (const each of calls) byId.set(`${thread} ${each.call.id}`, each);
      outline.calls.push(...calls);
      threadOutline.entries.push({ type: "turn", number, reply: event, calls });
    } else if (event.type === "tool.started") {
      Object.assign(byId.get(`${thread} ${event.call.id}`) ?? {}, { startedAt: event.at });
    } else if (event.type === "tool.ended") {
      Object.assign(byId.get(`${thread} ${event.callId}`) ?? {}, { end: event });
    } else {
      threadOutline.entries.push(event);
    }
  }
  return outline;
}
