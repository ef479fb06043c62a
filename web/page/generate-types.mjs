// Writes the TypeScript types of docs/schema.json. They are only checked, so a build doesn't need them.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { compile } from "json-schema-to-typescript";

/** @typedef {Record<string, unknown>} Schema */

/** @param {unknown} schema Whether it is the variant for whatever a later version adds, which would swallow the rest. */
const takesAnything = (schema) => schema === true || Object.keys(Object(schema)).every((key) => key === "description");

/**
 * The generator ignores properties that stand beside a `$ref` or a list of variants, so they become an `allOf`.
 * @param {string} key
 * @param {Schema} schema
 */
function normalize(key, schema) {
  if (typeof schema !== "object" || schema === null || key === "properties") return schema;
  if (Array.isArray(schema.anyOf)) schema.anyOf = schema.anyOf.filter((variant) => !takesAnything(variant));
  const { $ref, oneOf, anyOf, allOf = [], description, properties, required } = schema;
  const parts = [$ref && { $ref }, oneOf && { oneOf }, anyOf && { anyOf }, allOf].flat().filter(Boolean);
  if (properties && parts.length > 0)
    return { description, allOf: [...parts, { type: "object", properties, required, additionalProperties: false }] };
  if ($ref) return { $ref };
  // An object with no properties is open, and one with some has only those.
  return properties ? { ...schema, additionalProperties: false } : schema;
}

/** @param {Record<string, import("json-schema-to-typescript").JSONSchema>} properties */
const objectOf = (properties) => ({ properties, required: Object.keys(properties), additionalProperties: false });

const schema = JSON.parse(await readFile("../../docs/schema.json", "utf8"), normalize);
const commands = Object.entries(schema["x-host-commands"]).map(([name, sides]) => [name, objectOf(sides)]);
const root = objectOf({
  commands: objectOf(Object.fromEntries(commands)),
  messages: { anyOf: [{ $ref: "#/$defs/Event" }, ...schema["x-page-messages"]] },
});
await mkdir("generated", { recursive: true });
await writeFile("generated/schema.d.ts", await compile({ ...root, $defs: schema.$defs }, "Api", { format: false }));
