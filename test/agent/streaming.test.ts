import { describe, expect, test, vi } from 'vitest';
import { Agent, type CallPart, limit, type Model, runCalls, tool } from 'volley';
import { scriptedModel } from 'volley/testing';
import { failureOf, scripted, told } from '../support/agents.ts';
import { flush, gate } from '../support/gate.ts';
import { advance, byKey, calls, stage, statuses, useFakeClock } from '../support/stage.ts';

useFakeClock();

function scene() {
  const s = stage();
  const tools = [
    s.tool('read', { readOnly: true, reads: byKey }),
    s.tool('write', { writes: byKey }),
    s.tool('pay', { needsApproval: true }),
  ];
  return { ...s, tools };
}

describe('while a response streams', () => {
  test('only reads start, even with a gated tool registered', async () => {
    const { tools, started, finish } = scene();
    const end = gate();
    const turn = {
      calls: calls('read a f', 'read b f', 'write c g', 'read d g', 'read e h'),
      hold: end.opened,
    };
    const running = scripted([turn, 'Done.'], { tools }).agent.run('Go.');
    await flush();
    expect(started).toEqual(['a', 'b', 'e']);

    const other = runCalls(tools, calls('write other g'));
    await finish('other');
    expect(statuses(await other)).toEqual({ other: 'ok' });

    end.open();
    await finish('a', 'b', 'c', 'd', 'e');
    await running;
    expect(started.slice(4)).toEqual(['c', 'd']);
  });

  test.each([
    ['length', 'incomplete_response'],
    ['filter', 'incomplete_response'],
    ['error', 'model'],
    ['drop', 'model'],
  ] as const)('a whole writing call does not run if it ends by %s', async (finish, code) => {
    const { tools, started } = scene();
    const approve = vi.fn(() => true);
    const { agent, requests } = scripted(() => ({ calls: calls('write a f', 'pay b'), finish }), {
      tools,
      approve,
    });
    const failing = failureOf(agent.run('Go.'));
    await advance(2000);
    const error = await failing;
    expect(error.code).toBe(code);
    expect(statuses(error.result.calls)).toEqual({
      a: 'skipped: response_failed',
      b: 'skipped: response_failed',
    });
    expect(requests).toHaveLength(code === 'model' ? 3 : 1);
    expect(started).toEqual([]);
    expect(approve).not.toHaveBeenCalled();
  });

  test('a retry has its effect once, and does not wait for the read that it threw away', async () => {
    const { tools, started, signals, finish } = scene();
    const script = [
      { calls: calls('read old f', 'write w f'), hold: flush, finish: 'drop' as const },
      calls('write w f'),
      'Done.',
    ];
    const running = scripted(script, { tools }).agent.run('Go.');
    await flush();
    await advance(600);
    await finish('w');
    expect(statuses((await running).calls)).toEqual({ w: 'ok' });
    expect(started).toEqual(['old', 'w']);
    expect(signals.get('old')?.aborted).toBe(true);
  });

  test('a call whose final arguments differ is run again with them', async () => {
    const call = (key: string): CallPart => ({
      type: 'call',
      id: 'a',
      name: 'read',
      arguments: `{"key":"${key}"}`,
    });
    const model: Model = {
      provider: 'test',
      id: 'fickle',
      async respond({ messages }, emit) {
        if (messages.length > 1) return { content: [], finish: 'complete' };
        emit({ type: 'call', call: call('early') });
        await flush();
        return { content: [call('final')], finish: 'complete' };
      },
    };
    const read = tool({ name: 'read', readOnly: true, execute: ({ key }) => key });
    const result = await new Agent({ name: 'a', model, tools: [read] }).run('Go.');
    expect(told(result.messages)).toEqual({ a: { result: 'final' } });
    expect(result.calls).toHaveLength(1);
  });

  test('an abort keeps the reads that had finished', async () => {
    const { tools, finish } = scene();
    const controller = new AbortController();
    const { agent } = scripted([{ calls: calls('read a f', 'write b g'), hold: gate().opened }], {
      tools,
    });
    const failing = failureOf(agent.run('Go.', { signal: controller.signal }));
    await finish('a');
    controller.abort('enough');
    const error = await failing;
    expect(error).toMatchObject({ code: 'aborted', cause: 'enough' });
    expect(statuses(error.result.calls)).toEqual({ a: 'ok', b: 'skipped: aborted' });
    expect(vi.getTimerCount()).toBe(0);
  });

  test('a response with too many calls is stopped', async () => {
    const { tools, started } = scene();
    const { agent } = scripted([Array.from({ length: 20_001 }, () => ({ name: 'pay' }))], {
      tools,
    });
    expect((await failureOf(agent.run('Go.'))).code).toBe('too_many_calls');
    expect(started).toEqual([]);
  });
});

describe('model requests', () => {
  test('a stream that goes idle is retried, and one that trickles is not', async () => {
    const trickle = { calls: calls('x a', 'x b', 'x c'), decodeMs: 90 };
    const { agent, requests } = scripted(
      [{ text: 'Never', hold: gate().opened }, trickle, 'Done.'],
      { modelIdleMs: 100 },
    );
    const running = agent.run('Go.');
    await advance(1000);
    expect((await running).calls).toHaveLength(3);
    expect(requests.map(({ signal }) => signal.aborted)).toEqual([true, false, false]);
  });

  test('a refused request is not repeated', async () => {
    const { agent, requests } = scripted(() => ({
      error: { status: 400, message: 'Bad schema.' },
    }));
    expect(await failureOf(agent.run('Go.'))).toMatchObject({
      code: 'model',
      message: 'Bad schema.',
      cause: { status: 400 },
    });
    expect(requests).toHaveLength(1);
  });

  test('Retry-After pauses every conversation on the model', async () => {
    const { agent, requests } = scripted([
      { error: { status: 429, retryAfterMs: 5000 } },
      'One.',
      'Two.',
    ]);
    const first = agent.run('Go.');
    await flush();
    const second = agent.run('Go.');
    await advance(4999);
    expect(requests).toHaveLength(1);
    await advance(1);
    expect(await Promise.all([first, second])).toHaveLength(2);
  });

  test('a server that only ever answers 429 is given up on', async () => {
    const { agent, requests } = scripted(() => ({ error: { status: 429, retryAfterMs: 1000 } }));
    const failing = Promise.all(Array.from({ length: 4 }, () => failureOf(agent.run('Go.'))));
    await advance(10_000);
    await failing;
    expect(requests).toHaveLength(12);
  });

  test.each([
    ['back off together', undefined],
    ['are never refused under `modelLimits`', [limit({ concurrency: 2 })]],
  ])('six sub-agents, on a model that takes two at once, %s', async (_title, modelLimits) => {
    let [open, refused] = [0, 0];
    const model = scriptedModel(() => {
      if (open === 2) return (refused++, { error: { status: 429, retryAfterMs: 1000 } });
      open++;
      return {
        text: 'Found.',
        hold: () => new Promise((end) => setTimeout(end, 7000)).then(() => open--),
      };
    });
    const tools = [new Agent({ name: 'sub', model }).asTool()];
    const batch = Array.from({ length: 6 }, () => ({ name: 'sub', arguments: { input: 'Look.' } }));
    const running = scripted([batch, 'Done.'], { tools, modelLimits }).agent.run('Go.');
    await advance(30_000);
    expect((await running).calls.map(({ output }) => output)).toEqual(Array(6).fill('Found.'));
    expect(refused > 0).toBe(!modelLimits);
  });
});
