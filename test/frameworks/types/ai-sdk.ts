import * as v6 from 'ai';
import * as v7 from 'ai-v7';
import { expectTypeOf } from 'vitest';
import { limit } from 'volley';
import { scheduleTools } from 'volley/ai-sdk';
import { inThread } from 'volley/node';
import { z } from 'zod';

const inputSchema = z.object({ path: z.string() });
const execute = async ({ path }: { path: string }) => ({ size: path.length });
async function* count() {
  yield 1;
}

const own6 = {
  edit: v6.tool({ inputSchema, execute }),
  count: v6.tool({ inputSchema, execute: count }),
};
const own7 = {
  edit: v7.tool({ inputSchema, execute }),
  count: v7.tool({ inputSchema, execute: count }),
};

const perUser = limit<unknown, { user: string }>({ by: (_args, { context }) => context.user });

const tools6 = scheduleTools(own6, {
  limits: [perUser],
  rules: {
    edit: {
      writes: (args, { context }) => {
        expectTypeOf(args).toEqualTypeOf<{ path: string }>();
        expectTypeOf(context).toEqualTypeOf<{ user: string }>();
        return args.path;
      },
    },
    count: { execute: inThread<{ path: string }, number>('count.ts') },
  },
});
expectTypeOf(tools6).toEqualTypeOf<typeof own6>();

const tools7 = scheduleTools(own7, {
  rules: {
    edit: {
      limits: [perUser, limit({ concurrency: 2 })],
      writes: (args) => {
        expectTypeOf(args).toEqualTypeOf<{ path: string }>();
        return args.path;
      },
    },
    count: { execute: inThread('count.ts') },
  },
});
expectTypeOf(tools7).toEqualTypeOf<typeof own7>();

const run6 = await v6.generateText({ model: '', prompt: '', tools: tools6 });
const run7 = await v7.generateText({ model: '', prompt: '', tools: tools7 });
for (const result of [...run6.staticToolResults, ...run7.staticToolResults]) {
  if (result.toolName === 'edit') expectTypeOf(result.output).toEqualTypeOf<{ size: number }>();
}

// @ts-expect-error There is no such tool.
scheduleTools(own6, { rules: { edti: {} } });
// @ts-expect-error There is no such argument.
scheduleTools(own7, { rules: { edit: { writes: ({ file }) => file } } });
// @ts-expect-error A thread must return what the tool does.
scheduleTools(own7, { rules: { count: { execute: inThread<unknown, string>('count.ts') } } });
// @ts-expect-error Approvals are the framework's.
scheduleTools(own6, { rules: { edit: { needsApproval: true } } });
