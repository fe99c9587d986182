import { expect, test } from 'vitest';
import { type AgentOptions, type Message, tool } from 'volley';
import { expectValid, failureOf, scripted, told, viaJson } from '../support/agents.ts';
import { gate } from '../support/gate.ts';
import { advance, byKey, calls, stage, statuses, useFakeClock } from '../support/stage.ts';

useFakeClock();

const control = (name: string, id: string, handle?: string) => [
  { id, name, arguments: { handle } },
];
const lastTold = (messages: readonly Message[]) => Object.values(told(messages)).at(-1);

function scene(script: Parameters<typeof scripted>[0], options: Partial<AgentOptions> = {}) {
  const s = stage();
  const tools = [
    s.tool('build', { background: { afterMs: 100 }, writes: byKey, timeoutMs: 60_000 }),
    s.tool('write', { writes: byKey }),
    tool({ name: 'pay', needsApproval: true, execute: () => 'paid' }),
  ];
  return { ...s, ...scripted(script, { tools, graceMs: 50, ...options }) };
}

test('a call that ends before the threshold is answered as usual', async () => {
  const { agent, finish } = scene([calls('build b out'), 'Done.']);
  const running = agent.run('Go.');
  await advance(99);
  await finish('b');
  expect(told((await running).messages)).toEqual({ b: { result: 'b done' } });
});

test('a slow call is answered as running, and its result comes unasked, as tool output', async () => {
  const { agent, requests, finish } = scene([
    calls('build b out'),
    calls('write w other'),
    'Done.',
  ]);
  const running = agent.run('Go.');
  await advance(100);
  expect(told(requests[1].messages).b.result).toMatchObject({ status: 'running', handle: 'b' });
  await finish('b', 'w');
  const { messages, calls: results } = await running;
  expect(requests[2].messages.at(-1)?.role).toBe('tool');
  expect(lastTold(requests[2].messages)).toEqual({ result: { b: { result: 'b done' } } });
  expect(results.map(({ id }) => id)).toEqual(['b', 'w']);
  for (const request of requests)
    expect(messages.slice(0, request.messages.length)).toEqual(request.messages);
  expectValid(messages);
});

test('the model can wait for one, or for the next, and is told each result once', async () => {
  const { agent, requests, finish } = scene([
    calls('build a x', 'build b y'),
    control('wait_for_call', 'any'),
    control('wait_for_call', 'named', 'a'),
    control('wait_for_call', 'again', 'a'),
    'Done.',
  ]);
  const running = agent.run('Go.');
  await advance(1000);
  expect(requests).toHaveLength(2);
  await finish('b');
  await finish('a');
  const { any, named, again, ...rest } = told((await running).messages);
  expect([any, named]).toEqual([
    { result: { b: { result: 'b done' } } },
    { result: { a: { result: 'a done' } } },
  ]);
  expect(again.error).toContain('Nothing is running');
  expect(Object.keys(rest)).toEqual(['a', 'b']);
});

test('the model can cancel one', async () => {
  const { agent, signals, finish } = scene([
    calls('build b out'),
    control('cancel_call', 'c', 'b'),
    'Done.',
  ]);
  const running = agent.run('Go.');
  await advance(200);
  const result = await running;
  expect(signals.get('b')?.aborted).toBe(true);
  expect(told(result.messages).c.result.b.error).toContain('may or may not');
  await finish('b');
});

test('it keeps its keys: a conflicting call waits one grace time, and is told why', async () => {
  const { agent, started, finish } = scene([
    calls('build b out'),
    calls('write w out/file'),
    'Waiting.',
    'Done.',
  ]);
  const running = agent.run('Go.');
  await advance(200);
  await finish('b');
  const result = await running;
  expect(statuses(result.calls)).toEqual({ b: 'ok', w: 'skipped: blocked' });
  expect(result.calls[1].error).toContain('build (b), which is still running in the background');
  expect(started).toEqual(['b']);
  expect(result.text).toBe('Done.');
});

test('`backgroundOnAnswer: cancel` ends the run with the call reported', async () => {
  const { agent, requests, finish } = scene([calls('build b out'), 'Early.'], {
    backgroundOnAnswer: 'cancel',
  });
  const running = agent.run('Go.');
  await advance(200);
  const result = await running;
  expect(result).toMatchObject({ text: 'Early.', calls: [{ status: 'interrupted' }] });
  expect(lastTold(result.messages).result.b.error).toContain('the run ended first');
  expect(requests).toHaveLength(2);
  expectValid(result.messages);
  await finish('b');
});

test('a timeout reaches it', async () => {
  const { agent, finish } = scene([calls('build b out'), 'Waiting.', 'It timed out.']);
  const running = agent.run('Go.');
  await advance(60_000);
  expect(statuses((await running).calls)).toEqual({ b: 'timeout' });
  await finish('b');
});

test('an abort reaches it, and the history tells', async () => {
  const controller = new AbortController();
  const { agent, finish } = scene([calls('build b out'), { text: 'Hm', hold: gate().opened }]);
  const failing = failureOf(agent.run('Go.', { signal: controller.signal }));
  await advance(100);
  controller.abort();
  await advance(50);
  expect(lastTold((await failing).result.messages).result.b.error).toContain('Interrupted');
  await finish('b');
});

test('a failing run still waits for it', async () => {
  const { agent, finish } = scene([calls('build b out')], { maxTurns: 1 });
  const failing = failureOf(agent.run('Go.'));
  await advance(1000);
  await finish('b');
  expect(lastTold((await failing).result.messages)).toEqual({
    result: { b: { result: 'b done' } },
  });
});

test('a pause waits for it, and its result is told after the resume', async () => {
  const { agent, started, finish } = scene([calls('build b out'), calls('pay p'), 'Done.']);
  const running = agent.run('Go.');
  await advance(1000);
  await finish('b');
  const result = await agent.resume(viaJson((await running).state!), { decisions: { p: true } });
  expect(lastTold(result.messages)).toEqual({ result: { b: { result: 'b done' } } });
  expect(started).toEqual(['b']);
});

test('a sub-agent in the background can pause the run', async () => {
  const inner = scene(({ turn }) => [calls('write w in'), calls('pay p'), 'Paid.'][turn], {
    name: 'sub',
  });
  const batch = [{ id: 's', name: 'sub', arguments: { input: 'Pay.' } }];
  const { agent } = scripted([batch, 'Waiting.', 'Done.'], {
    tools: [inner.agent.asTool({ background: true })],
  });
  const running = agent.run('Go.');
  await advance(10);
  await inner.finish('w');
  const result = await agent.resume(viaJson((await running).state!), {
    decisions: { 's/p': true },
  });
  expect(lastTold(result.messages)).toEqual({ result: { s: { result: 'Paid.' } } });
});

test('a plan step goes to the background unless a later one needs it', async () => {
  const steps = [
    { id: 'free', tool: 'build', arguments: { key: 'x' } },
    { id: 'needed', tool: 'build', arguments: { key: 'y' } },
    { id: 'last', tool: 'write', arguments: { key: 'z', from: '{{needed}}' } },
  ];
  const { agent, requests, finish } = scene(
    [[{ id: 'p', name: 'plan', arguments: { steps } }], 'Waiting.', 'Done.'],
    { plans: true },
  );
  const running = agent.run('Go.');
  await advance(1000);
  expect(requests).toHaveLength(1);
  await finish('p.needed', 'p.last');
  expect(told(requests[1].messages).p.result.free.result.handle).toBe('p.free');
  await finish('p.free');
  expect(Object.keys(lastTold((await running).messages).result)).toEqual(['p.free']);
});
