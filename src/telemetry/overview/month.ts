export const isMonth = (text: string): boolean => /^\d{4}-(0[1-9]|1[0-2])$/.test(text);

export const thisMonth = (): string => new Date().toISOString().slice(0, 7);
