import { describe, expect, test } from 'vitest';
import { Agent, type Model, tool } from 'volley';
import { expectValid, failureOf, scripted, told, viaJson } from '../support/agents.ts';
import { flush, gate } from '../support/gate.ts';
import { byKey, calls, stage, statuses } from '../support/stage.ts';

const step = (id: string, name: string, args: unknown = {}, more = {}) => ({
  id,
  tool: name,
  arguments: args,
  ...more,
});
const plan = (...steps: unknown[]) => ({ id: 'p', name: 'plan', arguments: { steps } });
const echo = tool({ name: 'echo', execute: ({ value }) => value });

function scene(batch: { name: string }[]) {
  const s = stage();
  const tools = [
    echo,
    s.tool('t'),
    s.tool('write', { writes: byKey }),
    s.tool('read', { readOnly: true, reads: byKey }),
    s.tool('pay', { needsApproval: true }),
  ];
  return {
    ...s,
    tools,
    ...scripted(({ turn }) => (turn ? 'Done.' : batch), { tools, plans: true }),
  };
}

describe('references', () => {
  const source = { n: 3, list: [{ 'a b': 'x', 'c.d': null }], text: '{{a.n}}' };
  const outcome = async (value: unknown) => {
    const tools = [echo, tool({ name: 'source', execute: () => source })];
    const batch = [plan(step('a', 'source'), step('b', 'echo', { value }))];
    const { agent } = scripted([batch, 'Done.'], { tools, plans: true });
    return told((await agent.run('Go.')).messages).p.result.b;
  };

  test.each([
    ['{{a}}', source],
    [
      ['{{a.n}}', { deep: '{{ a.n }}' }],
      [3, { deep: 3 }],
    ],
    ['{{a.list[0].a b}}', 'x'],
    ['{{a.list.0["c.d"]}}', null],
    ['n={{a.n}}, {{a.list[0]}}', 'n=3, {"a b":"x","c.d":null}'],
    ['{{a.text}}!', '{{a.n}}!'],
    ['\\{{a}} and {{"json": 1}}', '{{a}} and {{"json": 1}}'],
    ['C:\\\\{{a.n}}', 'C:\\3'],
  ])('%j', async (value, result) => {
    expect(await outcome(value)).toEqual({ result });
  });

  test.each([
    ['{{a.constructor}}', 'a has no .constructor. It is an object with: n, list, text'],
    ['{{a.__proto__}}', 'has no .__proto__'],
    ['{{a.list[1]}}', 'a.list has no [1]. It is a list of 1'],
    ['{{a.n.toFixed}}', 'It is a number'],
    ['{{a}}'.repeat(200_000), 'references come to more than'],
  ])('a path that leads nowhere is explained, case %#', async (value, words) => {
    expect((await outcome(value)).error).toContain(words);
  });

  test('see what the model would, and hidden results stay out of its context', async () => {
    const secret = tool({
      name: 'secret',
      execute: () => 'hunter2',
      toModelOutput: () => ({ result: 'masked' }),
    });
    const batch = [
      plan(step('a', 'secret', {}, { hide: true }), step('b', 'echo', { value: '{{a}}' })),
    ];
    const result = await scripted([batch, 'Done.'], {
      tools: [secret, echo],
      plans: true,
    }).agent.run('Go.');
    expect(told(result.messages).p.result).toEqual({
      a: { status: 'ok' },
      b: { result: 'masked' },
    });
  });
});

test('each step starts once its inputs exist, and a failure skips only its dependants', async () => {
  const { agent, started, finish, fail } = scene([
    plan(
      step('a', 't'),
      step('b', 't'),
      step('c', 't', { x: '{{a}}' }),
      step('d', 't', { x: '{{b}}' }),
      step('e', 't', { x: '{{d}}' }),
    ),
  ]);
  const running = agent.run('Go.');
  await finish('p.a');
  expect(started).toEqual(['p.a', 'p.b', 'p.c']);
  await fail('p.b');
  await finish('p.c');
  const result = await running;
  expect(told(result.messages).p.result).toEqual({
    a: { result: 'p.a done' },
    b: { error: 'p.b broke' },
    c: { result: 'p.c done' },
    d: { error: expect.stringContaining('needs the result of "b"') },
    e: { error: expect.stringContaining('needs the result of "d"') },
  });
  expectValid(result.messages);
});

