import { expect, test } from 'vitest';
import { runCalls, sequential, type Task, type TaskRunner, TaskRunnerError, tool } from 'volley';
import { flush } from '../support/gate.ts';
import { byKey, calls, stage } from '../support/stage.ts';

async function all(tasks: AsyncIterable<Task>) {
  const list: Task[] = [];
  for await (const task of tasks) list.push(task);
  return list;
}

test('`sequential` runs one call at a time', async () => {
  const s = stage();
  const running = runCalls([s.tool('t')], calls('t a', 't b'), { taskRunner: sequential });
  await flush();
  expect(s.started).toEqual(['a']);
  await s.finish('a', 'b');
  expect((await running)[1].waitedFor).toEqual({ kind: 'runner' });
});

test('conflicts keep their order under a runner that goes backwards', async () => {
  const order: string[] = [];
  const execute = (_args: unknown, { id }: { id: string }) => order.push(id);
  const tools = [
    tool({ name: 'write', writes: byKey, execute }),
    tool({ name: 'shell', exclusive: true, execute }),
  ];
  const backwards: TaskRunner = async (tasks) => {
    for (const task of (await all(tasks)).reverse()) await task();
  };
  await runCalls(tools, calls('shell s', 'write a f', 'write b g', 'write c f'), {
    taskRunner: backwards,
  });
  expect(order.filter((id) => id !== 'b')).toEqual(['s', 'a', 'c']);
  expect(order).toHaveLength(4);
});

test('the runner gets each batch, the chunks of a `map` included', async () => {
  const batches: string[][] = [];
  const taskRunner: TaskRunner = async (tasks) => {
    const list = await all(tasks);
    batches.push(list.map(({ call }) => call.id));
    await Promise.all(list.map((task) => task()));
  };
  const double = tool({
    name: 'double',
    execute: (_args, { map }) => map([1, 2, 3], (n) => n * 2, { chunkSize: 2 }),
  });
  const [result] = await runCalls([double], calls('double a'), { taskRunner });
  expect(result.output).toEqual([2, 4, 6]);
  expect(batches).toEqual([['a'], ['a', 'a']]);
});

test.each<[string, TaskRunner]>([
  ['not invoked', async (tasks) => (await all(tasks))[0]()],
  ['not awaited', async (tasks) => (await all(tasks)).forEach((task) => void task())],
  [
    'twice',
    async (tasks) => {
      await Promise.all((await all(tasks)).flatMap((task) => [task(), task()]));
    },
  ],
  ['threw: broken', () => Promise.reject(new Error('broken'))],
])('a breach is an error with every result: %s', async (words, taskRunner) => {
  const running = runCalls([tool({ name: 't', execute: flush })], calls('t a', 't b'), {
    taskRunner,
  });
  const error = await running.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(TaskRunnerError);
  expect(error.message).toContain(words);
  expect(error.results).toHaveLength(2);
});
