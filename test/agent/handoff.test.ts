import { expect, test } from 'vitest';
import { Agent, tool } from 'volley';
import { scriptedModel } from 'volley/testing';
import { expectValid, failureOf, scripted, told } from '../support/agents.ts';
import { flush } from '../support/gate.ts';
import { calls, statuses } from '../support/stage.ts';

const handoff = (id: string, name: string) => ({
  id,
  name: 'handoff',
  arguments: { name, reason: 'Yours.' },
});
const tools = [
  tool({ name: 'add', execute: () => 7 }),
  tool({ name: 'read', readOnly: true, reads: [], execute: () => 1 }),
];

test.each([
  ['skip', { early: 'ok', add: 'skipped: handoff', h: 'ok' }],
  ['run', { early: 'ok', add: 'ok', h: 'ok' }],
] as const)(
  'handoffSiblings: %s answers every call before the next agent is asked',
  async (handoffSiblings, expected) => {
    const next = scripted(['From billing.'], { name: 'billing', instructions: 'Bill.' });
    const turn = {
      calls: [...calls('read early', 'add add'), handoff('h', 'billing')],
      hold: flush,
    };
    const result = await scripted([turn], {
      tools,
      handoffs: [next.agent],
      handoffSiblings,
    }).agent.run('Go.');
    expect(statuses(result.calls)).toEqual(expected);
    expect(result.agent).toBe(next.agent);
    expect(next.requests[0]).toMatchObject({
      instructions: 'Bill.',
      messages: result.messages.slice(0, 3),
    });
    expectValid(next.requests[0].messages);
  },
);

test('an unknown target is an error for the model, and its siblings run', async () => {
  const handoffs = [scripted([], { name: 'billing' }).agent];
  const { agent } = scripted([[handoff('h', 'nobody'), ...calls('add add')], 'Done.'], {
    tools,
    handoffs,
  });
  const result = await agent.run('Go.');
  expect(statuses(result.calls)).toEqual({ h: 'invalid', add: 'ok' });
  expect(told(result.messages).h.error).toContain('must be one of: billing');
  expect(result.agent).toBe(agent);
});

test('of two handoffs the first wins, and the second is not put out of reach', async () => {
  const y = scripted(['From Y.'], { name: 'y' }).agent;
  const x = scripted([[handoff('later', 'y')]], { name: 'x', handoffs: [y] }).agent;
  const result = await scripted([[handoff('a', 'x'), handoff('b', 'y')]], {
    handoffs: [x, y],
  }).agent.run('Go.');
  expect(statuses(result.calls)).toEqual({ a: 'ok', b: 'skipped: handoff', later: 'ok' });
  expect(told(result.messages).b.error).toContain('y is still available');
});

test('a ping-pong ends at `maxTurns`', async () => {
  const player = (name: string, other: string, handoffs: () => Agent[]) =>
    new Agent({ name, handoffs, model: scriptedModel(() => [handoff('', other)]) });
  const ping: Agent = player('ping', 'pong', () => [pong]);
  const pong: Agent = player('pong', 'ping', () => [ping]);
  const error = await failureOf(ping.run('Go.'));
  expect(error.code).toBe('max_turns');
  expect(error.result.calls).toHaveLength(10);
});

test('the guards of the run, the first agent and the new agent all hold', async () => {
  const deny =
    (target: string) =>
    ({ id }: { id: string }) =>
      id === target ? { deny: 'no' } : undefined;
  const next = scripted([calls('add a', 'add b', 'add c', 'add d'), 'Done.'], {
    name: 'next',
    tools,
    beforeCall: deny('a'),
  });
  const { agent } = scripted([[handoff('h', 'next')]], {
    handoffs: [next.agent],
    beforeCall: deny('b'),
  });
  const result = await agent.run('Go.', { beforeCall: deny('c') });
  expect(statuses(result.calls)).toEqual({
    h: 'ok',
    a: 'denied',
    b: 'denied',
    c: 'denied',
    d: 'ok',
  });
});
