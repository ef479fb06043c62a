/** Shows the marks that reorder text, with which a command or a line of code could pose as another. */
export const inert = (text: string): string => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
