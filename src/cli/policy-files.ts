import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { MOST } from '../policy/bounds';
import { formatFault, printable } from '../policy/fault';
import { loadPolicy, type PolicyText } from '../policy/load';
import type { Policy } from '../policy/types';

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'no such file',
  EISDIR: 'this is a folder; name the files in it',
  EACCES: 'no permission to read it',
};

/** Reads one byte past the bound at most, which is enough for the loader to refuse the file. */
async function readText(path: string): Promise<PolicyText | string> {
  try {
    const bytes = await buffer(createReadStream(path, { end: MOST.fileBytes }));
    return { name: path, text: bytes.toString('utf8') };
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    return printable(`${path}: ${CAUSES[code] ?? message}`);
  }
}

/** Rejects with an error whose message has one fault on each line. */
export async function checkPolicyFiles(
  paths: readonly string[],
  platformNamespace?: string,
): Promise<{ policy: Policy; notes: readonly string[] }> {
  const read = await Promise.all([...new Set(paths)].map(readText));
  const files = read.filter((each) => typeof each !== 'string');
  const unread = read.filter((each) => typeof each === 'string');
  if (unread.length > 0) throw new Error(unread.join('\n'));
  const loaded = loadPolicy(files, platformNamespace);
  if (loaded.faults) throw new Error(loaded.faults.map(formatFault).join('\n'));
  return loaded;
}
