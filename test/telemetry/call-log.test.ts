import pino from 'pino';
import { CallLog } from '../../src/telemetry/call-log';
import { record } from './records';

test('every name that a caller chose is cut in the log', () => {
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const named = (name: string) => ({
    user: name,
    model: name,
    replyModel: name,
    tried: [{ provider: 'openai', model: name, outcome: '500' }],
  });
  new CallLog(log, {} as any, false).record(record(named('x'.repeat(2048))));
  expect(lines).toMatchObject([named('x'.repeat(256))]);
});
