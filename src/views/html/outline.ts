import { type EventOf, type JournalEvent, MAIN } from "../../core/events.js";
import { callsOf, type ToolCall } from "../../core/messages.js";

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
export interface Strand {
  setup?: EventOf<"agent.started">;
  entries: (Turn | JournalEvent)[];
  turns: number;
}

export interface Outline {
  main: Strand;
  strands: Map<string, Strand>;
  /** Of all agents, in the order in which they were asked for. */
  calls: Call[];
}

const emptyStrand = (): Strand => ({ entries: [], turns: 0 });

/** Sorts the events, which interleave where sub-agents work side by side, into threads, turns and calls. */
export function outlineOf(events: JournalEvent[]): Outline {
  const main = emptyStrand();
  const outline: Outline = { main, strands: new Map([[MAIN, main]]), calls: [] };
  const byId = new Map<string, Call>();
  for (const event of events) {
    const { thread } = event;
    const strand = outline.strands.get(thread) ?? emptyStrand();
    outline.strands.set(thread, strand);
    if (event.type === "agent.started") {
      strand.setup = event;
    } else if (event.type === "model.replied") {
      const number = ++strand.turns;
      const calls = callsOf(event.message).map((call, index) => ({ call, position: `${thread}/${number}.${index + 1}` }));
      for (const each of calls) byId.set(`${thread} ${each.call.id}`, each);
      outline.calls.push(...calls);
      strand.entries.push({ type: "turn", number, reply: event, calls });
    } else if (event.type === "tool.started") {
      Object.assign(byId.get(`${thread} ${event.call.id}`) ?? {}, { startedAt: event.at });
    } else if (event.type === "tool.ended") {
      Object.assign(byId.get(`${thread} ${event.callId}`) ?? {}, { end: event });
    } else {
      strand.entries.push(event);
    }
  }
  return outline;
}
