import { describe, expect, test } from 'vitest';
import { Agent, type Message, type RunEvent, tool } from 'volley';
import { scriptedModel } from 'volley/testing';
import { z } from 'zod';
import { expectValid, failureOf, scripted, told, viaJson } from '../support/agents.ts';
import { flush } from '../support/gate.ts';
import { calls, stage, statuses } from '../support/stage.ts';

const echo = tool({ name: 'echo', description: 'Echo.', execute: ({ key }) => key });

test('runs calls, answers them in call order, and returns the whole history', async () => {
  const s = stage();
  const usage = { inputTokens: 10, cachedInputTokens: 4, outputTokens: 1 };
  const { agent } = scripted(
    [
      { calls: calls('t a', 't b'), usage },
      { text: 'Done.', usage },
    ],
    { tools: [s.tool('t')] },
  );
  const input: readonly Message[] = Object.freeze([
    Object.freeze({ role: 'user', content: 'Go.' }),
  ]);
  const running = agent.run(input);
  await flush();
  await s.fail('b');
  await s.finish('a');
  const result = await running;
  expect(result).toMatchObject({
    status: 'completed',
    text: 'Done.',
    usage: { inputTokens: 20, cachedInputTokens: 8 },
  });
  expect(result.messages.map(({ role }) => role)).toEqual([
    'user',
    'assistant',
    'tool',
    'assistant',
  ]);
  expect(Object.entries(told(result.messages))).toEqual([
    ['a', { result: 'a done' }],
    ['b', { error: 'b broke' }],
  ]);
  expect(viaJson(result.messages)).toEqual(result.messages);
  expect(result.calls.map(({ id }) => id)).toEqual(['a', 'b']);
});

test('one agent serves many conversations at once', async () => {
  const whoami = tool<unknown, number, number>({
    name: 'whoami',
    execute: (_args, { context }) => flush().then(() => context),
  });
  const { agent } = scripted(
    ({ turn, messages }) => (turn ? String(told(messages).a.result) : calls('whoami a')),
    { tools: [whoami] },
  );
  const results = await Promise.all([0, 1, 2, 3].map((context) => agent.run('Who?', { context })));
  expect(results.map(({ text }) => text)).toEqual(['0', '1', '2', '3']);
});

test('`maxTurns` ends the run with its work kept', async () => {
  const { agent, requests } = scripted(() => calls('echo same'), { tools: [echo] });
  const error = await failureOf(agent.run('Go.', { maxTurns: 3 }));
  expect(error).toMatchObject({
    code: 'max_turns',
    message: expect.stringContaining('Max turns reached'),
  });
  expect(requests).toHaveLength(3);
  expect(error.result.calls).toHaveLength(3);
});

test('missing and repeated ids are made once, and stored with the calls', async () => {
  const batch = ['', '', 'x', 'x'].map((id) => ({ id, name: 'echo' }));
  const { agent, requests } = scripted([batch, batch, 'Done.'], { tools: [echo] });
  const { messages, calls: results } = await agent.run('Go.');
  expectValid(messages);
  expect(Object.keys(told(messages))).toEqual(results.map(({ id }) => id));
  expect(requests[1].messages).toEqual(messages.slice(0, 3));
});

test('dotted and long tool names are mapped, and mapped back', async () => {
  const names = [
    'math.add',
    'math_add',
    'math/add',
    `${'x'.repeat(70)}1`,
    `${'x'.repeat(70)}2`,
    '3d',
  ];
  const tools = names.map((name) => tool({ name, execute: () => name }));
  const { agent, requests } = scripted(
    ({ turn, tools }) => (turn ? 'Done.' : [...tools, { name: 'made up!' }]),
    { tools },
  );
  const result = await agent.run('Go.');
  expect(result.calls.map(({ output }) => output)).toEqual([...names, undefined]);
  const sent = JSON.stringify(requests[1].messages).match(/(?<="name":")[^"]*/g);
  expect(sent?.filter((name) => !/^[A-Za-z_][\w-]{0,63}$/.test(name))).toEqual([]);
});

test('`parallelHints` adds to the instructions, and to tools that can fan out', async () => {
  const tools = [
    echo,
    tool({ name: 'shell', description: 'Run.', exclusive: true, execute: () => {} }),
  ];
  const { agent, requests } = scripted(() => 'Hi.', { instructions: 'Be brief.', tools });
  await agent.run('Hi.');
  await agent.with({ parallelHints: false }).run('Hi.');
  const [on, off] = requests.map((request) => [
    request.instructions,
    ...request.tools.map((spec) => spec.description),
  ]);
  expect(on).toEqual([
    expect.stringMatching(/^Be brief\.\n\n./),
    expect.stringMatching(/^Echo\. ./),
    'Run.',
  ]);
  expect(off).toEqual(['Be brief.', 'Echo.', 'Run.']);
});

test('a forced tool choice holds for the first turn only', async () => {
  const { agent, requests } = scripted([calls('echo a'), 'Done.'], { tools: [echo] });
  await agent.run('Go.', { toolChoice: { name: 'echo' } });
  expect(requests.map(({ toolChoice }) => toolChoice)).toEqual([{ name: 'echo' }, undefined]);
  expect(requests[0].tools).toBe(requests[1].tools);
});

