// A program that prints the policy in the files that it is given, as JSON. A proxy runs it, so
// that a large file holds up no call and the parsers never enter the proxy's memory.
import { checkPolicyFiles } from './policy-files';

checkPolicyFiles(process.argv.slice(2)).then(
  ({ policy }) => process.stdout.write(JSON.stringify(policy)),
  (error: Error) => {
    process.stderr.write(error.message);
    process.exitCode = 1;
  },
);
