/** An enum, because the bundler writes its values into the loops that use them. */
export const enum Byte {
  Tab = 0x09,
  LineFeed = 0x0a,
  Return = 0x0d,
  Space = 0x20,
  Quote = 0x22,
  Comma = 0x2c,
  Zero = 0x30,
  Colon = 0x3a,
  OpenArray = 0x5b,
  Backslash = 0x5c,
  CloseArray = 0x5d,
  N = 0x6e,
  U = 0x75,
  OpenObject = 0x7b,
  CloseObject = 0x7d,
}

/** Whether the bytes at `start` are those of `text` in Latin-1. */
export function hasAt(bytes: Buffer, start: number, text: string): boolean {
  for (let i = 0; i < text.length; i++) if (bytes[start + i] !== text.charCodeAt(i)) return false;
  return true;
}
