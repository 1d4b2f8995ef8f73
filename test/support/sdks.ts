import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { shareFetchDispatcher } from './fetch-dispatcher';

beforeAll(shareFetchDispatcher);

const messages = [{ role: 'user' as const, content: 'Say hello.' }];

/** The official clients behind one face, pointed at a proxy and with their own retries off. */
export function officialSdks(url: string) {
  const openai = new OpenAI({ baseURL: `${url}/openai/v1`, apiKey: 'caller', maxRetries: 0 });
  const anthropic = new Anthropic({ baseURL: `${url}/anthropic`, apiKey: 'caller', maxRetries: 0 });
  const gemini = new GoogleGenAI({
    apiKey: 'caller',
    vertexai: false,
    httpOptions: { baseUrl: `${url}/gemini` },
  });
  const forOpenAi = { model: 'gpt-4.1', messages };
  const forAnthropic = { model: 'claude-haiku-4-5', max_tokens: 100, messages };
  const forGemini = { model: 'gemini-2.5-flash', contents: 'Say hello.' };
  return {
    openai: {
      ask: async () => (await openai.chat.completions.create(forOpenAi)).choices[0].message.content,
      async *stream() {
        const chunks = await openai.chat.completions.create({ ...forOpenAi, stream: true });
        // As applications do, this takes for granted that every chunk has a choice.
        for await (const chunk of chunks) yield chunk.choices[0].delta.content ?? '';
      },
    },
    anthropic: {
      ask: async () => ((await anthropic.messages.create(forAnthropic)).content[0] as any).text,
      async *stream() {
        const events = await anthropic.messages.create({ ...forAnthropic, stream: true });
        for await (const event of events) yield (event as any).delta?.text ?? '';
      },
    },
    gemini: {
      ask: async () => (await gemini.models.generateContent(forGemini)).text,
      async *stream() {
        for await (const chunk of await gemini.models.generateContentStream(forGemini)) {
          yield chunk.text ?? '';
        }
      },
    },
  };
}
