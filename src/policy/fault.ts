/** A place in a file, counted from 1. */
export interface Place {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

export interface Fault extends Place {
  readonly cause: string;
}

/** Makes users' text safe for a terminal, and keeps it on one line. */
export const printable = (text: string): string =>
  text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0)!.toString(16)}}`);

export const formatPlace = ({ file, line, column }: Place): string => `${file}:${line}:${column}`;

export const formatFault = (fault: Fault): string =>
  printable(`${formatPlace(fault)}: ${fault.cause}`);

/** Users' text as it is shown in a cause. */
export const quote = (text: string): string =>
  `"${text.length > 60 ? `${text.slice(0, 60)}…` : text}"`;
