type TextTest = (lowerCaseText: string) => boolean;

export const hasWildcard = (glob: string): boolean => glob.includes('*') || glob.includes('?');

function fitsAt(piece: string, text: string, start: number): boolean {
  for (let i = 0; i < piece.length; i++) {
    if (piece[i] !== '?' && piece[i] !== text[start + i]) return false;
  }
  return true;
}

function findPiece(piece: string, text: string, from: number): number {
  if (!piece.includes('?')) return text.indexOf(piece, from);
  for (let at = from; at + piece.length <= text.length; at++) {
    if (fitsAt(piece, text, at)) return at;
  }
  return -1;
}

/** Taking each piece at its first fit never needs to go back, so time is linear in the text. */
function compileGlob(glob: string): TextTest {
  const [head = '', ...middle] = glob.split('*');
  const tail = middle.pop();
  if (tail === undefined) return (text) => text.length === head.length && fitsAt(head, text, 0);
  return (text) => {
    const end = text.length - tail.length;
    if (end < head.length || !fitsAt(head, text, 0) || !fitsAt(tail, text, end)) return false;
    let from = head.length;
    for (const piece of middle) {
      const at = findPiece(piece, text, from);
      from = at + piece.length;
      if (at < 0 || from > end) return false;
    }
    return true;
  };
}

/** Whether any of the globs matches. `*` is any run of characters, `/` included, and `?` is one. */
export function compileGlobs(globs: readonly string[]): TextTest {
  const lowered = globs.map((glob) => glob.toLowerCase());
  const literals = new Set(lowered.filter((glob) => !hasWildcard(glob)));
  const tests = lowered.filter(hasWildcard).map(compileGlob);
  if (literals.size > 0) tests.unshift((text) => literals.has(text));
  return tests.length === 1 ? tests[0]! : (text) => tests.some((test) => test(text));
}
