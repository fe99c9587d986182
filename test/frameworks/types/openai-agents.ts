import { Agent, type RunContext, tool, webSearchTool } from '@openai/agents';
import { expectTypeOf } from 'vitest';
import { limit } from 'volley';
import { inThread } from 'volley/node';
import { scheduleTools } from 'volley/openai-agents';
import { z } from 'zod';

interface Account {
  user: string;
}

const edit = tool({
  name: 'edit_file',
  description: '',
  parameters: z.object({ path: z.string() }),
  execute: ({ path }, _run?: RunContext<Account>) => path,
});
const search = webSearchTool();

const tools = scheduleTools(
  { edit, search },
  {
    limits: [limit<unknown, Account>({ by: (_args, { context }) => context.user })],
    rules: {
      edit: {
        execute: inThread('edit.ts'),
        writes: (args, { context }) => {
          expectTypeOf(args).toEqualTypeOf<{ path: string }>();
          expectTypeOf(context).toEqualTypeOf<Account>();
          return args.path;
        },
      },
    },
  },
);
expectTypeOf(tools).toEqualTypeOf<(typeof edit | typeof search)[]>();
const agent = new Agent<Account>({ name: 'coder', tools });

const listed = scheduleTools(agent.tools, {
  rules: { edit_file: { writes: ({ path }: { path: string }) => path } },
});
expectTypeOf(listed).toEqualTypeOf(agent.tools);

// @ts-expect-error There is no such tool.
scheduleTools({ edit }, { rules: { edit_file: {} } });
// @ts-expect-error There is no such argument.
scheduleTools({ edit }, { rules: { edit: { writes: ({ file }) => file } } });
