import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request, type RequestOptions } from 'node:https';
import { json, text } from 'node:stream/consumers';
import type { V1ObjectMeta } from '@kubernetes/client-node';
import type { Connection } from './connection';

export interface KubeObject {
  readonly metadata: V1ObjectMeta & { name: string };
}

export interface KubeCall {
  readonly method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** A PATCH's body is a strategic merge patch. */
  readonly body?: object;
  readonly accept?: string;
  /** How long the API server may be silent. */
  readonly timeoutMs?: number;
  /** Stops the call. */
  readonly signal?: AbortSignal;
}

/** An `accept` header that asks for an object, or a list of them, without specs. */
export const metadataOnly = (suffix: '' | 'List' = ''): string =>
  `application/json;as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1`;

export class KubeError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** For `.catch`: turns one status, such as 404, into `undefined`. */
export const ignoreStatus =
  (status: number) =>
  (error: unknown): undefined => {
    if (!(error instanceof KubeError && error.status === status)) throw error;
  };

/**
 * Plain JSON calls to the API server. The client library's own open a connection for each call, have
 * no time-outs and drop fields they do not know.
 */
export class KubeApi {
  constructor(
    private readonly connection: Connection,
    private readonly agent = new Agent({ keepAlive: true, maxSockets: 32 }),
  ) {}

  async call<T>(path: string, call: KubeCall = {}): Promise<T> {
    return (await json(await this.open(path, call))) as T;
  }

  /** Resolves once the API server has accepted the call; the caller reads the body. */
  async open(path: string, call: KubeCall): Promise<IncomingMessage> {
    const { method = 'GET', body, accept = 'application/json', timeoutMs = 8000, signal } = call;
    const type = method === 'PATCH' ? 'strategic-merge-patch+json' : 'json';
    const options: RequestOptions = {
      method,
      signal,
      timeout: timeoutMs,
      headers: { accept, 'content-type': `application/${type}`, 'user-agent': 'tokenweir' },
    };
    await this.connection.authorize(options);
    const url = this.connection.server + path;
    const outgoing = request(url, { ...options, agent: this.agent });
    outgoing.on('timeout', () => outgoing.destroy(new Error('the API server is silent')));
    outgoing.end(body && JSON.stringify(body));
    const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
    outgoing.on('error', (error) => response.destroy(error));
    if (response.statusCode! < 300) return response;
    const reason = (await text(response)).slice(0, 500);
    throw new KubeError(response.statusCode!, `${method} ${path} failed: ${reason}`);
  }
}
