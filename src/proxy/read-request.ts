import { followMediaCall, readCall, readMediaCall, UnreadableCall } from '../apis/request';
import type { CallRequest, Operation } from '../apis/types';
import type { Call } from './call';
import { CallProblem } from './problem';

const MAX_MODEL_LENGTH = 2048;

export type Follower = (chunk: Buffer) => CallRequest;

export function readRequest(operation: Operation, call: Call, body: Buffer): CallRequest {
  return checked(() =>
    operation.handling === 'metered'
      ? readCall(operation, body)
      : readMediaCall(operation, call.header('content-type'), body),
  );
}

/** For an image or a recording that is too large to keep. */
export function followRequest(operation: Operation, call: Call, length: number): Follower {
  let follow: Follower | undefined;
  return (chunk) =>
    checked(() => {
      follow ??= followMediaCall(operation, call.header('content-type'), length);
      return follow(chunk);
    });
}

function checked(read: () => CallRequest): CallRequest {
  try {
    const request = read();
    if (request.model.length <= MAX_MODEL_LENGTH) return request;
    throw new UnreadableCall(`The model's name is longer than ${MAX_MODEL_LENGTH} characters.`);
  } catch (error) {
    // Passing it on unread would let it dodge its limits.
    throw error instanceof UnreadableCall ? new CallProblem(400, 'bad_body', error.message) : error;
  }
}
