// JavaScript, since Node itself must resolve these imports from the installed package.
import { setImmediate } from 'node:timers/promises';
import { Agent, tool } from 'volley';
import { fileKey, inThread } from 'volley/node';
import { openai } from 'volley/openai';
import { loopbackServer } from 'volley/testing';

export const server = await loopbackServer({
  script: [[{ name: 'square', arguments: { n: 7 } }, { name: 'add' }, { name: 'add' }], 'Done.'],
});

let total = 0;
async function add() {
  const before = total;
  await setImmediate();
  return (total = before + 1);
}

export default new Agent({
  name: 'installed',
  model: openai('scripted', { baseURL: server.url, apiKey: 'none' }),
  tools: [
    tool({ name: 'square', execute: inThread(new URL('./work.ts', import.meta.url), 'square') }),
    tool({ name: 'add', writes: fileKey('total'), execute: add }),
  ],
});
