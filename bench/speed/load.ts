import http from 'node:http';
import https from 'node:https';
import type { Case } from './cases';

/** Where a case's calls go for one contender. */
export interface Address {
  readonly port: number;
  readonly pathPrefix?: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** The authority to trust, for a case with TLS. */
  readonly ca?: string;
  /** For a server that drops idle connections: when to drop them first. */
  readonly idleMs?: number;
}

export interface Timing {
  readonly status: number;
  readonly firstByteMs: number;
  readonly totalMs: number;
}

/** Sends one case's calls to one address, on connections that it keeps. */
export class Load {
  private sent = 0;
  private readonly agent: http.Agent;

  constructor(
    private readonly traffic: Case,
    private readonly address: Address,
  ) {
    const { ca } = address;
    this.agent = ca
      ? new https.Agent({ keepAlive: true, ca, servername: 'bench.test' })
      : new http.Agent({ keepAlive: true, maxFreeSockets: 1000, timeout: address.idleMs });
  }

  call(): Promise<Timing> {
    const { port, pathPrefix = '', headers, ca } = this.address;
    const start = performance.now();
    const request = (ca ? https : http).request({
      agent: this.agent,
      host: '127.0.0.1',
      port,
      method: 'POST',
      path: pathPrefix + this.traffic.path,
      headers: { 'content-type': 'application/json', authorization: 'Bearer x', ...headers },
    });
    return new Promise((resolve, reject) => {
      request.on('error', reject).end(this.traffic.body(this.sent++));
      request.on('response', (reply) => {
        let firstByteMs = 0;
        reply.on('error', reject).on('data', () => (firstByteMs ||= performance.now() - start));
        reply.on('end', () =>
          resolve({ status: reply.statusCode!, firstByteMs, totalMs: performance.now() - start }),
        );
      });
    });
  }

  /** Keeps every connection busy for that long, and returns the number of calls. */
  async saturate(ms: number): Promise<number> {
    const end = performance.now() + ms;
    const before = this.sent;
    const work = async (): Promise<void> => {
      do {
        const { status } = await this.call();
        if (status !== this.traffic.status) throw new Error(`a call got status ${status}`);
      } while (performance.now() < end);
    };
    await Promise.all(Array.from({ length: this.traffic.connections }, work));
    return this.sent - before;
  }

  close(): void {
    this.agent.destroy();
  }
}
