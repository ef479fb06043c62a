// Reads the values that the schema leaves open, such as a tool's input. A value of another type reads as empty.

export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

export const fieldsOf = (value: unknown): Record<string, unknown> =>
  typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};

export const itemsOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
