// The floor for any Node program in a call's way, which reads nothing: node relay.js PORT UPSTREAM_PORT
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [port, upstreamPort] = process.argv.slice(2).map(Number);

createServer({ noDelay: true }, (caller) => {
  const provider = connect({ host: '127.0.0.1', port: upstreamPort!, noDelay: true });
  pipeline(caller, provider, caller, () => {});
}).listen({ host: '127.0.0.1', port, backlog: 4096 });