test('a step with unknown keys holds back what could conflict, siblings included', async () => {
  const { agent, started, finish } = scene([
    ...calls('write before f'),
    plan(
      step('a', 't'),
      step('b', 'write', { key: '{{a}}' }),
      step('c', 'write', { key: 'f' }),
      step('d', 't'),
    ),
    ...calls('write after g'),
  ]);
  const running = agent.run('Go.');
  await flush();
  expect(started.splice(0).sort()).toEqual(['before', 'p.a', 'p.d']);
  await finish('p.a');
  expect(started.splice(0).sort()).toEqual(['after', 'p.b']);
  await finish('before', 'p.b', 'p.c', 'p.d', 'after');
  expect(started).toEqual(['p.c']);
  await running;
});

test.each([
  [step('b', 't', { x: '{{nope}}' }), 'Step 2 refers to {{nope}}'],
  [step('b', 't', { x: '{{c}}' }), 'no earlier step has that id'],
  [step('b', 't', { x: '{{b}}' }), 'no earlier step has that id'],
  [step('a', 't'), 'repeats the id "a"'],
  [step('b', 'plan'), 'plan cannot be a step'],
  [{ tool: 't' }, 'needs a `tool`, and an `id`'],
])('an invalid plan has no effect, case %#', async (bad, words) => {
  const { agent, started } = scene([
    plan(step('a', 't'), bad, step('c', 't')),
    { id: 's', name: 'echo' } as never,
  ]);
  const result = await agent.run('Go.');
  expect(statuses(result.calls)).toEqual({ 'p.a': 'skipped: invalid_plan', p: 'invalid', s: 'ok' });
  expect(told(result.messages).p.error).toContain(words);
  expect(started).toEqual([]);
});

test('a step can wait for approval, and its dependants with it', async () => {
  const { agent, started, finish } = scene([
    plan(step('a', 't'), step('b', 'pay', { x: '{{a}}' }), step('c', 'echo', { value: '{{b}}' })),
  ]);
  await finish('p.a', 'p.b');
  const paused = await agent.run('Go.');
  expect(paused.pending).toMatchObject([{ id: 'p.b', arguments: { x: 'p.a done' } }]);
  const result = await agent.resume(viaJson(paused.state!), { decisions: { 'p.b': true } });
  expect(told(result.messages).p.result.c).toEqual({ result: 'p.b done' });
  expect(started).toEqual(['p.a', 'p.b']);
});

describe('while a plan streams', () => {
  const text = JSON.stringify({
    steps: [step('a', 'read', { key: 'f' }), step('b', 'write', { key: 'g' }), step('c', 't')],
  });
  const head = text.slice(0, text.indexOf('{"id":"c"'));

  function streaming(final: string, finish: 'complete' | 'length' = 'complete') {
    const s = scene([]);
    const rest = gate();
    const model: Model = {
      provider: 'test',
      id: 'planner',
      async respond({ messages }, emit) {
        if (messages.length > 1) return { content: [], finish: 'complete' };
        for (const delta of head)
          emit({ type: 'call-delta', index: 0, id: 'p', name: 'plan', delta });
        await rest.opened;
        return { content: [{ type: 'call', id: 'p', name: 'plan', arguments: final }], finish };
      },
    };
    return {
      ...s,
      rest,
      running: new Agent({ name: 'a', model, tools: s.tools, plans: true }).run('Go.'),
    };
  }

  test('its reads start, and its writes do not', async () => {
    const { started, finish, rest, running } = streaming(text);
    await finish('p.a', 'p.b', 'p.c');
    expect(started).toEqual(['p.a']);
    rest.open();
    expect((await running).calls.at(-1)?.output).toEqual({ a: 'ok', b: 'ok', c: 'ok' });
    expect(started).toEqual(['p.a', 'p.b', 'p.c']);
  });

  test('a cut leaves no effect', async () => {
    const { started, finish, rest, running } = streaming(head, 'length');
    await finish('p.a');
    rest.open();
    expect((await failureOf(running)).code).toBe('incomplete_response');
    expect(started).toEqual(['p.a']);
  });

  test('steps that the finished plan does not have are thrown away', async () => {
    const { started, finish, rest, running } = streaming(
      `${text.slice(0, -1)},"steps":[{"id":"z","tool":"t"}]}`,
    );
    await finish('p.a', 'p.z');
    rest.open();
    expect(statuses((await running).calls)).toEqual({ 'p.z': 'ok', p: 'ok' });
    expect(started).toEqual(['p.a', 'p.z']);
  });
});
