import fc from 'fast-check';
import { UsageEventFilter } from '../../src/apis/usage-event-filter';
import { split, sse } from './wire';

const usage = { prompt_tokens: 1 };
const usageEvent = { choices: [], usage };

function filtered(pieces: Buffer[]) {
  const filter = new UsageEventFilter();
  return Buffer.concat([...pieces.map((piece) => filter.write(piece)), filter.end()]);
}

test('removes the usage event and nothing else, however the stream is split', () => {
  const kept = fc.constantFrom(
    { choices: [], prompt_filter_results: [], usage: null },
    { choices: [], usage, error: { message: 'no' } },
    { choices: [{ delta: { content: 'é\n\n' } }], usage },
    { choices: [{ delta: { content: `data: ${JSON.stringify(usageEvent)}` } }] },
    { choices: [{ delta: { content: 'x'.repeat(20_000) } }] },
  );
  const sizes = fc.array(fc.integer({ min: 1, max: 400 }), { minLength: 1 });
  fc.assert(
    fc.property(
      fc.array(kept, { maxLength: 4 }),
      fc.constantFrom('\n', '\r\n'),
      sizes,
      (events, newline, cuts) => {
        const stream = sse([...events, usageEvent, '[DONE]'], newline);
        expect(filtered(split(stream, cuts)).toString()).toBe(
          sse([...events, '[DONE]'], newline).toString(),
        );
      },
    ),
    { seed: 4, numRuns: 300 },
  );
});

test('passes any other bytes unchanged', () => {
  const piece = fc.array(fc.constantFrom(10, 13, 100, 255)).map((bytes) => Buffer.from(bytes));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      expect(filtered(pieces)).toEqual(Buffer.concat(pieces));
    }),
    { seed: 4, numRuns: 300 },
  );
});

test('removes an unterminated usage event', () => {
  expect(filtered([sse([usageEvent]).subarray(0, -2)])).toHaveLength(0);
});

test('holds back only an incomplete event, and not a long one', () => {
  const filter = new UsageEventFilter();
  const write = (text: string) => filter.write(Buffer.from(text)).toString();
  expect(write('data: 1\n\ndata: 2')).toBe('data: 1\n\n');
  expect(write('\n\n')).toBe('data: 2\n\n');
  expect(write('x'.repeat(20_000))).toHaveLength(20_000);
});
