const MAX_LISTED = 8;

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

export function listed(items: readonly string[]): string {
  const rest = items.length - MAX_LISTED;
  return rest > 1 ? `${items.slice(0, MAX_LISTED).join(", ")} and ${rest} more` : items.join(", ");
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function sentences(...parts: readonly (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(" ");
}
