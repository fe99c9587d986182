import { describe, expect, test, vi } from 'vitest';
import { runCalls, tool } from 'volley';
import { z } from 'zod';
import { flush, gate } from '../support/gate.ts';
import { byKey, calls, stage, statuses } from '../support/stage.ts';

const echo = tool({
  name: 'echo',
  input: z.object({ key: z.string() }),
  execute: ({ key }) => key,
});
const fail = () => Promise.reject(new Error('hook broke'));

describe('hooks', () => {
  test('`beforeCall` changes or denies a call, and a change is validated again', async () => {
    const verdicts = {
      a: { arguments: { key: 'new' } },
      b: { deny: 'not today' },
      c: { arguments: {} },
    };
    const results = await runCalls([echo], calls('echo a x', 'echo b x', 'echo c x', 'echo d x'), {
      beforeCall: ({ id }) => verdicts[id as 'a'] ?? fail(),
    });
    expect(statuses(results)).toEqual({ a: 'ok', b: 'denied', c: 'invalid', d: 'denied' });
    expect(results[0].output).toBe('new');
    expect(results[1].error).toBe('Not run: not today');
  });

  test('`afterCall` replaces an output, and withholds it if it throws', async () => {
    const results = await runCalls([echo], calls('echo a secret', 'echo b secret'), {
      afterCall: ({ id }) => (id === 'a' ? { output: '***' } : fail()),
    });
    expect(results[0].output).toBe('***');
    expect(results[1].error).toContain('The tool ran, but');
    expect(JSON.stringify([results, results.forModel])).not.toContain('secret');
  });

  test('a listener that throws changes nothing', async () => {
    const onWarning = vi.fn();
    const results = await runCalls([echo], calls('echo a x'), {
      onEvent: () => JSON.parse('{'),
      onWarning,
    });
    expect(statuses(results)).toEqual({ a: 'ok' });
    expect(onWarning).toHaveBeenCalledWith(expect.stringContaining('`onEvent` threw'));
  });
});

describe('approval by callback', () => {
  test('answers reach their own calls, and hold back only conflicts', async () => {
    const s = stage();
    const answers = { a: gate<boolean>(), b: gate<boolean>() };
    const tools = [
      s.tool('pay', { needsApproval: true, writes: byKey }),
      s.tool('log', { writes: byKey }),
    ];
    const running = runCalls(tools, calls('pay a x', 'pay b y', 'log c x', 'log d z'), {
      approve: ({ id }) => answers[id as 'a'].opened,
    });
    await flush();
    expect(s.started).toEqual(['d']);
    answers.b.open(true);
    await flush();
    expect(s.started).toEqual(['d', 'b']);
    answers.a.open(false);
    await s.finish('b', 'c', 'd');
    expect(statuses(await running)).toEqual({ a: 'denied', b: 'ok', c: 'ok', d: 'ok' });
  });

  test.each([undefined, fail, () => 'yes' as never, () => ({ approved: false, reason: 'no' })])(
    'anything short of a yes denies, case %#',
    async (approve) => {
      const results = await runCalls([{ ...echo, needsApproval: true }], calls('echo a x'), {
        approve,
      });
      expect(statuses(results)).toEqual({ a: 'denied' });
    },
  );
});

describe('what the model sees', () => {
  test('one budget is shared fairly, and the caller keeps everything', async () => {
    const text = tool({ name: 'text', execute: ({ key }) => '"😀'.repeat(Number(key)) });
    const batch = calls('text a 10', 'text b 5000', 'text c 50000');
    const results = await runCalls([text], batch, { maxOutputChars: 4000 });
    const [short, ...long] = results.forModel.map(({ content }) => content);
    expect(JSON.parse(short)).toEqual({ result: results[0].output });
    for (const content of long) {
      expect(content.length).toBeGreaterThan(1800);
      expect(content.length).toBeLessThan(2020);
      expect(JSON.parse(content).cut).toContain('Ask for less');
      expect(content).not.toMatch(/\\ud83d/);
    }
    expect(results[2].output).toHaveLength(150_000);
  });

  test('`toModelOutput` shapes it, images included', async () => {
    const images = [{ type: 'image' as const, mediaType: 'image/png', data: 'AAAA' }];
    const shot = tool({
      name: 'shot',
      execute: () => ({ token: 'secret', pixels: new Map() }),
      toModelOutput: () => ({ result: 'taken', images }),
    });
    const results = await runCalls([shot], calls('shot a'));
    expect(results.forModel).toEqual([
      { id: 'a', name: 'shot', content: '{"result":"taken"}', images },
    ]);
    expect(results[0].output).toMatchObject({ token: 'secret' });
  });

  test('an output is as it was when its call ended', async () => {
    const list: string[] = [];
    const add = tool({
      name: 'add',
      writes: 'list',
      execute: ({ key }) => (list.push(String(key)), list),
    });
    const { forModel } = await runCalls([add], calls('add a x', 'add b y'));
    expect(forModel.map(({ content }) => content)).toEqual([
      '{"result":["x"]}',
      '{"result":["x","y"]}',
    ]);
  });
});

describe('a wrong definition throws at once', () => {
  test.each([
    [{ name: '' }, 'needs a `name`'],
    [{ readOnly: true, writes: 'k' }, 'Tool "t": a `readOnly` tool cannot have `writes`'],
    [{ exclusive: true, background: true }, 'cannot run in the `background`'],
    [{ dedupe: true }, '`dedupe` needs `readOnly`'],
    [{ limits: [{ concurrency: 1 }] }, 'made by limit()'],
    [{ timeoutMs: 2 ** 31 }, '`timeoutMs` must be from 1'],
    [{ retry: {} }, '`retry.attempts`'],
    [{ execute: undefined }, '`execute` must be a function'],
  ])('%o', (rules, words) => {
    expect(() => tool({ name: 't', execute: () => {}, ...rules } as never)).toThrow(words);
  });

  test('so does a wrong batch', async () => {
    await expect(runCalls([echo, echo], [])).rejects.toThrow('Two tools are named "echo"');
    await expect(runCalls([echo], [{ name: 'echo' } as never])).rejects.toThrow('`calls[0]`');
    await expect(runCalls([echo], Array(20_001).fill(calls('echo a')[0]))).rejects.toThrow('20000');
  });
});
