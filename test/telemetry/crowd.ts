import http from 'node:http';
import { failing, answering, startProvider } from '../support/provider';
import { startProxy } from '../support/proxy';

const PATHS = [
  'chat/completions',
  'completions',
  'responses',
  'embeddings',
  'messages',
  'images/generations',
  'audio/speech',
  'files',
];
const PROVIDERS =
  'openai anthropic gemini deepseek mistral groq openrouter xai together holysheep'.split(' ');
const AT_ONCE = 16;

export interface Crowd {
  calls: number;
  /** Limits beyond the three that every call matches. */
  limits: number;
  /** Names are as long as they may be, and models' take three bytes a character. */
  long: boolean;
}

/** A proxy that has had calls with all different models, users and paths, which end in every way. */
export async function crowdedProxy({ calls, limits, long }: Crowd) {
  const name = (start: string, length: number, fill = 'x') =>
    long ? start.padEnd(length, fill) : start;
  const provider = await startProvider((call, response) => {
    provider.calls.length = 0;
    const fails = parseInt(call.json.model.slice(1)) % 7 === 0;
    return (fails ? failing(500, { 'retry-after-ms': '1' }) : answering())(call, response);
  });
  const amounts = { requests: '1M/s', tokens: '1000M/s', budget: '$100000/month' };
  const policy = {
    providers: { openai: { retry: { attempts: 2, backoff: '1ms' } } },
    limits: [
      ...['user', 'model', 'team'].map((per) => ({ name: name(per, 100), per, ...amounts })),
      ...Array.from({ length: limits }, (_, i) => ({
        name: name(`limit-${i}-`, 100),
        match: { user: `u${i}-*` },
        ...(i % 2 ? amounts : { deny: true }),
      })),
    ],
  };
  const args = ['team', 'namespace', 'workload'].flatMap((flag) => [`--${flag}`, name(flag, 63)]);
  const proxy = await startProxy({ provider, policy, args });

  const agent = new http.Agent({ keepAlive: true });
  const send = (i: number) =>
    new Promise((resolve, reject) => {
      const path = `/${PROVIDERS[i % 10]}/v1/p${i}/${PATHS[Math.floor(i / 10) % PATHS.length]}`;
      const user = name(`u${i % (2 * limits || 1)}-${i}`, 300);
      const headers = { 'content-type': 'application/json', 'x-tokenweir-user': user };
      http
        .request(proxy.url + path, { method: 'POST', headers, agent }, (reply) =>
          reply.resume().on('end', resolve),
        )
        .on('error', reject)
        .end(JSON.stringify({ model: name(`m${i}-`, 200, '語'), messages: [] }));
    });
  let next = 0;
  const sender = async () => {
    while (next < calls) await send(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, sender));
  agent.destroy();
  await provider.stop();
  return proxy;
}
