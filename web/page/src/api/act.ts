import { dismissFailures, showFailure } from "../state/toasts";
import { call, failureOf, NO_REPLY } from "./call";
import type { Command, Input, Output } from "./types";

/** For what the user does. A failure is shown, and gives undefined. */
export async function act<C extends Command>(command: C, input: Input<C>): Promise<Output<C> | undefined> {
  try {
    const output = await call(command, input);
    dismissFailures(NO_REPLY);
    return output;
  } catch (thrown) {
    showFailure(failureOf(thrown));
    return undefined;
  }
}
