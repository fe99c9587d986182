import { expect, test } from 'vitest';
import { type JournalEntry, tool } from 'volley';
import { z } from 'zod';
import { expectValid, failureOf, memoryStore, scripted } from '../support/agents.ts';
import { flush, gate } from '../support/gate.ts';
import { byKey, calls, stage, statuses } from '../support/stage.ts';

function scene(batch: { name: string }[]) {
  const s = stage();
  const tools = [
    s.tool('append', { writes: byKey }),
    s.tool('set', { writes: byKey, idempotent: true }),
    tool({ name: 'pay', needsApproval: true, execute: () => 'paid' }),
  ];
  return { ...s, ...scripted(({ turn }) => (turn ? 'Done.' : batch), { tools }) };
}

test("a start is durable before its effect, and a result before its successor's start", async () => {
  const disk = { start: gate(), result: gate() };
  const { saved } = memoryStore([], ({ type }) => disk[type as 'start']?.opened);
  const { agent, started, finish } = scene(calls('append a k', 'append b k'));
  const running = agent.run('Go.', saved);
  await finish('a', 'b');
  expect(started).toEqual([]);
  disk.start.open();
  await flush();
  expect(started).toEqual(['a']);
  disk.result.open();
  expect(statuses((await running).calls)).toEqual({ a: 'ok', b: 'ok' });
});

test('resume reuses, repeats, reports or runs each call, as its record allows', async () => {
  const batch = calls('append done a', 'append unknown b', 'set safe c', 'append never b');
  const before = scene(batch);
  const first = memoryStore();
  const crashed = before.agent.run('Go.', first.saved);
  await before.finish('done');
  const { saved } = memoryStore([...first.entries]);
  await before.finish('unknown', 'safe', 'never');
  await crashed;

  const after = scene(batch);
  await expect(after.agent.run('More.', saved)).rejects.toThrow('was cut short. Resume it first');
  await after.finish('safe', 'never');
  const result = await after.agent.resume(saved);
  expect(statuses(result.calls)).toEqual({
    done: 'ok',
    unknown: 'interrupted',
    safe: 'ok',
    never: 'ok',
  });
  expect(after.started).toEqual(['safe', 'never']);
  expectValid(result.messages);
});

test('a conversation goes on from its saved history, and a finished run is not run again', async () => {
  const { saved, entries } = memoryStore();
  const { agent, requests } = scripted(['One.', 'Two.']);
  await expect(agent.resume(saved)).rejects.toThrow('nothing to resume');
  await agent.run('1', saved);
  const second = await agent.run('2', saved);
  expect(second.messages).toHaveLength(4);
  const { length } = entries;
  expect(await agent.resume(saved)).toEqual(second);
  expect([requests.length, entries.length]).toEqual([2, length]);
});

test('a failed run goes on when resumed, with new turns to spend', async () => {
  const { saved } = memoryStore();
  const { agent, finish, started } = scene(calls('append a k'));
  await finish('a');
  await failureOf(agent.run('Go.', { ...saved, maxTurns: 1 }));
  expect((await agent.resume({ ...saved, maxTurns: 1 })).text).toBe('Done.');
  expect(started).toEqual(['a']);
});

test('pending approvals outlive a resume that fails to begin', async () => {
  const { saved } = memoryStore();
  const { agent } = scene(calls('pay p'));
  await agent.run('Go.', saved);
  await expect(agent.run('More.', saved)).rejects.toThrow('waits for approval');
  await failureOf(agent.resume({ ...saved, prepareTurn: () => JSON.parse('') }));
  expect(statuses((await agent.resume({ ...saved, decisions: { p: true } })).calls)).toEqual({
    p: 'ok',
  });
});

test('a store that fails stops the run before the next effect', async () => {
  const full = (entry: JournalEntry) =>
    entry.type === 'result' && Promise.reject(new Error('disk full'));
  const { agent, started, finish } = scene(calls('append a k', 'append b k'));
  await finish('a');
  const error = await failureOf(agent.run('Go.', memoryStore([], full).saved));
  expect(error).toMatchObject({ code: 'store', message: expect.stringContaining('disk full') });
  expect(statuses(error.result.calls)).toEqual({ a: 'ok', b: 'skipped: aborted' });
  expect(started).toEqual(['a']);
});

test('resume asks again for an answer that did not fit `output`', async () => {
  const output = z.object({ n: z.number() });
  const { agent, requests } = scripted(['{"n":"x"}', '{"n":1}'], { output });
  const { saved } = memoryStore();
  expect((await failureOf(agent.run('Go.', saved))).code).toBe('invalid_output');
  expect((await agent.resume(saved)).output).toEqual({ n: 1 });
  expect(requests[1].messages.at(-1)!.content).toContain('n: Invalid input');
});

test('a saved run resumes from its store alone, so an approval is used once', async () => {
  const { agent } = scene(calls('pay a'));
  const { saved } = memoryStore();
  const { state } = await agent.run('Go.', saved);
  const decisions = { a: true };
  await expect(agent.resume(state!, { decisions })).rejects.toThrow('`{ store, conversation }`');
  expect(statuses((await agent.resume(saved, { decisions })).calls)).toEqual({ a: 'ok' });
});

test('an aborted sub-agent tells its parent what it had done', async () => {
  const inner = scene(calls('append a k', 'set b k', 'append c k'));
  const task = { name: 'helper', arguments: { input: 'Go.' } };
  const { agent } = scripted([[task]], { tools: [inner.agent.asTool({ name: 'helper' })] });
  const stop = new AbortController();
  const failing = failureOf(agent.run('Go.', { signal: stop.signal }));
  await inner.finish('a');
  stop.abort();
  await inner.fail('b');
  expect((await failing).result.calls).toMatchObject([
    {
      status: 'interrupted',
      error: expect.stringMatching(/1 × append \(ok\), 1 × set \(interrupted\)\.$/),
    },
  ]);
});
