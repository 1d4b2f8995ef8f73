import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import Anthropic from '@anthropic-ai/sdk';
import {
  BedrockRuntimeClient,
  BedrockRuntimeServiceException,
  ConverseCommand,
} from '@aws-sdk/client-bedrock-runtime';
import { ApiError, GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { errorReply, errorReplyForAny } from '../../src/apis/errors';
import { shareFetchDispatcher } from '../support/fetch-dispatcher';

shareFetchDispatcher();

const message = 'Limit "team" says no.';

/** Answers `/DIALECT/STATUS/...` with that error. */
function refuse(request, response) {
  const [, dialect, status] = request.url.split('/');
  const problem = { status: Number(status), reason: 'tokens', message, retryAfterMs: 1500 };
  const { headers, body } =
    dialect === 'any' ? errorReplyForAny(problem) : errorReply(dialect, problem);
  request.resume();
  response.writeHead(problem.status, headers).end(body);
}

const http1 = createServer(refuse);
const http2 = createHttp2Server(refuse);
const urlOf = (server, path) => `http://127.0.0.1:${server.address().port}/${path}`;

beforeAll(() =>
  Promise.all([http1, http2].map((it) => once(it.listen(0, '127.0.0.1'), 'listening'))),
);
afterAll(() => {
  http1.close().closeAllConnections();
  http2.close();
});

describe.each<[number, string, string, string?]>([
  [400, 'BadRequestError', 'ValidationException'],
  [400, 'BadRequestError', 'ValidationException', 'any'],
  [431, 'APIError', 'ValidationException', 'any'],
  [403, 'PermissionDeniedError', 'AccessDeniedException'],
  [404, 'NotFoundError', 'ResourceNotFoundException'],
  [413, 'APIError', 'ValidationException'],
  [429, 'RateLimitError', 'ThrottlingException'],
  [502, 'InternalServerError', 'ServiceUnavailableException'],
  [503, 'InternalServerError', 'ServiceUnavailableException'],
  [504, 'InternalServerError', 'ModelTimeoutException'],
])('%i', (...[status, errorClass, exception, shape]) => {
  const options = (dialect) => ({
    baseURL: urlOf(http1, `${shape ?? dialect}/${status}`),
    apiKey: 'k',
    maxRetries: 0,
  });
  const call = { model: 'm', max_tokens: 1, messages: [] };

  test('OpenAI', async () => {
    const error = await new OpenAI(options('openai')).chat.completions.create(call).catch((e) => e);
    expect(error).toBeInstanceOf(OpenAI[errorClass]);
    expect(error).toMatchObject({ status, error: { message } });
  });

  test('Anthropic', async () => {
    const error = await new Anthropic(options('anthropic')).messages.create(call).catch((e) => e);
    expect(error).toBeInstanceOf(Anthropic[errorClass]);
    expect(error).toMatchObject({ status, error: { type: 'error', error: { message } } });
  });

  test('Gemini', async () => {
    const client = new GoogleGenAI({
      apiKey: 'k',
      vertexai: false,
      httpOptions: { baseUrl: options('gemini').baseURL },
    });
    const error = await client.models
      .generateContent({ model: 'm', contents: 'a' })
      .catch((e) => e);
    expect(error).toBeInstanceOf(ApiError);
    expect(JSON.parse(error.message).error).toMatchObject({ code: status, message });
  });

  test('Bedrock', async () => {
    const client = new BedrockRuntimeClient({
      endpoint: urlOf(http2, `${shape ?? 'bedrock'}/${status}`),
      region: 'us-east-1',
      credentials: { accessKeyId: 'a', secretAccessKey: 'b' },
      defaultsMode: 'standard',
      maxAttempts: 1,
    });
    const error = await client.send(new ConverseCommand({ modelId: 'm' })).catch((e) => e);
    client.destroy();
    expect(error).toBeInstanceOf(BedrockRuntimeServiceException);
    expect(error.constructor.name).toBe(exception);
    expect(error.message).toBe(message);
  });
});
