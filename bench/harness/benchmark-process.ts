import { answer } from './child.ts';
import type { Benchmark } from './table.ts';

answer(async ({ name }: { name: string }) => {
  const { default: run } = (await import(`../${name}.ts`)) as { default: Benchmark };
  return run();
});
