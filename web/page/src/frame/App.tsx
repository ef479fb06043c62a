import { useEffect } from "preact/hooks";
import { isAmidTyping, isLetter } from "../asks/attention";
import { openAsks } from "../asks/open-asks";
import { focusComposer, takesText } from "../composer/focus";
import { needsPairing } from "../device/credential";
import { Pairing } from "../device/Pairing";
import { useConflictRecount } from "../session/use-conflict-recount";
import { connectionCount } from "../state/connection";
import { dialog } from "../state/dialog";
import { sessions, warnings } from "../state/mirror";
import { go, route } from "../state/route";
import { ConnectionBanner } from "./ConnectionBanner";
import { Navigation } from "./Navigation";
import { Toasts } from "./Toasts";
import { View } from "./View";

addEventListener("keydown", (event) => {
  if (dialog.value || focusComposer(event) || takesText(event.target)) return;
  if (event.key === "i" && isLetter(event) && !isAmidTyping(event)) go("#/inbox");
});
addEventListener("paste", (event) => dialog.value || focusComposer(event), true);

export function App() {
  const { place, id } = route.value;
  const asks = openAsks.value.length;
  const title = sessions.value.get(id)?.name ?? place.charAt(0).toUpperCase() + place.slice(1);
  useEffect(() => {
    document.title = `${asks > 0 ? `(${asks}) ` : ""}${title} · drover`;
  }, [asks, title]);
  useConflictRecount();
  if (needsPairing.value) return <Pairing />;
  return (
    <>
      <Navigation />
      <div class="content">
        <ConnectionBanner />
        {warnings.value.length > 0 && (
          <div class="warnings" role="alert">
            {warnings.value.map((warning) => (
              <p key={warning.message} class="trouble">
                {warning.message}
                {warning.code !== "keeps_failing" && <small>{warning.hint}</small>}
              </p>
            ))}
          </div>
        )}
        <main key={`${place}/${id}`}>{connectionCount.value > 0 && <View />}</main>
        <Toasts />
      </div>
      {dialog.value}
    </>
  );
}
