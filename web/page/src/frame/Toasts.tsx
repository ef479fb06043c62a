import { Button } from "../parts/Button";
import { Trouble } from "../parts/Trouble";
import { dismissToast, toasts } from "../state/toasts";

export function Toasts() {
  return (
    <div class="toasts" role="status">
      {toasts.value.map(({ key, text, failure }) => (
        <div key={key} class="toast">
          {failure ? <Trouble failure={failure} /> : <p>{text}</p>}
          <Button onPress={() => dismissToast(key)}>Close</Button>
        </div>
      ))}
    </div>
  );
}