test('`output` gives a checked value, or an error that keeps the text', async () => {
  const { agent } = scripted(['{"n":1}', '```json\n{"n":2}\n```', '{"n":"x"}', 'Sorry.'], {
    output: z.object({ n: z.number() }),
  });
  expect((await agent.run('1')).output).toEqual({ n: 1 });
  expect((await agent.run('2')).output).toEqual({ n: 2 });
  expect((await failureOf(agent.run('3'))).message).toContain('n: Invalid input');
  expect(await failureOf(agent.run('4'))).toMatchObject({
    code: 'invalid_output',
    result: { text: 'Sorry.' },
  });
});

describe('stream', () => {
  test('tells everything, in order', async () => {
    const { agent } = scripted([calls('echo a'), 'Done.'], { tools: [echo] });
    const run = agent.stream('Go.');
    const events: RunEvent[] = [];
    for await (const event of run) events.push(event);
    const types = events
      .map(({ type }) => type)
      .filter((type) => type !== 'text' && type !== 'call-wait');
    expect(types.join(' ')).toBe(
      'run-start model-start call model-end call-start call-end model-start model-end run-end',
    );
    expect(events.map((event) => (event.type === 'text' ? event.delta : '')).join('')).toBe(
      (await run.result).text,
    );
  });

  test('leaving the loop aborts the run, and keeps finished work', async () => {
    const s = stage();
    const { agent } = scripted([calls('echo fast', 'hang slow')], {
      tools: [echo, s.tool('hang')],
      graceMs: 0,
    });
    const run = agent.stream('Go.');
    for await (const event of run) if (event.type === 'call-end') break;
    const error = await failureOf(run.result);
    expect(error.code).toBe('aborted');
    expect(statuses(error.result.calls)).toEqual({ fast: 'ok', slow: 'interrupted' });
    await s.finish('slow');
    await error.result.settled;
  });
});

describe('a history from the caller', () => {
  const user: Message = { role: 'user', content: 'Go.' };
  const asked: Message = {
    role: 'assistant',
    content: ['a', 'b'].map((id) => ({ type: 'call', id, name: 'echo', arguments: '' })),
  };
  const answer = (id: string): Message => ({
    role: 'tool',
    content: [{ id, name: 'echo', content: '{"result":1}' }],
  });

  test('gets a truthful stand-in for a missing result', async () => {
    const { agent, requests } = scripted(['Done.']);
    await agent.run([user, asked, answer('a'), user]);
    expectValid(requests[0].messages);
    expect(told(requests[0].messages)).toEqual({
      a: { result: 1 },
      b: { error: expect.stringContaining('may or may not') },
    });
  });

  test('has its results joined and put in call order', async () => {
    const { agent, requests } = scripted(['Done.']);
    await agent.run([user, asked, answer('b'), answer('a')]);
    expect(Object.entries(told(requests[0].messages))).toEqual([
      ['a', { result: 1 }],
      ['b', { result: 1 }],
    ]);
    expect(requests[0].messages).toHaveLength(3);
  });

  test.each([
    [[user, answer('gone')], 'a result for "gone" that follows no such call'],
    [[{ role: 'system', content: 'x' }], "the agent's `instructions`"],
    [
      [user, { role: 'tool', tool_call_id: 'a', content: 'x' }],
      '`messages[1]` needs a list of results',
    ],
    [[null], '`messages[0]` needs the role'],
    [[], 'no messages'],
    [7, 'text or a list of messages'],
  ])('is refused before any request, case %#', async (input, words) => {
    const { agent, requests } = scripted([]);
    await expect(agent.run(input as never)).rejects.toThrow(words);
    expect(requests).toEqual([]);
  });

  test('`prepareTurn` changes one request, and never splits a response from its results', async () => {
    const { agent, requests } = scripted([calls('echo a'), calls('echo b'), 'Done.'], {
      tools: [echo],
    });
    const result = await agent.run('Go.', {
      prepareTurn: ({ turn, messages }) =>
        turn < 3
          ? undefined
          : { instructions: 'Answer.', tools: [], messages: [messages[0], ...messages.slice(-3)] },
    });
    expect(requests[2]).toMatchObject({ instructions: 'Answer.', tools: [] });
    expect(requests[2].messages).toEqual([result.messages[0], ...result.messages.slice(3, 5)]);
    expect(result.messages).toHaveLength(6);
  });

  test('a throw from `prepareTurn` keeps the work so far', async () => {
    const { agent } = scripted([calls('echo a')], {
      tools: [echo],
      prepareTurn: ({ turn }) => (turn > 1 ? JSON.parse('') : undefined),
    });
    expect(await failureOf(agent.run('Go.'))).toMatchObject({
      code: 'callback',
      result: { calls: [{ id: 'a' }] },
    });
  });
});

test.each([
  [{ name: undefined }, 'needs a `name`'],
  [{ model: 'gpt-5' }, 'must be a Volley model'],
  [{ tools: [echo, echo] }, 'Two tools are named "echo"'],
  [{ plans: true, tools: [{ ...echo, name: 'plan' }] }, 'has a "plan" tool built in'],
  [{ handoffs: [undefined] }, 'Use a function'],
  [{ maxTurns: 0 }, '`maxTurns` must be a whole number from 1, got 0'],
])('a wrong agent throws at construction, case %#', (options, words) => {
  expect(() => new Agent({ name: 'a', model: scriptedModel([]), ...options } as never)).toThrow(
    words,
  );
});
