// The types that are generated from the schema, and some that are derived from those.

import type { Api } from "../../generated/schema";

export type * from "../../generated/schema";
export type { Error as Failure, Event as AgentEvent } from "../../generated/schema";

export type Command = keyof Api["commands"];
export type Input<C extends Command> = Api["commands"][C]["input"];
export type Output<C extends Command> = Api["commands"][C]["output"];
