import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { Agent, type RunEvent } from 'volley';
import { flush, gate } from '../support/gate.ts';
import { adapters, start } from './adapters.ts';
import { failureOf, read, toolkit, write } from './tools.ts';

const never = new Promise(() => {});

describe.each(adapters)('$name', (adapter) => {
  test.each([true, false])('pairs results in call order (stream: %s)', async (stream) => {
    const lastStarted = gate();
    const { options } = toolkit(async (key) => {
      if (key === 'a') await lastStarted.opened.then(flush);
      if (key === 'b') throw new Error('no b');
      if (key === 'é😀') lastStarted.open();
    });
    const calls = [write('a'), write('b'), { name: 'nothing' }, write('é😀')];
    const { model, requests } = await start(adapter, [calls, 'done'], { stream });

    const { text } = await new Agent({ ...options, model }).run('go');

    expect(text).toBe('done');
    expect(adapter.results(requests[1]!.body)).toEqual([
      ['call_0_0', '{"result":"A"}'],
      ['call_0_1', expect.stringMatching(/^{"error":".*no b/)],
      ['call_0_2', expect.stringMatching(/^{"error":".*nothing/)],
      ['call_0_3', '{"result":"É😀"}'],
    ]);
  });

  test('starts a read while the response streams, and a write only after it', async () => {
    const started = gate();
    const { ran, options } = toolkit(() => started.open());
    let early: string[] = [];
    const hold = () => started.opened.then(flush).then(() => (early = [...ran]));
    const { model } = await start(adapter, [[write('a'), read('b'), read('c', { hold })], 'done']);

    await new Agent({ ...options, model }).run('go');

    expect(early).toEqual(['read b']);
    expect(ran.toSorted()).toEqual(['read b', 'read c', 'write a']);
  });

  describe.each([true, false])('stream: %s', (stream) => {
    test.each(['length', 'filter'] as const)('has no effect when cut by %s', async (finish) => {
      const { ran, options } = toolkit();
      const script = [{ calls: [write('a'), read('long key')], cut: true, finish }, 'next'];
      const { model } = await start(adapter, script, { stream });
      const agent = new Agent({ ...options, model });

      const { code, result } = await failureOf(agent.run('go'));

      expect(code).toBe('incomplete_response');
      expect(ran).toEqual([]);
      const next = await agent.run([...result.messages, { role: 'user', content: 'again' }]);
      expect(next.text).toBe('next');
    });

    test.each(['drop', 'error'] as const)('writes once after a %s and a retry', async (finish) => {
      const { ran, options } = toolkit();
      const script = [{ calls: [write('a'), write('b')], finish }, [write('a')], 'done'];
      const { model, requests } = await start(adapter, script, { stream });

      await new Agent({ ...options, model }).run('go');

      expect(ran).toEqual(['write a']);
      expect(requests[1]!.text).toBe(requests[0]!.text);
    });

    test('closes the request on abort, and keeps the reason', async () => {
      const controller = new AbortController();
      const reason = new Error('enough');
      const hold = () => (controller.abort(reason), never);
      const { model, requests } = await start(adapter, [{ text: 'Well', hold }], { stream });
      const messages = [{ role: 'user' as const, content: 'go' }];
      const request = { instructions: undefined, messages, tools: [], signal: controller.signal };

      await expect(model.respond(request, () => {})).rejects.toBe(reason);

      const { signal } = requests[0]!;
      if (!signal.aborted) await once(signal, 'abort');
    });
  });

  test('gives up on a stream that always drops, with nothing written', async () => {
    const { ran, options } = toolkit();
    const turn = { calls: [write('a'), write('b')], finish: 'drop' as const };
    const { model, requests } = await start(adapter, () => turn);

    const failure = await failureOf(new Agent({ ...options, model }).run('go'));

    expect(failure).toMatchObject({ code: 'model', cause: { code: 'stream' } });
    expect(requests).toHaveLength(3);
    expect(ran).toEqual([]);
  });

  test('an abort stops an early call, and leaves a history to go on from', async () => {
    const controller = new AbortController();
    let callSignal: AbortSignal | undefined;
    const { ran, options } = toolkit((_, signal) => {
      callSignal = signal;
      controller.abort();
    });
    const script = [[write('a'), read('b'), read('c', { hold: never })], 'next'];
    const agent = new Agent({ ...options, model: (await start(adapter, script)).model });

    const { code, result } = await failureOf(agent.run('go', { signal: controller.signal }));

    expect([code, callSignal?.aborted, ran]).toEqual(['aborted', true, ['read b']]);
    expect((await agent.run(result.messages)).text).toBe('next');
  });

  test('waits out a 429 for as long as it asks, with no retry in the SDK', async () => {
    const limited = { error: { status: 429, retryAfterMs: 40 } };
    const { model, requests } = await start(adapter, [limited, 'done']);
    const errors: RunEvent[] = [];
    const onEvent = (event: RunEvent) => {
      if (event.type === 'model-error') errors.push(event);
    };

    const { text } = await new Agent({ ...toolkit().options, model }).run('go', { onEvent });

    expect(text).toBe('done');
    expect(errors).toMatchObject([{ code: 'rate_limit', retryInMs: 40 }]);
    expect(requests).toHaveLength(2);
  });

  test('runs the steps of a plan', async () => {
    const { ran, options } = toolkit();
    const steps = [
      { id: 'one', tool: 'read', arguments: { key: 'a' } },
      { id: 'two', tool: 'write', arguments: { key: '{{one}}!' } },
    ];
    const { model } = await start(adapter, [[{ name: 'plan', arguments: { steps } }], 'done']);

    await new Agent({ ...options, model, plans: true }).run('go');

    expect(ran).toEqual(['read a', 'write A!']);
  });
});
