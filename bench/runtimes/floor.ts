import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { MODEL, type Runtime } from '../race/runtime.ts';

interface Item {
  type: string;
  call_id: string;
  name: string;
  arguments: string;
  content: { text: string }[];
}

/** No runtime: it asks for a stream and parses only the last event, so its time is the model's. */
export default (({ url, tools: [tool] }) => {
  async function respond(input: object[]): Promise<Item[]> {
    const sent = request(`${url}/v1/responses`, { method: 'POST' });
    sent.end(JSON.stringify({ model: MODEL, stream: true, input }));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const body = await buffer(response);
    const last = body.subarray(body.lastIndexOf('\ndata:') + '\ndata:'.length);
    return JSON.parse(last.toString()).response.output;
  }
  return async (prompt) => {
    let input: object[] = [{ role: 'user', content: prompt }];
    for (;;) {
      const output = await respond(input);
      if (output[0]!.type === 'message') return output[0]!.content[0]!.text;
      const results = output.map(async (call) => ({
        type: 'function_call_output',
        call_id: call.call_id,
        output: await tool!.execute(JSON.parse(call.arguments), {}),
      }));
      input = [...input, ...output, ...(await Promise.all(results))];
    }
  };
}) satisfies Runtime;
