import { isPublic } from "../device/credential";
import { hasHostAnswered, lostHost, web } from "../state/connection";

const NEW_ADDRESS = "Open the address that it prints. Your agents go on.";

function trouble(): string | undefined {
  if (isPublic && ["gone", "silent"].includes(web.value)) return "drover can't be reached. Your agents go on.";
  if (web.value === "restarted")
    return "drover web has restarted, so this address no longer works. Open the new one that it has printed.";
  if (web.value === "gone") return `drover web has stopped, or can't be reached. Start it again. ${NEW_ADDRESS}`;
  if (web.value === "silent") return "drover web doesn't answer.";
  if (!hasHostAnswered.value)
    return `The host doesn't answer${lostHost.value?.error ? `: ${lostHost.value.error.message}` : ""}.`;
  return lostHost.value && "Reconnecting…";
}

export function ConnectionBanner() {
  const text = trouble();
  if (!text) return null;
  return (
    <p class="banner" role="alert">
      {text} <small>What this page shows may be out of date.</small>
    </p>
  );
}
