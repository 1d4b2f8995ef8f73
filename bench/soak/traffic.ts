import { once } from 'node:events';
import http from 'node:http';
import { createGzip, gunzipSync, gzipSync } from 'node:zlib';
import { answering, failing, startProvider, type Behaviour } from '../../test/support/provider';

/** Each fate has a model of its own, so that the proxy's books can be compared fate by fate. */
export type Fate = 'completed' | 'failed' | 'left-early' | 'left-midway';

const USERS = 5000;
const WORDS = Array<string>(20).fill(' word');
const LARGE_PROMPT = 'A long document. '.repeat(120_000);
export const PROMPT = 'Tell me about rivers. '.repeat(40);

const upTo = (count: number): number => Math.floor(Math.random() * count);
const chance = (share: number): boolean => Math.random() < share;

function anyFate(): Fate {
  if (chance(0.9)) return 'completed';
  return (['failed', 'left-early', 'left-midway'] as const)[upTo(3)]!;
}

function anyApi(model: string, text: string, stream: boolean): [path: string, body: object] {
  const body = { model, stream, max_tokens: 500, messages: [{ role: 'user', content: text }] };
  if (chance(1 / 3)) return ['/openai/v1/chat/completions', body];
  if (chance(1 / 2)) return ['/anthropic/v1/messages', body];
  const method = stream ? 'streamGenerateContent?alt=sse' : 'generateContent';
  return [`/gemini/v1beta/models/${model}:${method}`, { contents: [{ parts: [{ text }] }] }];
}

function gzipping(response: http.ServerResponse): http.ServerResponse {
  const gzip = createGzip();
  gzip.pipe(response.setHeader('content-encoding', 'gzip'));
  return Object.assign(gzip, {
    setHeader: response.setHeader.bind(response),
    writeHead: response.writeHead.bind(response),
  }) as unknown as http.ServerResponse;
}

/** Mixed calls and the provider that answers them, each keeping its own count. */
export async function startTraffic() {
  const sent = { completed: 0, failed: 0, 'left-early': 0, 'left-midway': 0, refused: 0 };
  const served = { requests: 0, input: 0, output: 0 };
  const surprises: string[] = [];
  const onArrival = new Map<string, () => void>();
  const agent = new http.Agent({ keepAlive: true, timeout: 4000 });
  let calls = 0;

  const behaviours: Record<Fate, Behaviour> = {
    completed(call, response) {
      const [inputTokens, outputTokens] = [200 + upTo(100), 1 + upTo(400)];
      served.requests++;
      served.input += inputTokens;
      served.output += outputTokens;
      const answer = answering({ words: WORDS, inputTokens, outputTokens });
      return answer(call, chance(0.2) ? gzipping(response) : response);
    },
    failed: (call, response) => failing(chance(0.5) ? 400 : 500)(call, response),
    'left-early': (call) => onArrival.get(String(call.headers['x-call']))?.(),
    'left-midway': (call, response) => {
      const beforeEvent = async (index: number) => index === 10 && (await call.closed);
      return answering({ words: WORDS, inputTokens: 250, beforeEvent })(call, response);
    },
  };
  const provider = await startProvider((call, response) => {
    provider.calls.length = 0;
    if (call.headers['content-encoding']) call.json = JSON.parse(gunzipSync(call.body).toString());
    return behaviours[call.headers['x-fate'] as Fate](call, response);
  });

  async function exchange(url: string, fate: Fate): Promise<keyof typeof sent> {
    const id = String(calls++);
    const text = fate === 'completed' && chance(0.002) ? LARGE_PROMPT : PROMPT;
    const [path, body] = anyApi(fate, text, fate === 'left-midway' || chance(0.4));
    const user = chance(0.03) ? 'greedy' : `user-${upTo(USERS)}`;
    const zipped = chance(0.05);
    const headers = {
      'content-type': 'application/json',
      'x-tokenweir-user': user,
      'x-fate': fate,
      'x-call': id,
      ...(zipped && { 'content-encoding': 'gzip' }),
    };
    const request = http.request(url + path, { method: 'POST', headers, agent, timeout: 60_000 });
    request.on('error', () => {}).on('timeout', () => request.destroy(new Error('no answer')));
    request.end(zipped ? gzipSync(JSON.stringify(body)) : JSON.stringify(body));

    const arrived = new Promise<[]>((resolve) => onArrival.set(id, () => resolve([])));
    const [response] = await Promise.race([once(request, 'response'), arrived]);
    onArrival.delete(id);
    if (!response || (fate === 'left-midway' && response.statusCode === 200)) {
      if (response) await once(response, 'data');
      request.destroy();
      return fate;
    }
    await once(response.resume(), 'end');
    const { statusCode: status } = response;
    if (status === 429 && response.headers['x-tokenweir-limit'] === 'greedy') return 'refused';
    if ((fate === 'failed' ? [400, 500] : [200]).includes(status)) return fate;
    throw new Error(`${status} ${response.headers['x-tokenweir-reason']}`);
  }

  async function call(url: string, fate = anyFate()): Promise<void> {
    await exchange(url, fate).then(
      (outcome) => sent[outcome]++,
      (error) => surprises.push(`${fate}: ${error}`),
    );
  }

  function closeIdle(): void {
    agent.destroy();
    provider.server.closeIdleConnections();
  }

  return { provider, sent, served, surprises, call, closeIdle };
}
