import { Agent, tool } from 'volley';
import { scriptedModel } from 'volley/testing';

/** The agents that wrote the files of this folder, and the calls that they run from now on. */
export function shop() {
  const ran: string[] = [];
  const execute = (_: unknown, { id }: { id: string }) => (
    ran.push(id),
    { did: id, note: 'né 🙂' }
  );
  const call = (name: string, id: string, args: object = {}) => ({ name, id, arguments: args });
  const steps = [
    { id: 'a', tool: 'look', arguments: {} },
    { id: 'b', tool: 'book', arguments: { from: '{{a.did}}' } },
  ];
  const tools = [
    tool({
      name: 'look',
      readOnly: true,
      execute,
      toModelOutput: ({ did }) => ({ result: { did } }),
    }),
    tool({ name: 'book', writes: 'ledger', execute }),
    tool({ name: 'refund', writes: 'ledger', needsApproval: true, execute }),
  ];
  const clerk = new Agent({
    name: 'clerk',
    tools,
    model: scriptedModel([[call('book', 'inner')], 'Booked.']),
  });
  const closer = new Agent({
    name: 'closer',
    tools,
    model: scriptedModel(({ messages }) =>
      JSON.stringify(messages).includes('"last"')
        ? 'Refunded.'
        : [call('book', 'first'), call('refund', 'money'), call('book', 'last')],
    ),
  });
  const agent = new Agent({
    name: 'opener',
    plans: true,
    tools: [...tools, clerk.asTool()],
    handoffs: [closer],
    model: scriptedModel([
      [call('plan', 'plan', { steps }), call('clerk', 'sub', { input: 'Book it.' })],
      [call('handoff', 'over', { name: 'closer', reason: 'A refund.' })],
    ]),
  });
  return { agent, ran };
}
