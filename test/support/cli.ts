import { execFile } from 'node:child_process';
import { PROGRAM } from './proxy';

/** Runs a command of the built program to its end, with no kubeconfig unless `env` gives one. */
export function tokenweir(args: string[], env = {}) {
  return new Promise<{ status: number; stdout: string; stderr: string }>((resolve) => {
    const options = { env: { HOME: '/nonexistent', ...env }, maxBuffer: 2 ** 26 };
    execFile(process.execPath, [PROGRAM, ...args], options, (error, stdout, stderr) =>
      resolve({ status: Number(error?.code ?? 0), stdout, stderr }),
    );
  });
}
