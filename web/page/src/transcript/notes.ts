import type { System } from "../api/types";
import { placeOf } from "../session/standing";
import { nameSome, plural } from "../text/figures";

/** What the transcript says of an event of drover's own, if anything. */
export function noteFor(event: System): string | undefined {
  switch (event.subtype) {
    case "notice":
      return event.text;
    case "ask_resolved":
      if (event.decision === "answer") return `Answered: ${event.text}`;
      if (event.decision === "deny") return event.reason ? `Denied: ${event.reason}` : "Denied";
      return event.decision === "allow" ? "Allowed" : undefined;
    case "always_allowed":
      return `Always allowed: ${event.covers}`;
    case "taken_back":
      return "An “always” was taken back";
    case "changed":
      return (["model", "effort", "mode", "account"] as const)
        .flatMap((name) => (event[name] ? `${name}: ${event[name]}` : []))
        .join(", ");
    case "dequeued":
      return `Dropped ${plural(event.prompt_ids.length, "prompt")} from the queue`;
    case "undone":
      if (event.files.length === 0) return `No file had to change for turn ${event.of_turn}`;
      return `${event.redo ? "Brought back" : "Undid"} turn ${event.of_turn}: ${nameSome(event.files, 10)}`;
    case "rewound":
      return event.to_turn === 0 ? "Went back to the start" : `Went back to the end of turn ${event.to_turn}`;
    case "landed":
      return `Landed in ${event.base} at ${event.commit.slice(0, 12)}, in ${placeOf(event.home)}`;
    case "published":
      return `Published: ${event.url}`;
    case "renamed":
      return `Renamed to ${event.name}`;
    case "archived":
      return "Archived";
    case "restored":
      return `Restored as ${event.name}`;
    case "moved":
      return `Moved from ${event.from} to ${event.to}`;
    case "rescued":
      return event.with_handoff
        ? "Rescued as a handoff: the agent has a digest of those turns, not the conversation"
        : "Rescued from the host's backup";
    case "handoff":
      return `Handoff from ${event.from_agent}: this agent has a digest of those turns, not the conversation`;
    case "branched":
      return "Branched here";
    case "adopted":
      return "Adopted here";
    default:
      return undefined;
  }
}
