/** Names what the checkpoints don't hold. Empty if they hold everything. */
export function leftOut(checkpoints: { left_out?: string[]; more_left_out?: number | null }): string {
  const names = checkpoints.left_out ?? [];
  const more = Math.max(0, names.length - 5) + (checkpoints.more_left_out ?? 0);
  if (names.length === 0) return "";
  return `left out of the checkpoints: ${names.slice(0, 5).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}
