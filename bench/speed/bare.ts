// The least that a Node proxy can do: node bare.js PORT UPSTREAM_URL [TLS_FILE]
import { readFileSync } from 'node:fs';
import http from 'node:http';

const [port, upstream, tlsFile] = process.argv.slice(2);
const { hostname, port: upstreamPort } = new URL(upstream!);
const tls = tlsFile ? JSON.parse(readFileSync(tlsFile, 'utf8')) : {};
const transport = (tlsFile ? require('node:https') : http) as typeof http;
const agent = new transport.Agent({ keepAlive: true, ...(tlsFile && { ca: tls.ca }) });

transport
  .createServer({ ...tls, keepAliveTimeout: 600_000 }, (request, response) => {
    const { method, url: path, headers } = request;
    const onward = transport.request({
      agent,
      hostname,
      port: upstreamPort,
      method,
      path,
      headers,
    });
    onward.on('response', (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
  })
  .listen({ host: '127.0.0.1', port: Number(port), backlog: 4096 });
