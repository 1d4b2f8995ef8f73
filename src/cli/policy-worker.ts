// Reads policy files for a proxy, in a thread that then ends. So a large file holds up no call,
// and the parsers do not stay in the proxy's memory.
import { parentPort, workerData } from 'node:worker_threads';
import { readPolicyFiles } from './policy-files';

void readPolicyFiles(workerData).then((policy) => parentPort!.postMessage(policy));
