import { createServer, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import type { PausedState, RunResult } from 'volley';
import { z } from 'zod';
import { type Customer, shopAgent } from './shop-agent.ts';

type Reply = [status: number, body: object];

const MAX_BODY_BYTES = 10_000;

/** Stands for your sign-in. */
const accounts = new Map([
  ['Bearer ann-token', { user: 'ann', staff: false }],
  ['Bearer bob-token', { user: 'bob', staff: false }],
  ['Bearer staff-token', { user: 'staff', staff: true }],
]);

/** Plain JSON, so it could be a table. Keep it on the server: it says which calls will run. */
const paused = new Map<string, { state: PausedState; ids: string[]; context: Customer }>();

async function chat(body: unknown, context: Customer, signal: AbortSignal): Promise<Reply> {
  const { message } = z.object({ message: z.string().min(1) }).parse(body);
  return replyTo(await shopAgent.run(message, { context, signal }), context);
}

async function decide(body: unknown): Promise<Reply> {
  const { ticket, approved } = z.object({ ticket: z.string(), approved: z.boolean() }).parse(body);
  const run = paused.get(ticket);
  if (!run) return [404, { error: 'There is no such ticket.' }];
  // Taken before anything is awaited, so that a second click cannot resume it again.
  paused.delete(ticket);
  const { state, ids, context } = run;
  const decisions = Object.fromEntries(ids.map((id) => [id, approved]));
  return replyTo(await shopAgent.resume(state, { decisions, context }), context);
}

function replyTo(result: RunResult<Customer>, context: Customer): Reply {
  if (result.status === 'completed') return [200, { text: result.text }];
  const { state, pending } = result;
  const ticket = crypto.randomUUID();
  paused.set(ticket, { state, context, ids: pending.map(({ id }) => id) });
  return [202, { ticket, pending: pending.map((call) => [call.name, call.arguments]) }];
}

async function route(request: IncomingMessage, signal: AbortSignal): Promise<Reply> {
  const account = accounts.get(request.headers.authorization ?? '');
  if (!account) return [401, { error: 'Sign in first.' }];
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
    return [413, { error: `Send a Content-Length of ${MAX_BODY_BYTES} at most.` }];
  }
  switch (`${request.method} ${request.url}`) {
    case 'POST /chat':
      return chat(await json(request), { user: account.user }, signal);
    case 'POST /decide':
      return account.staff ? decide(await json(request)) : [403, { error: 'Only staff decide.' }];
    default:
      return [404, { error: 'POST to /chat or /decide.' }];
  }
}

export const shopServer = createServer(async (request, response) => {
  // A customer who leaves takes their run with them.
  const left = new AbortController();
  response.on('close', () => left.abort());

  const [status, body] = await route(request, left.signal).catch((error: unknown): Reply => {
    if (error instanceof z.ZodError) return [400, { error: z.prettifyError(error) }];
    if (error instanceof SyntaxError) return [400, { error: 'The body must be JSON.' }];
    if (!left.signal.aborted) console.error(error);
    return [500, { error: 'The assistant failed.' }];
  });
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
});
