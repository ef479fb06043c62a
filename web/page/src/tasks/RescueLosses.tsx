import type { LostTurn, Rescued } from "../api/types";
import { Output } from "../parts/Output";
import { nameSome } from "../text/figures";

function describe({ turn, prompt, files }: LostTurn): string {
  const lost = turn ? (prompt ? `Turn ${turn}: ${prompt}` : `The rest of turn ${turn}`) : `A queued prompt: ${prompt}`;
  return files.length > 0 ? `${lost}\nIt had changed ${nameSome(files, 20)}` : lost;
}

export function RescueLosses({ rescued: { lost, last_heard_at: heardAt } }: { rescued: Rescued }) {
  return (
    <>
      <p class={lost.length > 0 ? "warning" : "quiet"}>
        Whatever the old machine did after {new Date(heardAt).toLocaleString()} is not here.{" "}
        {lost.length > 0 ? "This is lost too:" : "The host knows of no other loss."}
      </p>
      <Output label="Lost" text={lost.map(describe).join("\n\n")} />
    </>
  );
}
